/* A replay in progress, with the rows of its series. */
#ifndef COMMAND_COMMANDS_TTL_TRIAL_H
#define COMMAND_COMMANDS_TTL_TRIAL_H

#include "commands/ttl/history.h"
#include "commands/ttl/settings.h"
#include "read/cache_traces/traffic.h"
#include "report/output.h"

typedef struct trial {
    const cache_settings *settings;
    const traffic *counts; /* which its caller keeps */
    kb_replay_config config;
    policy_list policies;
    kb_replay *replay;

    history histories[KB_MAX_REPLAY_POLICIES];
    int64_t row_length, row_end; /* row_end is KB_TTL_FOREVER if no series is wanted */
    bool rows_may_grow;
} trial;

/* `config` lacks only the policies. The trial must be closed even if this fails. */
bool trial_open(trial *run, kb_replay_config config, const cache_settings *settings,
                const output_settings *output, const traffic *counts, problem *why);
void trial_close(trial *run);

/* Takes a step that has just been counted. */
bool trial_step(trial *run, const trace_step *step, problem *why);

/* Ends with one more sweep, and the last row. */
void trial_finish(trial *run);

kb_replay_stats trial_stats(const trial *run, size_t policy);

#endif
