#include "replay/recording.h"

#include "core/arithmetic.h"
#include "core/assert.h"

#include <math.h>
#include <string.h>

enum {
    FEWEST_SAMPLED_KEYS = 2000,
    MOST_BUDGETS = 8,  /* how far a long trace, or one of few keys, may pass its budget */
    LONG_SHARE = 16,   /* a long trace keeps at least one event in this many */
    BURST_LENGTH = 32, /* in events */
    BURSTS_IN_TTL = 64
};

/* Bits of kb_trace_event::notes. */
enum {
    NOTE_FILLED = 1,  /* a read that stands for the fill after it too */
    NOTE_COUNTED = 2, /* among `unlimited_misses` */
    /* What a read that no fill followed has turned out to be. */
    NOTE_OLD = 4,
    NOTE_ABSENT = 8,
    NOTE_UNSTORED = 16 /* it missed, and the service stored nothing */
};

void kb_recording_open(kb_recording *recording, kapasite_arena *arena, uint64_t budget) {
    recording->budget = recording->thin_history_at = budget;
    recording->threshold = UINT64_MAX;
    recording->what_if.evidence = &recording->history.evidence;
    kb_history_open(&recording->history, arena);
}

static size_t batch_from(const kb_recording *recording, size_t index) {
    return (size_t)kapasite_min(KB_FEED_BATCH, recording->events.count - index);
}

/* For a loop over the events that looks up their records, at each `index`. */
static void prefetch_records(const kb_recording *recording, size_t index) {
    if (index % KB_FEED_BATCH == 0) {
        kb_history_prefetch(&recording->history, &recording->events.items[index],
                            batch_from(recording, index));
    }
}

/* Every key that is kept has one. */
static kb_key_record *record_of(kb_recording *recording, const kb_trace_event *event) {
    kb_key_record *record = kb_history_find(&recording->history, &event->key);
    KAPASITE_ASSERT(record != NULL);
    return record;
}

/* Gives up a quarter of the keys. */
static void thin_sample(kb_recording *recording) {
    recording->threshold -= recording->threshold / 4;
    kb_trace_event *events = recording->events.items;
    uint32_t kept = 0;
    for (size_t i = 0; i < recording->events.count; i++) {
        prefetch_records(recording, i);
        if (kb_event_flushes(&events[i])) {
            events[kept++] = events[i];
        } else if (events[i].key.hash <= recording->threshold) {
            events[kept++] = events[i];
            record_of(recording, &events[i])->last_event = kept;
        }
    }
    recording->keys = 0;
    for (size_t i = 0; i < recording->history.records.count; i++) {
        recording->keys += recording->history.records.items[i].hash <= recording->threshold;
    }
    recording->events.count = kept;
}

static bool is_over_budget(const kb_recording *recording) {
    const uint64_t count = recording->events.count;
    if (count < recording->budget || recording->keys == 0) {
        return false;
    }
    return count >= MOST_BUDGETS * recording->budget ||
           (recording->keys >= FEWEST_SAMPLED_KEYS &&
            count >= recording->history.events / LONG_SHARE);
}

/* The history is a sample too once it has many keys, but never a smaller one than the events. */
static void thin_history(kb_recording *recording) {
    kb_history *history = &recording->history;
    const uint64_t threshold = history->threshold - history->threshold / 4;
    kb_history_thin(history, kapasite_max(threshold, recording->threshold), recording->budget / 16);
    recording->thin_history_at =
        kapasite_max(recording->budget, history->records.count + history->records.count / 4 + 1);
}

static kb_miss_cause cause_of_miss(const kb_trace_event *read, const kb_key_record *record) {
    if (read->is_first_read && !record->was_written) {
        return KB_MISS_FIRST;
    }
    if (record->cached_until != 0) {
        return KB_MISS_EXPIRED;
    }
    return record->was_written ? KB_MISS_REMOVED : KB_MISS_ABSENT;
}

static bool trusts_fills(const kb_recording *recording, const kb_trace_event *read) {
    const kb_evidence *evidence = &recording->history.evidence;
    return kb_trusts_fills(evidence, &evidence->families[read->family], recording->start_rule);
}

/* Follows a read in the cache with no limit, as well as that can be done without hindsight. */
static void count_read(kb_recording *recording, kb_trace_event *read, kb_key_record *record) {
    read->miss_cause = (uint8_t)cause_of_miss(read, record);
    if (record->cached_until > read->time) {
        return;
    }
    if (read->time >= recording->warmup) {
        recording->unlimited_misses[read->miss_cause] += (double)record->weight;
        read->notes |= NOTE_COUNTED;
    }
    if (read->read.presence == KB_KEY_PRESUMED && recording->start_rule != KB_START_IGNORED) {
        record->cached_until = kb_old_key_deadline(&recording->what_if, read, false);
    } else if ((read->read.presence == KB_KEY_LIVE || !trusts_fills(recording, read)) &&
               kb_refills(&recording->what_if, read)) {
        record->cached_until = kb_refill_deadline(recording->what_if.ttl_rule, read);
    }
}

static bool adapt_change(const kb_recording *recording, kb_trace_event *change) {
    return !change->follows_read ||
           kb_adapt_change(&recording->what_if, kb_refills(&recording->what_if, change), change);
}

static void count_change(kb_recording *recording, kb_trace_event change, kb_key_record *record) {
    /* A presumed key was stored with no TTL, for want of one, so its fill must apply. */
    if (change.read.presence == KB_KEY_PRESUMED || adapt_change(recording, &change)) {
        record->cached_until =
            kb_deadline_after(&change, recording->what_if.ttl_rule, record->cached_until);
    }
}

/* One hot key could use up a sample's budget. But a read close behind another hits at any size
 * worth asking about, so it can be a repeat of that one. */
static bool joins_burst(const kb_recording *recording, const kb_trace_event *last,
                        const kb_trace_event *read) {
    const int64_t ttl = kb_ruled_ttl(recording->what_if.ttl_rule, kb_ttl_or_endless(last->ttl));
    return recording->threshold != UINT64_MAX && !(read->notes & NOTE_COUNTED) &&
           read->read.presence == last->read.presence && !last->is_first_read &&
           recording->events.items + recording->events.count - last <= BURST_LENGTH &&
           read->time - last->time <= ttl / BURSTS_IN_TTL &&
           (read->time < recording->warmup) == (last->time < recording->warmup) &&
           last->repeats <= KB_MAX_REPEATS;
}

/* Whether the event only adds to its key's last read. */
static bool merge_into_last_read(kb_recording *recording, const kb_trace_event *event,
                                 const kb_key_record *record) {
    kb_trace_event *last =
        record->last_event != 0 ? &recording->events.items[record->last_event - 1] : NULL;
    if (last == NULL || last->kind != KB_OP_READ || (last->notes & NOTE_FILLED)) {
        return false;
    }
    if (event->kind == KB_OP_READ && joins_burst(recording, last, event)) {
        last->repeats += event->repeats;
        return true;
    }
    /* Whether a write after a live key's read is a fill is judged when the whole trace is in. */
    if (!event->follows_read || event->read.presence == KB_KEY_LIVE ||
        kb_writes_back(&recording->history.evidence.families[event->family])) {
        return false;
    }
    const bool is_fill = event->kind == KB_OP_WRITE && event->ttl > 0;
    if (is_fill) {
        last->value_charge = event->value_charge;
        last->ttl = event->ttl;
        last->read = event->read;
        last->is_sized = true;
        last->notes = (last->notes & NOTE_COUNTED) | NOTE_FILLED;
    }
    return is_fill || (event->kind == KB_OP_DELETE && kb_refills(&recording->what_if, event));
}

static void keep_event(kb_recording *recording, kb_trace_event *event, kb_key_record *record) {
    if (merge_into_last_read(recording, event, record)) {
        return;
    }
    if (KAPASITE_APPEND(recording->history.arena, recording->events, *event)) {
        recording->keys += record->last_event == 0;
        record->last_event = (uint32_t)recording->events.count;
    }
}

void kb_recording_add(kb_recording *recording, kb_trace_event *event, const kb_key_name *name) {
    kb_key_record *record = kb_history_add(&recording->history, event, name);
    if (event->kind == KB_OP_READ) {
        recording->all_reads += event->repeats;
        recording->reads += event->time >= recording->warmup ? event->repeats : 0;
    }
    if (kb_event_flushes(event)) {
        recording->cache.flags |= event->kind == KB_OP_FLUSH_DATABASE ? KB_REPLAY_DATABASES : 0;
        (void)KAPASITE_APPEND(recording->history.arena, recording->events, *event);
    }
    if (record == NULL) {
        return;
    }
    if (event->kind == KB_OP_READ) {
        count_read(recording, event, record);
    } else {
        count_change(recording, *event, record);
    }
    if (event->key.hash <= recording->threshold) {
        keep_event(recording, event, record);
        if (is_over_budget(recording)) {
            thin_sample(recording);
        }
    }
    if (recording->history.records.count >= recording->thin_history_at) {
        thin_history(recording);
    }
}

/* The notes for a read that no fill followed, of a key that was not live. */
static unsigned notes_of_unfilled(const kb_recording *recording, const kb_key_record *record,
                                  kb_presence presence) {
    const kb_family *family = &recording->history.evidence.families[record->family];
    if (!family->has_start) {
        return 0;
    }
    if (presence == KB_KEY_GONE) {
        const unsigned unstored = kb_shows_no_fills(family) ? 0 : NOTE_UNSTORED;
        return record->was_written ? unstored : NOTE_UNSTORED | NOTE_ABSENT;
    }
    if (record->was_filled_first) {
        return NOTE_UNSTORED;
    }
    const bool is_absent = family->absent_classes & (1U << record->unfilled_class);
    return is_absent ? NOTE_UNSTORED | NOTE_ABSENT : NOTE_OLD;
}

/* Counts the keys of each kind, and finds how far the sum of their sizes hangs on which keys were
 * sampled. */
static void survey_keys(kb_recording *recording) {
    double sum = 0, squares = 0;
    recording->sized_keys = recording->unsized_keys = recording->absent_keys = 0;
    for (size_t i = 0; i < recording->history.records.count; i++) {
        const kb_key_record *record = &recording->history.records.items[i];
        if (record->hash > recording->threshold) {
            continue;
        }
        const bool was_read = record->counted_reads != 0;
        sum += (double)record->value_charge;
        squares += (double)record->value_charge * (double)record->value_charge;
        if (was_read && !record->was_written &&
            (notes_of_unfilled(recording, record, record->last_read.presence) & NOTE_ABSENT)) {
            recording->absent_keys++;
        } else {
            recording->unsized_keys += was_read && !record->is_sized;
        }
        recording->sized_keys += record->is_sized;
    }
    recording->bytes_error =
        sqrt((1 - kb_share_under(recording->threshold)) * squares) / fmax(sum, 1);
}

static void settle_read(kb_recording *recording, kb_trace_event *read, bool untold_get_mean) {
    const kb_evidence *evidence = &recording->history.evidence;
    const bool is_unfilled = !(read->notes & NOTE_FILLED) && read->read.presence != KB_KEY_LIVE;
    if (!is_unfilled && read->is_sized && read->ttl != 0) {
        return;
    }
    const kb_key_record *record = record_of(recording, read);
    if (is_unfilled) {
        read->notes = (uint8_t)((read->notes & NOTE_COUNTED) |
                                notes_of_unfilled(recording, record, read->read.presence));
    }
    if (!read->is_sized && record->is_sized) {
        read->value_charge = record->value_charge;
    } else if (!read->is_sized && untold_get_mean) {
        read->value_charge =
            (uint64_t)kb_mean_value_charge(evidence, &evidence->families[read->family]);
    }
    read->ttl = read->ttl != 0 ? read->ttl : record->ttl;
}

static void find_shortfalls(kb_recording *recording) {
    double sampled[KB_MISS_CAUSES] = {0};
    double sampled_absent = 0;
    for (size_t i = 0; i < recording->events.count; i++) {
        const kb_trace_event *event = &recording->events.items[i];
        sampled[event->miss_cause] += (event->notes & NOTE_COUNTED) != 0;
        if ((event->notes & NOTE_ABSENT) && event->read.presence == KB_KEY_PRESUMED) {
            sampled_absent += event->repeats;
        }
    }
    const double share = kb_share_under(recording->threshold);
    for (size_t cause = 0; cause < KB_MISS_CAUSES; cause++) {
        recording->shortfall[cause] = recording->unlimited_misses[cause] - sampled[cause] / share;
    }
    /* Which presumed keys are absent is known only now, and their reads only for the whole trace.
     */
    recording->shortfall[KB_MISS_ABSENT] +=
        (recording->verdict.absent.reads - sampled_absent / share) * (double)recording->reads /
        (double)recording->all_reads;
}

void kb_recording_settle(kb_recording *recording, int64_t now, bool untold_get_mean) {
    kb_review_eviction(&recording->history.evidence);
    recording->verdict = kb_judge_trace(&recording->history.evidence, recording->start_rule, now);
    if (recording->verdict.traits & KB_TRACE_WARM) {
        kb_fit_warm_start(&recording->warm_start, &recording->what_if,
                          kb_footprint_model_of(recording->cache.footprint)->deadline_bytes, now,
                          recording->warmup);
        recording->verdict.traits |= kb_warm_traits(&recording->warm_start);
    }
    survey_keys(recording);
    for (size_t i = 0; i < recording->events.count; i++) {
        prefetch_records(recording, i);
        if (recording->events.items[i].kind == KB_OP_READ) {
            settle_read(recording, &recording->events.items[i], untold_get_mean);
        }
    }
    if (recording->threshold != UINT64_MAX) {
        find_shortfalls(recording);
    }
}

typedef struct recording_runner {
    const kb_recording *recording;
    kb_sim_cache cache;
    uint64_t misses[KB_MISS_CAUSES];
    kb_warm_tally tallies[KB_MOST_FAMILIES];
    double old_hits;
    uint64_t censuses, census_entries; /* taken at each miss of the full cache */
} recording_runner;

/* Returns the misses. */
static uint64_t apply_recorded_read(recording_runner *runner, const kb_trace_event *read) {
    const kb_recording *recording = runner->recording;
    const kb_what_if *what_if = &recording->what_if;
    kb_sim_cache *cache = &runner->cache;
    const bool is_filled = read->notes & NOTE_FILLED, is_old = read->notes & NOTE_OLD;
    const bool is_counted = read->time >= recording->warmup;
    if (is_filled && read->read.presence == KB_KEY_PRESUMED && !read->is_first_read &&
        what_if->evidence->families[read->family].has_start &&
        kb_old_key_expired(what_if, read, read->ttl)) {
        kb_sim_cache_remove(cache, &read->key);
    }
    const bool is_warm = recording->verdict.traits & KB_TRACE_WARM;
    const uint64_t misses =
        kb_model_read(what_if, cache, read, is_old, !(read->notes & NOTE_UNSTORED),
                      is_warm && is_counted ? runner->tallies : NULL);
    if ((is_filled || is_old) && !kb_refills(what_if, read)) {
        if (is_filled) {
            kb_sim_cache_store(cache, &read->key,
                               (kb_refill){kb_refill_deadline(what_if->ttl_rule, read),
                                           read->key_charge + read->value_charge});
        }
        runner->old_hits += is_old && is_counted ? (double)(read->repeats - misses) : 0;
    }
    return misses;
}

static void run_recorded_read(recording_runner *runner, const kb_trace_event *read) {
    const uint64_t evicted_before = runner->cache.evicted;
    const uint64_t misses = apply_recorded_read(runner, read);
    if (runner->cache.evicted != evicted_before) {
        runner->censuses++;
        runner->census_entries += runner->cache.held.entries;
    }
    if (misses == 0 || read->time < runner->recording->warmup) {
        return;
    }
    kb_miss_cause cause = read->miss_cause == KB_MISS_ABSENT ? KB_MISS_EXPIRED : read->miss_cause;
    if (read->notes & NOTE_ABSENT) {
        cause = KB_MISS_ABSENT;
    }
    runner->misses[cause] += misses;
}

static kb_recording_run scaled_up(const recording_runner *runner, int64_t filled_at) {
    const kb_recording *recording = runner->recording;
    const double share = kb_share_under(recording->threshold);
    const double entries = runner->censuses != 0
                               ? (double)runner->census_entries / (double)runner->censuses
                               : (double)runner->cache.peak.entries;
    kb_recording_run run = {.entries = entries / share,
                            .peak_bytes = (double)runner->cache.peak.bytes / share,
                            .old_hits = runner->old_hits / share,
                            .filled_at = filled_at};
    for (size_t cause = 0; cause < KB_MISS_CAUSES; cause++) {
        run.misses[cause] =
            fmax((double)runner->misses[cause] / share + recording->shortfall[cause], 0);
    }
    memcpy(run.tallies, runner->tallies, sizeof run.tallies);
    return run;
}

static void prefetch_entries(const kb_recording *recording, kb_sim_cache *cache, size_t first) {
    kb_lookup lookups[KB_FEED_BATCH];
    const size_t count = batch_from(recording, first);
    for (size_t i = 0; i < count; i++) {
        lookups[i] = (kb_lookup){.key = &recording->events.items[first + i].key,
                                 .key_size = sizeof(kb_digest)};
    }
    kb_ttl_store_peek_many(cache->store, lookups, count, sizeof *lookups);
}

kb_recording_run kb_run_recording(const kb_recording *recording, uint64_t usable_bytes) {
    kapasite_arena *arena = recording->history.arena;
    kb_replay_config config = recording->cache;
    if (usable_bytes != UINT64_MAX) {
        const double sampled_bytes = (double)usable_bytes * kb_share_under(recording->threshold);
        config.max_bytes =
            kb_footprint_fixed_bytes(config.footprint) + (uint64_t)fmax(sampled_bytes + 0.5, 1);
    }
    recording_runner runner = {.recording = recording};
    kb_sim_cache *cache = &runner.cache;
    kb_sim_cache_open(cache, arena, &config, (kb_replay_policy){.expiry = KB_EXPIRY_ORDERED});
    int64_t filled_at = KB_TTL_FOREVER;
    for (size_t i = 0; i < recording->events.count && kapasite_arena_ok(arena); i++) {
        kb_trace_event event = recording->events.items[i];
        kb_sim_cache_set_time(cache, event.time);
        if (i % KB_FEED_BATCH == 0) {
            prefetch_entries(recording, cache, i);
        }
        if (event.kind == KB_OP_READ) {
            run_recorded_read(&runner, &event);
        } else if (adapt_change(recording, &event)) {
            kb_sim_cache_change(cache, &event);
        }
        if (filled_at == KB_TTL_FOREVER && cache->evicted != 0) {
            filled_at = event.time;
        }
    }
    const kb_recording_run run = scaled_up(&runner, filled_at);
    kb_sim_cache_close(cache);
    return run;
}
