#include "commands/ttl/history.h"

#include "base/memory.h"

#include <math.h>

/* Counts run from the start, so that rows can be merged by dropping one. */
typedef struct snapshot {
    int64_t time;
    uint64_t hits, misses, expired, evicted;
    struct {
        uint64_t entries, bytes;
    } held, dead;
    uint64_t peak_dead_bytes;
} snapshot;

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

static snapshot merged(snapshot earlier, snapshot later) {
    if (earlier.peak_dead_bytes > later.peak_dead_bytes) {
        later.peak_dead_bytes = earlier.peak_dead_bytes;
    }
    return later;
}

void history_record(history *past, const kb_replay_stats *stats) {
    snapshot now = {.time = stats->now,
                    .hits = stats->hits,
                    .misses = stats->misses,
                    .expired = stats->expired,
                    .evicted = stats->evicted,
                    .held = {stats->held_entries, stats->held_bytes},
                    .dead = {stats->dead_entries, stats->dead_bytes},
                    .peak_dead_bytes = stats->recent_peak_dead_bytes};
    if (past->count && past->rows[past->count - 1].time == now.time) {
        now = merged(past->rows[--past->count], now);
    }
    past->rows = reserve(past->rows, &past->capacity, past->count + 1, sizeof now);
    past->rows[past->count++] = now;
}

void history_halve(history *past) {
    past->count /= 2;
    for (size_t i = 0; i < past->count; i++) {
        past->rows[i] = merged(past->rows[2 * i], past->rows[2 * i + 1]);
    }
}

static void add_row(series *all, const snapshot *before, const snapshot *row) {
    double hits = (double)(row->hits - before->hits);
    double misses = (double)(row->misses - before->misses);
    double values[COLUMNS] = {
        [TIME] = (double)row->time / 1000,
        [HITS] = hits,
        [MISSES] = misses,
        [HIT_SHARE] = hits + misses > 0 ? hits / (hits + misses) : (double)NAN,
        [EXPIRED] = (double)(row->expired - before->expired),
        [EVICTED] = (double)(row->evicted - before->evicted),
        [HELD_ENTRIES] = (double)row->held.entries,
        [HELD_BYTES] = (double)row->held.bytes,
        [LIVE_ENTRIES] = (double)(row->held.entries - row->dead.entries),
        [LIVE_BYTES] = (double)(row->held.bytes - row->dead.bytes),
        [DEAD_ENTRIES] = (double)row->dead.entries,
        [DEAD_BYTES] = (double)row->dead.bytes,
        [PEAK_DEAD_BYTES] = (double)row->peak_dead_bytes,
    };
    series_add_row(all, values);
}

void history_add_track(const history *past, const char *name, series *all) {
    static const snapshot start;
    series_add_track(all, name);
    for (size_t i = 0; i < past->count; i++) {
        add_row(all, i ? &past->rows[i - 1] : &start, &past->rows[i]);
    }
}
