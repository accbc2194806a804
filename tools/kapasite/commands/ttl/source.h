/* The trace that `ttl replay` and `ttl size` read: its options, its playing, and its doubts. */
#ifndef COMMAND_COMMANDS_TTL_SOURCE_H
#define COMMAND_COMMANDS_TTL_SOURCE_H

#include "commands/ttl/relay.h"
#include "commands/ttl/settings.h"
#include "read/cache_traces/reader.h"
#include "read/cache_traces/traffic.h"
#include "report/output.h"

/* Into trace_hints. */
extern const option_spec trace_options[];

typedef struct trace_source {
    line_reader lines;
    trace_reader reader;
    _Alignas(128) traffic counts; /* apart from what the reading thread writes */
} trace_source;

/* It must stay where it is, and be closed even if this fails. */
bool source_open(trace_source *source, const char *path, const trace_hints *hints,
                 const output_settings *output, problem *why);
void source_close(trace_source *source);

/* Each step is counted before it is taken. Both may happen on another thread. */
bool source_play(trace_source *source, step_taker take, void *context, problem *why);

/* What --count-as is unless it is given, for a cache that evicts by LRU. */
uint32_t server_footprint(const trace_source *source);

/* Adds what was read, and what is doubtful in it. */
void describe_source(report *found, const trace_source *source, const cache_settings *cache);

#endif
