#include "commands/ttl/comparison.h"

#include "commands/ttl/source.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_AUTOMATIC_ROWS = 600
};

enum column {
    TIME,
    HITS,
    MISSES,
    HIT_SHARE,
    EXPIRED,
    EVICTED,
    HELD_ENTRIES,
    HELD_BYTES,
    LIVE_ENTRIES,
    LIVE_BYTES,
    DEAD_ENTRIES,
    DEAD_BYTES,
    PEAK_DEAD_BYTES,
    COLUMNS
};

static const char *const columns[COLUMNS] = {
    "time_s",       "hits",         "misses",         "hit_share",    "expired",
    "evicted",      "held_entries", "held_bytes",     "live_entries", "live_bytes",
    "dead_entries", "dead_bytes",   "peak_dead_bytes"};

static const chart charts[] = {
    {"Dead memory", AS_BYTES, {{DEAD_BYTES, "dead"}}},
    {"Live memory", AS_BYTES, {{LIVE_BYTES, "live"}}},
    {"Memory held, live and dead", AS_BYTES, {{HELD_BYTES, "held"}}},
    {"Hits, as a share of reads", AS_SHARE, {{HIT_SHARE, "hits"}}},
    {0},
};

const series_layout cache_series = {"policy", columns, COLUMNS, charts};

static const figure figures[] = {
    {"hits", "Hits", AS_COUNT, 0},
    {"misses", "Misses", AS_COUNT, 0},
    {"hit_share", "Hit ratio", AS_SHARE, 0},
    {"inferred_hit_share", "Hit ratio, inferred", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"recorded_hit_share", "Hit ratio, recorded", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"held_entries", "Entries held at the end", AS_COUNT, 0},
    {"dead_entries", "Dead entries at the end", AS_COUNT, 0},
    {"held_bytes", "Memory held at the end", AS_BYTES, 0},
    {"dead_bytes", "Dead memory at the end", AS_BYTES, 0},
    {"peak_held_bytes", "Peak memory held", AS_BYTES, 0},
    {"peak_dead_bytes", "Peak dead memory", AS_BYTES, 0},
    {"expired", "Dead entries reclaimed", AS_COUNT, 0},
    {"reclaim_lag_ms.mean", "Reclaim lag, mean", AS_MILLISECONDS, 0},
    {"reclaim_lag_ms.max", "Reclaim lag, longest", AS_MILLISECONDS, 0},
    {"sweep_examined", "Entries that sweeps examined", AS_COUNT, 0},
    {"evicted", "Live entries evicted", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"refused", "Writes too large to fit", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"refills", "Entries refilled", AS_COUNT, FIGURE_UNLESS_ZERO},
    {0},
};

bool open_policies(policy_comparison *run, kb_replay_config config, const cache_settings *settings,
                   const output_settings *output, problem *why) {
    *run = (policy_comparison){.settings = settings,
                               .config = config,
                               .policies = policies_of(settings),
                               .row_length = ticks_of(real_or(output->interval, 1)),
                               .rows_may_grow = !output->interval.given};
    run->row_end = wants_series(output) ? run->row_length : KB_TTL_FOREVER;
    uint64_t fixed = kb_footprint_fixed_bytes(config.footprint);
    if (config.max_bytes && config.max_bytes <= fixed) {
        return MISUSE(
            why, "--max-memory: this cache takes %s when empty; give more, or --count-as plain",
            show(AS_BYTES, (double)fixed).text);
    }
    config.policies = run->policies.items;
    config.policy_count = run->policies.count;
    config.policy_size = sizeof *config.policies;
    return checked(kb_replay_create(&config, &run->replay)) == KAPASITE_OK ||
           MISUSE(why, "%s", kb_replay_config_check(&config));
}

void close_policies(policy_comparison *run) {
    free(run->rows);
    kb_replay_destroy(run->replay);
}

static kb_replay_stats *row_of(const policy_comparison *run, size_t row, size_t policy) {
    return &run->rows[row * run->policies.count + policy];
}

/* Row `into` becomes the rows `first` and `first + 1` together. */
static void merge_rows(policy_comparison *run, size_t into, size_t first) {
    for (size_t i = 0; i < run->policies.count; i++) {
        kb_replay_stats merged = *row_of(run, first + 1, i);
        uint64_t earlier_peak = row_of(run, first, i)->recent_peak_dead_bytes;
        if (earlier_peak > merged.recent_peak_dead_bytes) {
            merged.recent_peak_dead_bytes = earlier_peak;
        }
        *row_of(run, into, i) = merged;
    }
}

/* Ends a row at the replay's time. A row that already ends there is brought up to date. */
static void record_row(policy_comparison *run) {
    size_t row = run->row_count++;
    run->rows = reserve(run->rows, &run->row_capacity, run->row_count * run->policies.count,
                        sizeof *run->rows);
    for (size_t i = 0; i < run->policies.count; i++) {
        checked(kb_replay_read(run->replay, i, row_of(run, row, i),
                               offsetof(kb_replay_stats, inferred_hits)));
    }
    kb_replay_mark(run->replay);
    if (row && row_of(run, row - 1, 0)->now == row_of(run, row, 0)->now) {
        merge_rows(run, row - 1, row - 1);
        run->row_count--;
    }
}

/* The readers keep to every other limit. */
static bool replay_step(policy_comparison *run, int64_t time, const kb_operation *operations,
                        size_t count, problem *why) {
    return checked(kb_replay_step(run->replay, time, operations, count, sizeof *operations)) ==
               KAPASITE_OK ||
           FAIL(why, "the gap before this time is past the limit of 2,000,000 sweeps; check the "
                     "time, or lengthen --sweep-every");
}

/* A trace's length is not known ahead, so rows double in length whenever they get too many. */
static bool end_row(policy_comparison *run, problem *why) {
    if (!replay_step(run, run->origin + run->row_end, NULL, 0, why)) {
        return false;
    }
    record_row(run);
    if (run->rows_may_grow && run->row_count == MOST_AUTOMATIC_ROWS) {
        run->row_count /= 2;
        for (size_t row = 0; row < run->row_count; row++) {
            merge_rows(run, row, 2 * row);
        }
        run->row_length *= 2;
    }
    run->row_end += run->row_length;
    return run->row_count < MOST_SERIES_ROWS ||
           FAIL(why, "the series is past the limit of 100,000 rows; lengthen --interval");
}

bool step_policies(void *context, int64_t time, const kb_operation *operations, size_t count,
                   problem *why) {
    policy_comparison *run = context;
    if (!run->has_started) {
        run->origin = time;
        run->has_started = true;
    }
    while (run->row_end < time - run->origin) {
        if (!end_row(run, why)) {
            return false;
        }
    }
    return replay_step(run, time, operations, count, why);
}

void finish_policies(policy_comparison *run) {
    checked(kb_replay_sweep(run->replay));
    record_row(run);
    for (size_t i = 0; i < run->policies.count; i++) {
        checked(kb_replay_read(run->replay, i, &run->stats[i], sizeof run->stats[i]));
    }
}

static double ratio(uint64_t part, uint64_t whole) {
    return whole ? (double)part / (double)whole : (double)NAN;
}

static void add_track(series *all, const policy_comparison *run, size_t policy) {
    series_add_track(all, run->policies.names[policy]);
    kb_replay_stats before = {0};
    for (size_t i = 0; i < run->row_count; i++) {
        const kb_replay_stats *row = row_of(run, i, policy);
        uint64_t hits = row->hits - before.hits;
        uint64_t misses = row->misses - before.misses;
        double values[COLUMNS] = {
            [TIME] = (double)row->now / 1000,
            [HITS] = (double)hits,
            [MISSES] = (double)misses,
            [HIT_SHARE] = ratio(hits, hits + misses),
            [EXPIRED] = (double)(row->expired - before.expired),
            [EVICTED] = (double)(row->evicted - before.evicted),
            [HELD_ENTRIES] = (double)row->held_entries,
            [HELD_BYTES] = (double)row->held_bytes,
            [LIVE_ENTRIES] = (double)(row->held_entries - row->dead_entries),
            [LIVE_BYTES] = (double)(row->held_bytes - row->dead_bytes),
            [DEAD_ENTRIES] = (double)row->dead_entries,
            [DEAD_BYTES] = (double)row->dead_bytes,
            [PEAK_DEAD_BYTES] = (double)row->recent_peak_dead_bytes,
        };
        series_add_row(all, values);
        before = *row;
    }
}

static json_t *policy_record(const char *name, const kb_replay_stats *stats) {
    json_t *record = json_pack("{ss}", "name", name);
    record_set_count(record, "hits", stats->hits);
    record_set_count(record, "misses", stats->misses);
    record_set_real(record, "hit_share", ratio(stats->hits, stats->hits + stats->misses));
    record_set_count(record, "held_entries", stats->held_entries);
    record_set_count(record, "held_bytes", stats->held_bytes);
    record_set_count(record, "dead_entries", stats->dead_entries);
    record_set_count(record, "dead_bytes", stats->dead_bytes);
    record_set_count(record, "peak_held_bytes", stats->peak_held_bytes);
    record_set_count(record, "peak_dead_bytes", stats->peak_dead_bytes);
    record_set_count(record, "expired", stats->expired);
    record_set_count(record, "expired_by_sweep", stats->expired_by_sweep);
    record_set_real(record, "reclaim_lag_ms.mean", ratio(stats->lag_sum, stats->expired));
    record_set_real(record, "reclaim_lag_ms.max",
                    stats->expired ? (double)stats->lag_max : (double)NAN);
    record_set_count(record, "sweep_examined", stats->sweep_examined);
    record_set_count(record, "evicted", stats->evicted);
    record_set_count(record, "refused", stats->refused);
    record_set_count(record, "refills", stats->refills);
    return record;
}

/* Added last, so that the columns of --format csv keep their places. */
static void set_inferred(json_t *record, const policy_comparison *run, size_t policy) {
    const kb_replay_stats *stats = &run->stats[policy];
    bool infers = run->config.flags & (KB_REPLAY_INFER | KB_REPLAY_INFER_IF_SHOWN);
    record_set_real(record, "inferred_hit_share",
                    ratio(stats->inferred_hits, infers ? stats->hits + stats->misses : 0));
    record_set_count(record, "inferred_keys", stats->inferred_keys);
}

static void add_records(report *found, const policy_comparison *run, json_t *operations) {
    json_t *policies = json_array();
    json_t *shown_policies = json_array();
    for (size_t i = 0; i < run->policies.count; i++) {
        json_t *record = policy_record(run->policies.names[i], &run->stats[i]);
        json_t *row = json_copy(record);
        json_t *column = json_copy(record);
        json_object_update(row, operations);
        set_inferred(record, run, i);
        set_inferred(row, run, i);
        if (run->stats[i].traits & KB_TRACE_WARM) {
            set_inferred(column, run, i);
        }
        record_set_real(column, "recorded_hit_share",
                        record_number(found->document, "recorded_hit_share"));
        json_array_append_new(policies, record);
        json_array_append_new(found->rows, row);
        json_array_append_new(shown_policies, column);
        add_track(&found->over_time, run, i);
    }
    json_object_set_new(found->document, "policies", policies);
    report_column_each(found, shown_policies, figures);
    json_decref(shown_policies);
}

static void conclude_on_memory(report *found, const policy_comparison *run) {
    const kb_replay_stats *stats = run->stats;
    size_t worst = 0;
    size_t best = 0;
    for (size_t i = 1; i < run->policies.count; i++) {
        worst = stats[i].peak_dead_bytes > stats[worst].peak_dead_bytes ? i : worst;
        best = stats[i].peak_dead_bytes < stats[best].peak_dead_bytes ? i : best;
    }
    if (stats[worst].peak_dead_bytes == 0) {
        report_say(found, "%s, so no memory was dead.",
                   stats[worst].expired ? "Every entry was reclaimed as it expired"
                                        : "Nothing expired");
        return;
    }
    report_say(found, "Under %s expiry, dead entries held up to %s", run->policies.names[worst],
               show(AS_BYTES, (double)stats[worst].peak_dead_bytes).text);
    if (stats[worst].dead_bytes) {
        report_say(found, ", and were %s of the memory at the end",
                   show(AS_SHARE, ratio(stats[worst].dead_bytes, stats[worst].held_bytes)).text);
    }
    if (stats[best].peak_dead_bytes == 0) {
        report_say(found, "; %s expiry left none", run->policies.names[best]);
    } else if (best != worst) {
        report_say(found, "; %s expiry kept them to %s", run->policies.names[best],
                   show(AS_BYTES, (double)stats[best].peak_dead_bytes).text);
    }
    report_say(found, ".");
}

static void conclude_on_hits(report *found, const policy_comparison *run) {
    const kb_replay_stats *stats = run->stats;
    uint64_t reads = stats->hits + stats->misses;
    size_t worst = 0;
    size_t best = 0;
    for (size_t i = 1; i < run->policies.count; i++) {
        worst = stats[i].inferred_hits < stats[worst].inferred_hits ? i : worst;
        best = stats[i].inferred_hits > stats[best].inferred_hits ? i : best;
    }
    report_say(found, "The hit ratio was %s",
               show(AS_SHARE, ratio(stats[best].inferred_hits, reads)).text);
    if (best != worst) {
        report_say(found, " under %s expiry and %s under %s", run->policies.names[best],
                   show(AS_SHARE, ratio(stats[worst].inferred_hits, reads)).text,
                   run->policies.names[worst]);
    } else if (run->policies.count > 1) {
        report_say(found, " under every policy");
    }
    if (stats->traits & KB_TRACE_WARM) {
        report_say(found,
                   ", with the keys inferred to be there already; from an empty start it was %s",
                   show(AS_SHARE, ratio(stats[best].hits, reads)).text);
    }
    report_say(found, ". ");
}

void describe_policies(report *found, const policy_comparison *run, const traffic *counts) {
    json_t *operations = describe_traffic(found, counts);
    bool has_redis = has_redis_policy(&run->policies);
    bool has_others = !has_redis || run->policies.count > 1;
    char *sweeps =
        formatted("swept every %s%s; ",
                  show(AS_SECONDS, has_others ? real_or(run->settings->sweep_every, 1) : 0.1).text,
                  has_redis && has_others ? ", or every 100 ms under redis" : "");
    describe_config(found, sweeps, &run->config, run->settings);
    free(sweeps);
    add_records(found, run, operations);
    json_decref(operations);
    if (counts->by_kind[KB_OP_READ]) {
        conclude_on_hits(found, run);
    }
    conclude_on_memory(found, run);
    conclude_on_server(found, &run->config, run->settings);
}
