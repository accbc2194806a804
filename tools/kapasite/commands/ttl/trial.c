#include "commands/ttl/trial.h"

#include <stdlib.h>

enum {
    MOST_AUTOMATIC_ROWS = 600
};

bool trial_open(trial *run, kb_replay_config config, const cache_settings *settings,
                const output_settings *output, const traffic *counts, problem *why) {
    *run = (trial){.settings = settings,
                   .counts = counts,
                   .config = config,
                   .policies = policies_of(settings),
                   .row_length = ticks_of(real_or(output->interval, 1)),
                   .rows_may_grow = !output->interval.given};
    run->row_end = wants_series(output) ? run->row_length : KB_TTL_FOREVER;
    uint64_t fixed = kb_footprint_fixed_bytes(config.footprint);
    if (config.max_bytes && config.max_bytes <= fixed) {
        return MISUSE(why,
                      "--max-memory: under --count-as %s, an empty cache takes %s; give more, or "
                      "--count-as plain",
                      footprint_names[config.footprint], show(AS_BYTES, (double)fixed).text);
    }
    config.policies = run->policies.items;
    config.policy_count = run->policies.count;
    config.policy_size = sizeof *config.policies;
    return checked(kb_replay_create(&config, &run->replay)) == KAPASITE_OK ||
           MISUSE(why, "%s", kb_replay_config_check(&config));
}

void trial_close(trial *run) {
    for (size_t i = 0; i < run->policies.count; i++) {
        free(run->histories[i].rows);
    }
    kb_replay_destroy(run->replay);
}

kb_replay_stats trial_stats(const trial *run, size_t policy) {
    kb_replay_stats stats = {0};
    checked(kb_replay_read(run->replay, policy, &stats, sizeof stats));
    return stats;
}

/* The readers keep to every other limit. */
static bool apply(trial *run, const trace_step *step, problem *why) {
    return checked(kb_replay_step(run->replay, step->time, step->operations, step->count,
                                  sizeof *step->operations)) == KAPASITE_OK ||
           FAIL(why, "the gap before this time is past the limit of 2,000,000 sweeps; check the "
                     "time, or lengthen --sweep-every");
}

static void record_rows(trial *run) {
    for (size_t i = 0; i < run->policies.count; i++) {
        kb_replay_stats stats = trial_stats(run, i);
        history_record(&run->histories[i], &stats);
    }
    kb_replay_mark(run->replay);
}

/* A trace's length is not known ahead, so rows double in length whenever they get too many. */
static bool end_row(trial *run, problem *why) {
    if (!apply(run, &(trace_step){.time = run->counts->origin + run->row_end}, why)) {
        return false;
    }
    record_rows(run);
    size_t rows = run->histories[0].count;
    if (run->rows_may_grow && rows == MOST_AUTOMATIC_ROWS) {
        for (size_t i = 0; i < run->policies.count; i++) {
            history_halve(&run->histories[i]);
        }
        run->row_length *= 2;
    }
    run->row_end += run->row_length;
    return rows < MOST_SERIES_ROWS ||
           FAIL(why, "the series is past the limit of 100,000 rows; lengthen --interval");
}

bool trial_step(trial *run, const trace_step *step, problem *why) {
    while (run->row_end < run->counts->now) {
        if (!end_row(run, why)) {
            return false;
        }
    }
    return apply(run, step, why);
}

void trial_finish(trial *run) {
    kb_replay_sweep(run->replay);
    record_rows(run);
}
