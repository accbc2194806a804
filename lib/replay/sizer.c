/* A sizer: it records a trace, and chooses which sizes to run it at for each question. */
#include "core/arithmetic.h"
#include "core/assert.h"
#include "replay/recording.h"

#include <kapasite/replay_sizing.h>

#include <math.h>

enum {
    START_FLAGS = KB_SIZER_INFER | KB_SIZER_EMPTY | KB_SIZER_WARM,
    KNOWN_SIZER_FLAGS = START_FLAGS | KB_SIZER_NO_REFILL | KB_SIZER_REFILL_UNLESS_SHOWN |
                        KB_SIZER_WAS_EVICTING | KB_SIZER_HAD_ABSENT_KEYS,
    USUAL_SAMPLE_AFTER = 1000000,
    REMEMBERED_POINTS = 64,
    MOST_CURVE_SIZES = 64,
    FINE_SIZES = 8,        /* the largest, which stand half an octave apart; the rest a whole one */
    SEARCH_PRECISION = 128 /* a search ends within one part in this many */
};

/* In entries. */
#define FEWEST_SAMPLED_ON_CURVE 32.0
#define FEWEST_SAMPLED_TO_TRUST 200.0

#define ENDLESS_ROOM ((kb_room){(double)INFINITY, (double)INFINITY})

struct kb_sizer {
    kb_feed feed;
    kb_recording recording;

    /* What is known since the last step. */
    bool is_summarized;
    kb_recording_run unlimited;
    double entry_bytes; /* their mean, in that run */
    kb_sizer_summary summary;
    kb_size_point ceiling;
    kb_size_point points[REMEMBERED_POINTS];
    size_t point_count;
};

static kb_replay_config cache_of(const kb_sizer_config *config) {
    return (kb_replay_config){.eviction = config->eviction,
                              .footprint = config->footprint,
                              .entry_overhead = config->entry_overhead,
                              .fixed_ttl = config->fixed_ttl,
                              .max_ttl = config->max_ttl,
                              .seed = config->seed,
                              .allocator = config->allocator,
                              .reserved_pointer = config->reserved_pointer};
}

static kapasite_fault read_sizer_config(kb_sizer_config *config, const kb_sizer_config *given) {
    const kb_sizer_config usual = {.struct_size = sizeof usual};
    const kapasite_fault fault = kapasite_struct_in(
        config, sizeof *config, given != NULL ? given : &usual,
        KAPASITE_SIZE_THROUGH(kb_sizer_config, reserved_pointer), KNOWN_SIZER_FLAGS);
    if (fault.text != NULL) {
        return fault;
    }
    const uint32_t starts = config->flags & START_FLAGS;
    if ((starts & (starts - 1)) != 0) { /* more than one; a popcount would need libgcc */
        return kapasite_invalid("flags: may say only one way to start");
    }
    if ((config->flags & KB_SIZER_WARM) && (config->flags & KB_SIZER_HAD_ABSENT_KEYS)) {
        return kapasite_invalid("flags: KB_SIZER_WARM says that no key is absent");
    }
    if (config->warmup < 0) {
        return kapasite_invalid("warmup: must not be negative");
    }
    if (config->sample_after > KB_MAX_SAMPLE_AFTER) {
        return kapasite_invalid("sample_after: must be at most 2^26");
    }
    if (config->value_bytes > KB_MAX_ITEM_BYTES) {
        return kapasite_invalid("value_bytes: must be at most 64 GiB");
    }
    const kb_replay_config cache = cache_of(config);
    return kb_check_replayed_cache(&cache);
}

const char *kb_sizer_config_check(const kb_sizer_config *config) {
    kb_sizer_config copy;
    return read_sizer_config(&copy, config).text;
}

static void record_batch(kb_feed *feed) {
    kb_recording *recording = &((kb_sizer *)feed)->recording;
    kb_history_prefetch(&recording->history, feed->batch, feed->batch_count);
    for (size_t i = 0; i < feed->batch_count && kapasite_arena_ok(&feed->arena); i++) {
        kb_recording_add(recording, &feed->batch[i], &feed->names[i]);
    }
}

static kb_refill_rule refill_rule_of(uint32_t flags) {
    if (flags & KB_SIZER_NO_REFILL) {
        return KB_REFILL_NEVER;
    }
    return flags & KB_SIZER_REFILL_UNLESS_SHOWN ? KB_REFILL_UNLESS_SHOWN : KB_REFILL_ALWAYS;
}

static void open_sizer(kb_sizer *sizer, const kb_sizer_config *config) {
    static const kb_start_rule start_rules[] = {[0] = KB_START_IGNORED,
                                                [KB_SIZER_INFER] = KB_START_INFERRED,
                                                [KB_SIZER_EMPTY] = KB_START_EMPTY,
                                                [KB_SIZER_WARM] = KB_START_WARM};
    sizer->feed.untold_value_bytes = config->value_bytes;
    sizer->feed.takes_database_flushes = true;
    kb_recording *recording = &sizer->recording;
    recording->cache = cache_of(config);
    recording->start_rule = start_rules[config->flags & START_FLAGS];
    recording->what_if.ttl_rule = (kb_ttl_rule){config->fixed_ttl, config->max_ttl};
    recording->what_if.refill_rule = refill_rule_of(config->flags);
    recording->warmup = config->warmup;
    recording->history.evidence.is_told_evicting = config->flags & KB_SIZER_WAS_EVICTING;
    recording->history.evidence.is_told_absent = config->flags & KB_SIZER_HAD_ABSENT_KEYS;
    kb_recording_open(recording, &sizer->feed.arena,
                      config->sample_after ? config->sample_after : USUAL_SAMPLE_AFTER);
}

kapasite_status kb_sizer_create(const kb_sizer_config *config, kb_sizer **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_sizer_config checked;
    const kapasite_fault fault = read_sizer_config(&checked, config);
    if (fault.text != NULL) {
        return fault.status;
    }
    const kb_replay_config cache = cache_of(&checked);
    kb_sizer *sizer = kb_feed_new(&cache, sizeof *sizer, record_batch);
    if (sizer == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    open_sizer(sizer, &checked);
    if (!kapasite_arena_ok(&sizer->feed.arena)) {
        kb_sizer_destroy(sizer);
        return KAPASITE_ERR_NO_MEMORY;
    }
    *out = sizer;
    return KAPASITE_OK;
}

void kb_sizer_destroy(kb_sizer *sizer) {
    if (sizer != NULL && kb_feed_may_close(&sizer->feed)) {
        kapasite_arena_release(&sizer->feed.arena);
    }
}

static kapasite_status enter_sizer(kb_sizer *sizer) {
    return sizer != NULL ? kb_feed_enter(&sizer->feed) : KAPASITE_ERR_INVALID;
}

/* Running out of memory outranks `status`. */
static kapasite_status leave_sizer(kb_sizer *sizer, kapasite_status status) {
    if (!kapasite_arena_ok(&sizer->feed.arena)) {
        status = KAPASITE_ERR_NO_MEMORY;
    }
    if (kb_feed_leave(&sizer->feed)) {
        kb_sizer_destroy(sizer);
    }
    return status;
}

kapasite_status kb_sizer_step(kb_sizer *sizer, int64_t time, const kb_operation *operations,
                              size_t count, size_t operation_size) {
    kapasite_status status = enter_sizer(sizer);
    if (status != KAPASITE_OK) {
        return status;
    }
    sizer->is_summarized = false;
    status = kb_feed_set_time(&sizer->feed, time);
    if (status == KAPASITE_OK) {
        status = kb_feed_add(&sizer->feed, operations, count, operation_size);
    }
    return leave_sizer(sizer, status);
}

static uint64_t whole_number(double value) {
    return value < 0x1p63 ? (uint64_t)(fmax(value, 0) + 0.5) : UINT64_C(1) << 63;
}

static uint64_t fixed_bytes_of(const kb_sizer *sizer) {
    return sizer->feed.footprint->fixed_bytes;
}

static bool is_warm(const kb_sizer *sizer) {
    return sizer->recording.verdict.traits & KB_TRACE_WARM;
}

static double all_misses(const kb_recording_run *run) {
    double misses = 0;
    for (size_t cause = 0; cause < KB_MISS_CAUSES; cause++) {
        misses += run->misses[cause];
    }
    return misses;
}

/* Of the first reads that a run misses, those that a warm cache with that room would hit. */
static double warm_first_hits(const kb_sizer *sizer, const kb_recording_run *run, kb_room room) {
    const kb_recording *recording = &sizer->recording;
    if (!is_warm(sizer)) {
        return 0;
    }
    const double share = kb_share_under(recording->threshold);
    return fmin(kb_warm_gain(&recording->warm_start, room, run->tallies, share),
                run->misses[KB_MISS_FIRST]);
}

static uint64_t doubts_of(const kb_sizer *sizer, const kb_size_point *point) {
    const kb_recording *recording = &sizer->recording;
    const double entries = (double)point->entries;
    const double share = kb_share_under(recording->threshold);
    uint64_t doubts = 0;
    /* Filling an empty cache costs up to a miss for each entry, which a running one does not pay.
     */
    if (!is_warm(sizer) && point->filled_at > recording->warmup &&
        fmin(entries, sizer->unlimited.misses[KB_MISS_FIRST]) > point->misses / 4) {
        doubts |= KB_DOUBT_COLD_START;
    }
    if (share < 1 && entries * share < FEWEST_SAMPLED_TO_TRUST) {
        doubts |= KB_DOUBT_SMALL_SAMPLE;
    }
    if (is_warm(sizer) && entries > 1.1 * sizer->unlimited.entries) {
        doubts |= KB_DOUBT_EXTRAPOLATED;
    }
    return doubts;
}

static kb_size_point point_of(const kb_sizer *sizer, uint64_t memory_bytes,
                              const kb_recording_run *run, kb_room room) {
    const double reads = (double)sizer->recording.reads;
    const double cold_misses = fmin(all_misses(run) + run->old_hits, reads);
    const double misses = fmin(fmax(all_misses(run) - warm_first_hits(sizer, run, room), 0), reads);
    kb_size_point point = {.memory_bytes = memory_bytes,
                           .entries = whole_number(run->entries),
                           .filled_at = run->filled_at,
                           .hit_share = (reads - cold_misses) / reads,
                           .misses = misses,
                           .inferred_hit_share = (reads - misses) / reads};
    if (is_warm(sizer) && run->filled_at == KB_TTL_FOREVER) {
        const kb_room contents = kb_warm_contents(&sizer->recording.warm_start, room);
        point.entries = kapasite_max(point.entries, whole_number(contents.entries));
    }
    point.doubts = doubts_of(sizer, &point);
    return point;
}

static void find_ceiling(kb_sizer *sizer) {
    const kb_recording *recording = &sizer->recording;
    sizer->unlimited = kb_run_recording(recording, UINT64_MAX);
    sizer->entry_bytes = fmax(sizer->unlimited.peak_bytes, 1) / fmax(sizer->unlimited.entries, 1);
    double peak_bytes = sizer->unlimited.peak_bytes;
    if (is_warm(sizer)) {
        peak_bytes = fmax(peak_bytes, kb_warm_contents(&recording->warm_start, ENDLESS_ROOM).bytes);
    }
    sizer->ceiling = point_of(sizer, fixed_bytes_of(sizer) + whole_number(peak_bytes),
                              &sizer->unlimited, ENDLESS_ROOM);
}

static void summarize_trace(kb_sizer *sizer) {
    const kb_recording *recording = &sizer->recording;
    const double share = kb_share_under(recording->threshold);
    const double *misses = sizer->unlimited.misses;
    const double first_hits = warm_first_hits(sizer, &sizer->unlimited, ENDLESS_ROOM);
    /* A sample can count more misses than there are reads. */
    const double counted = all_misses(&sizer->unlimited) - first_hits;
    const double each = counted > 0 ? sizer->ceiling.misses / counted : 0;
    const uint64_t absent_keys = kapasite_max(whole_number((double)recording->absent_keys / share),
                                              whole_number(recording->verdict.absent.keys));
    sizer->summary = (kb_sizer_summary){
        .reads = recording->reads,
        .duration = sizer->feed.now - recording->warmup,
        .sampled_share = share,
        .sampled_keys = recording->keys,
        .sized_keys = recording->sized_keys,
        .unsized_keys = recording->unsized_keys,
        .peak_bytes = sizer->ceiling.memory_bytes,
        .best_hit_share = sizer->ceiling.inferred_hit_share,
        .first_misses = each * (misses[KB_MISS_FIRST] - first_hits),
        .removed_misses = each * misses[KB_MISS_REMOVED],
        .expired_misses = each * misses[KB_MISS_EXPIRED],
        .sampled_bytes_error = recording->bytes_error,
        .traits = recording->verdict.traits | (absent_keys != 0 ? KB_TRACE_ABSENT_KEYS : 0),
        .inferred_keys = whole_number(recording->verdict.old.keys),
        .absent_keys = absent_keys,
        .absent_misses = each * misses[KB_MISS_ABSENT],
    };
}

/* Starts a call, with the summary up to date, unless it fails. */
static kapasite_status enter_question(kb_sizer *sizer, const void *out, size_t out_size) {
    const kapasite_status status =
        kapasite_output_ok(out, out_size) ? enter_sizer(sizer) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK || sizer->is_summarized) {
        return status;
    }
    if (kb_feed_drain(&sizer->feed) != KAPASITE_OK || sizer->recording.reads == 0) {
        return leave_sizer(sizer, KAPASITE_NOT_FOUND);
    }
    kb_recording_settle(&sizer->recording, sizer->feed.now, sizer->feed.untold_value_bytes == 0);
    find_ceiling(sizer);
    summarize_trace(sizer);
    sizer->point_count = 0;
    sizer->is_summarized = true;
    return kapasite_arena_ok(&sizer->feed.arena) ? KAPASITE_OK
                                                 : leave_sizer(sizer, KAPASITE_ERR_NO_MEMORY);
}

static kb_size_point measure_size(kb_sizer *sizer, uint64_t memory_bytes) {
    KAPASITE_ASSERT(sizer->is_summarized);
    kb_size_point point = sizer->ceiling;
    if (memory_bytes >= point.memory_bytes) {
        point.memory_bytes = memory_bytes;
        return point;
    }
    for (size_t i = 0; i < sizer->point_count; i++) {
        if (sizer->points[i].memory_bytes == memory_bytes) {
            return sizer->points[i];
        }
    }
    const uint64_t usable = memory_bytes - kapasite_min(memory_bytes, fixed_bytes_of(sizer));
    kb_recording_run run = sizer->unlimited;
    if ((double)usable < run.peak_bytes) {
        run = kb_run_recording(&sizer->recording, usable);
    }
    point = point_of(sizer, memory_bytes, &run, (kb_room){(double)INFINITY, (double)usable});
    if (sizer->point_count < REMEMBERED_POINTS) {
        sizer->points[sizer->point_count++] = point;
    }
    return point;
}

kapasite_status kb_sizer_summarize(kb_sizer *sizer, kb_sizer_summary *out, size_t out_size) {
    const kapasite_status status = enter_question(sizer, out, out_size);
    if (status != KAPASITE_OK) {
        return status;
    }
    kapasite_struct_out(out, out_size, &sizer->summary, sizeof sizer->summary);
    return leave_sizer(sizer, KAPASITE_OK);
}

kapasite_status kb_sizer_measure(kb_sizer *sizer, uint64_t memory_bytes, kb_size_point *out,
                                 size_t out_size) {
    const kapasite_status status = enter_question(sizer, out, out_size);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_size_point point = measure_size(sizer, memory_bytes);
    kapasite_struct_out(out, out_size, &point, sizeof point);
    return leave_sizer(sizer, KAPASITE_OK);
}

/* The greatest power of two under `size`, or if `is_fine`, one and a half times that. */
static uint64_t round_size_below(uint64_t size, bool is_fine) {
    const uint64_t power = UINT64_C(1) << kapasite_highest_bit((size - 1) | 1);
    return is_fine && power + power / 2 < size ? power + power / 2 : power;
}

/* Fills in round sizes, from the ceiling's down, and returns how many. */
static size_t choose_curve_sizes(const kb_sizer *sizer, uint64_t *sizes, size_t most) {
    const uint64_t fixed = fixed_bytes_of(sizer);
    const double share = sizer->summary.sampled_share;
    /* Below this, a cache holds too few entries, or too few of the sample, to be worth a point. */
    const double least_entries = share < 1 ? FEWEST_SAMPLED_ON_CURVE / share : 1;
    const uint64_t least = fixed + whole_number(sizer->entry_bytes * least_entries);
    sizes[0] = sizer->ceiling.memory_bytes;
    /* Where the fixed cost is much of the memory, it is the rest that is round. */
    const uint64_t base = sizes[0] < 4 * fixed ? fixed : 0;
    size_t count = 1;
    for (; count < most; count++) {
        sizes[count] = base + round_size_below(sizes[count - 1] - base, count <= FINE_SIZES);
        if (sizes[count] <= least || sizes[count] >= sizes[count - 1]) {
            break;
        }
    }
    return count;
}

kapasite_status kb_sizer_curve(kb_sizer *sizer, kb_size_point *points, size_t capacity,
                               size_t point_size, size_t *count) {
    const kapasite_status status = count != NULL && capacity != 0
                                       ? enter_question(sizer, points, point_size)
                                       : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    uint64_t sizes[MOST_CURVE_SIZES];
    const size_t chosen =
        choose_curve_sizes(sizer, sizes, (size_t)kapasite_min(capacity, MOST_CURVE_SIZES));
    for (size_t i = 0; i < chosen && kapasite_arena_ok(&sizer->feed.arena); i++) {
        const kb_size_point point = measure_size(sizer, sizes[chosen - 1 - i]);
        kapasite_struct_out((unsigned char *)points + i * point_size, point_size, &point,
                            sizeof point);
    }
    *count = kapasite_arena_ok(&sizer->feed.arena) ? chosen : 0;
    return leave_sizer(sizer, KAPASITE_OK);
}

/* The least size known to meet a target, and the greatest below it known not to. */
typedef struct size_bracket {
    kb_size_point low, high;
    bool has_low;
} size_bracket;

static size_bracket known_bracket(const kb_sizer *sizer, double hit_share) {
    size_bracket known = {.high = sizer->ceiling};
    for (size_t i = 0; i < sizer->point_count; i++) {
        const kb_size_point *point = &sizer->points[i];
        if (point->inferred_hit_share >= hit_share &&
            point->memory_bytes < known.high.memory_bytes &&
            point->memory_bytes > fixed_bytes_of(sizer)) {
            known.high = *point;
        }
    }
    for (size_t i = 0; i < sizer->point_count; i++) {
        const kb_size_point *point = &sizer->points[i];
        if (point->memory_bytes < known.high.memory_bytes &&
            point->memory_bytes > known.low.memory_bytes) {
            known.low = *point;
            known.has_low = true;
        }
    }
    return known;
}

/* Returns 0 once the answer is close enough. Over a short way the curve is nearly straight, so a
 * guess along it ends in few runs; every third halves the bracket, in case it is not. */
static uint64_t next_size(const size_bracket *known, double hit_share, uint64_t least,
                          uint32_t turn) {
    const uint64_t low = known->low.memory_bytes, high = known->high.memory_bytes;
    const uint64_t step = kapasite_max((high - least + 1) / SEARCH_PRECISION, 1);
    if (high <= least || (known->has_low && high - low <= step)) {
        return 0;
    }
    if (!known->has_low) {
        return least + (high - least) / 4;
    }
    double part = 0.5;
    if (turn % 3 != 2) {
        part = (hit_share - known->low.inferred_hit_share) /
               (known->high.inferred_hit_share - known->low.inferred_hit_share);
    }
    const uint64_t margin = kapasite_min(step - step / 8, (high - low) / 2);
    const uint64_t guess = low + (uint64_t)((double)(high - low) * fmin(fmax(part, 0), 1));
    return kapasite_max(kapasite_max(kapasite_min(guess, high - margin), low + margin), least);
}

static kb_size_point search_sizes(kb_sizer *sizer, double hit_share) {
    size_bracket known = known_bracket(sizer, hit_share);
    for (uint32_t turn = 0; kapasite_arena_ok(&sizer->feed.arena); turn++) {
        const uint64_t size = next_size(&known, hit_share, fixed_bytes_of(sizer) + 1, turn);
        if (size == 0) {
            break;
        }
        const kb_size_point point = measure_size(sizer, size);
        if (point.inferred_hit_share >= hit_share) {
            known.high = point;
        } else {
            known.low = point;
            known.has_low = true;
        }
    }
    return known.high;
}

kapasite_status kb_sizer_solve(kb_sizer *sizer, double hit_share, kb_size_point *out,
                               size_t out_size) {
    const kapasite_status status = hit_share >= 0 && hit_share <= 1
                                       ? enter_question(sizer, out, out_size)
                                       : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const bool can_be_met = sizer->ceiling.inferred_hit_share >= hit_share;
    const kb_size_point least = can_be_met ? search_sizes(sizer, hit_share) : sizer->ceiling;
    kapasite_struct_out(out, out_size, &least, sizeof least);
    return leave_sizer(sizer, can_be_met ? KAPASITE_OK : KAPASITE_NOT_APPLIED);
}
