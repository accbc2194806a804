/* A comparison of expiry policies, which `ttl replay` and `ttl simulate` both make: a replay in
 * progress, the rows of its series, and its report. */
#ifndef COMMAND_COMMANDS_TTL_COMPARISON_H
#define COMMAND_COMMANDS_TTL_COMPARISON_H

#include "commands/ttl/settings.h"
#include "read/cache_traces/step.h"
#include "report/output.h"

extern const series_layout cache_series;

typedef struct policy_comparison {
    const cache_settings *settings;
    kb_replay_config config;
    policy_list policies;
    kb_replay *replay;
    kb_replay_stats stats[KB_MAX_REPLAY_POLICIES]; /* as of finish_policies() */

    /* Each row has every policy's figures at its end. They count from the start, so that two rows
     * can be merged by dropping the first. */
    kb_replay_stats *rows;
    size_t row_count, row_capacity;
    int64_t row_length, row_end; /* row_end is KB_TTL_FOREVER if no series is wanted */
    bool rows_may_grow, has_started;
    int64_t origin;
} policy_comparison;

/* `config` lacks only the policies. The comparison must be closed even if this fails. */
bool open_policies(policy_comparison *run, kb_replay_config config, const cache_settings *settings,
                   const output_settings *output, problem *why);
void close_policies(policy_comparison *run);

/* `context` is the comparison. */
bool step_policies(void *context, int64_t time, const kb_operation *operations, size_t count,
                   problem *why);

/* Ends with one more sweep, and the last row. */
void finish_policies(policy_comparison *run);

/* Adds a finished comparison's figures and conclusion to what `found` already says. */
void describe_policies(report *found, const policy_comparison *run, const traffic *counts);

#endif
