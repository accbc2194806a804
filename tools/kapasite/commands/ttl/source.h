/* The trace that `ttl replay` and `ttl size` read: its options, its playing, and its doubts. */
#ifndef COMMAND_COMMANDS_TTL_SOURCE_H
#define COMMAND_COMMANDS_TTL_SOURCE_H

#include "commands/ttl/settings.h"
#include "read/cache_traces/reader.h"
#include "report/output.h"

/* Into trace_hints. */
extern const option_spec trace_options[];

typedef struct trace_source {
    line_reader lines;
    trace_reader reader;
} trace_source;

/* It must stay where it is, and be closed even if this fails. */
bool source_open(trace_source *source, const char *path, const trace_hints *hints,
                 const output_settings *output, problem *why);
void source_close(trace_source *source);

typedef bool (*step_taker)(void *context, int64_t time, const kb_operation *operations,
                           size_t count, problem *why);

/* Reads the whole trace. `take` runs on another thread, so that reading and replaying overlap. */
bool source_play(trace_source *source, step_taker take, void *context, problem *why);

/* Adds what was read, and what is doubtful in it. */
void describe_source(report *found, const trace_source *source, const cache_settings *cache);

/* Adds the traffic's facts and keys to the report, and returns a record of those that are figures.
 */
json_t *describe_traffic(report *found, const traffic *counts);

/* Fails where the answer hangs on something that the trace cannot tell. */
bool check_traits(const trace_source *source, uint64_t traits, problem *why);

/* These end a conclusion with what it assumes, where the trace cannot tell. */
void conclude_on_refills(report *found, const cache_settings *cache, uint64_t traits);
void conclude_on_traits(report *found, const cache_settings *cache, uint64_t traits);

/* Adds what the library has concluded from the trace. `traits` are bits of kb_trace_trait. */
void describe_traits(report *found, const trace_source *source, uint64_t traits,
                     uint64_t inferred_keys, uint64_t absent_keys);

#endif
