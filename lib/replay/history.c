#include "replay/history.h"

#include "core/assert.h"
#include "core/histogram.h"

enum {
    LONGEST_FILL = 1000, /* milliseconds from a miss to the write that it causes */
    /* A key's first few reads tell of its popularity only if they are not one burst: each must come
     * a 32nd of the trace after the last. */
    FEW_READS = 4,
    BURST_SHARE = 32,
    FEWEST_SLOTS = 64
};

#define TOP_HALF (~UINT64_C(0xffffffff))

/* A sample has the keys with the lowest hashes, so it is the bottom half that spreads them. */
static size_t home_slot(const kb_history *history, uint64_t hash) {
    return (size_t)hash & (history->slot_count - 1);
}

/* The first slot from `at` on that is empty, or may be the key's. */
static size_t next_candidate(const kb_history *history, uint64_t hash, size_t at) {
    while (history->slots[at] != 0 && ((history->slots[at] ^ hash) & TOP_HALF) != 0) {
        at = (at + 1) & (history->slot_count - 1);
    }
    return at;
}

static kb_key_record *record_in_slot(const kb_history *history, size_t at) {
    const uint32_t place = (uint32_t)history->slots[at];
    return place != 0 ? &history->records.items[place - 1] : NULL;
}

/* The key's slot, or the empty one where it belongs. */
static size_t slot_of_hash(const kb_history *history, uint64_t hash) {
    for (size_t at = home_slot(history, hash);; at = (at + 1) & (history->slot_count - 1)) {
        at = next_candidate(history, hash, at);
        if (history->slots[at] == 0 || record_in_slot(history, at)->hash == hash) {
            return at;
        }
    }
}

static void index_record(kb_history *history, size_t index) {
    const uint64_t hash = history->records.items[index].hash;
    history->slots[slot_of_hash(history, hash)] = (hash & TOP_HALF) | (index + 1);
}

/* Drops the records whose weight is 0, and gives the rest `slot_count` slots. */
static bool reindex(kb_history *history, size_t slot_count) {
    uint64_t *slots = kapasite_arena_take(history->arena, slot_count, sizeof *slots);
    if (slots == NULL) {
        return false;
    }
    kapasite_arena_give_back(history->arena, history->slots);
    history->slots = slots;
    history->slot_count = slot_count;
    kb_key_record *records = history->records.items;
    size_t kept = 0;
    for (size_t i = 0; i < history->records.count; i++) {
        if (records[i].weight > 0) {
            records[kept] = records[i];
            index_record(history, kept++);
        }
    }
    history->records.count = kept;
    return true;
}

void kb_history_open(kb_history *history, kapasite_arena *arena) {
    history->arena = arena;
    history->threshold = UINT64_MAX;
    history->slot_count = FEWEST_SLOTS;
    history->slots = kapasite_arena_take(arena, FEWEST_SLOTS, sizeof *history->slots);
}

kb_key_record *kb_history_find(const kb_history *history, const kb_digest *key) {
    return record_in_slot(history, slot_of_hash(history, key->hash));
}

void kb_history_prefetch(const kb_history *history, const kb_trace_event *events, size_t count) {
    for (size_t i = 0; i < count; i++) {
        KAPASITE_PREFETCH(&history->slots[home_slot(history, events[i].key.hash)]);
    }
    for (size_t i = 0; i < count; i++) {
        const uint64_t hash = events[i].key.hash;
        const kb_key_record *record =
            record_in_slot(history, next_candidate(history, hash, home_slot(history, hash)));
        if (record != NULL) {
            KAPASITE_PREFETCH(record);
            KAPASITE_PREFETCH((const char *)record + sizeof *record / 2);
            KAPASITE_PREFETCH((const char *)(record + 1) - 1);
        }
        KAPASITE_READ_AGAIN(); /* or gcc drops a function that only prefetches */
    }
}

void kb_history_forget_dead(kb_history *history, int64_t now, bool keeps_presumed) {
    for (size_t i = 0; i < history->records.count; i++) {
        kb_key_record *record = &history->records.items[i];
        const bool is_traced = record->is_presumed ? keeps_presumed : record->deadline > now;
        if (!is_traced && record->cached_until <= now && now - record->read_at > LONGEST_FILL) {
            record->weight = 0;
        }
    }
    reindex(history, history->slot_count);
}

static double sampled_weight(const kb_history *history) {
    return 1 / kb_share_under(history->threshold);
}

void kb_history_thin(kb_history *history, uint64_t threshold, uint64_t recent_events) {
    KAPASITE_ASSERT(threshold <= history->threshold);
    history->threshold = threshold;
    for (size_t i = 0; i < history->records.count; i++) {
        kb_key_record *record = &history->records.items[i];
        if (history->events - record->used_at > recent_events) {
            record->weight = record->hash <= threshold ? sampled_weight(history) : 0;
        }
    }
    reindex(history, history->slot_count);
}

/* Whether a change passes its conditions, where the key has `deadline` and would get `wanted`. */
static bool takes_effect(const kb_trace_event *change, int64_t deadline, int64_t wanted) {
    const bool is_live = deadline > change->time;
    const uint32_t conditions = change->conditions;
    if (change->kind == KB_OP_DELETE) {
        return true;
    }
    if (change->kind == KB_OP_SET_TTL) {
        const uint32_t holding = (deadline == KB_TTL_FOREVER ? KB_IF_NO_TTL : KB_IF_HAS_TTL) |
                                 (wanted > deadline ? KB_IF_LATER : 0U) |
                                 (wanted < deadline ? KB_IF_EARLIER : 0U);
        return is_live && (conditions & ~holding) == 0;
    }
    if (is_live) {
        return !(conditions & KB_PUT_IF_ABSENT) && change->kind != KB_OP_INCREMENT;
    }
    return !(conditions & KB_PUT_IF_PRESENT);
}

static bool keeps_deadline(const kb_trace_event *change, int64_t deadline) {
    return change->kind != KB_OP_SET_TTL && change->kind != KB_OP_DELETE &&
           (change->conditions & KB_PUT_KEEP_TTL) && deadline > change->time;
}

static int64_t wanted_deadline(const kb_trace_event *change, kb_ttl_rule rule) {
    if (change->kind == KB_OP_DELETE || change->ttl <= 0) {
        return 0;
    }
    return kb_trace_deadline(change->time, kb_ruled_ttl(rule, change->ttl));
}

int64_t kb_deadline_after(const kb_trace_event *change, kb_ttl_rule rule, int64_t deadline) {
    KAPASITE_ASSERT(change->kind != KB_OP_READ && !kb_event_flushes(change));
    const int64_t wanted = wanted_deadline(change, rule);
    const bool changes =
        takes_effect(change, deadline, wanted) && !keeps_deadline(change, deadline);
    return changes ? wanted : deadline;
}

bool kb_guard_fill(const kb_evidence *evidence, kb_trace_event *change) {
    if (!change->follows_read ||
        (change->read.presence == KB_KEY_LIVE && !kb_was_evicted(evidence, change->read))) {
        return true;
    }
    if (change->kind == KB_OP_WRITE) {
        change->conditions |= KB_PUT_IF_ABSENT;
    } else if (change->kind == KB_OP_SET_TTL) {
        change->conditions = KB_IF_EARLIER;
    }
    return change->kind != KB_OP_DELETE;
}

/* Changes a key's unfilled reads, or their class, and keeps the tallies in step. */
static void set_unfilled(kb_evidence *evidence, kb_key_record *record, kb_unfilled_class group,
                         uint64_t reads) {
    kb_key_tally *from = &evidence->unfilled[record->unfilled_class];
    kb_key_tally *to = &evidence->unfilled[group];
    const double weight = record->weight;
    from->keys -= record->unfilled_reads != 0 ? weight : 0;
    from->reads -= weight * record->unfilled_reads;
    record->unfilled_class = (uint8_t)group;
    record->unfilled_reads = (uint32_t)kapasite_min(reads, UINT32_MAX);
    to->keys += record->unfilled_reads != 0 ? weight : 0;
    to->reads += weight * record->unfilled_reads;
}

static void end_presumption(kb_evidence *evidence, kb_key_record *record) {
    if (record->is_presumed) {
        record->is_presumed = false;
        set_unfilled(evidence, record, KB_UNFILLED_WRITTEN, record->unfilled_reads);
    }
}

static void note_removal(kb_evidence *evidence, kb_key_record *record) {
    end_presumption(evidence, record);
    record->deadline = 0;
    record->awaits_ttl = false;
}

/* Eight classes to each doubling, from 1 up. */
static uint8_t idle_class_of(uint64_t idle_events) {
    return (uint8_t)(kapasite_bucket_of(16 * kapasite_min(idle_events, UINT32_MAX)) / 16);
}

static void count_popularity(kb_history *history, kb_key_record *record) {
    const uint8_t reads = record->counted_reads;
    const bool is_burst = reads != 0 && reads < FEW_READS &&
                          history->events - record->used_at <= history->events / BURST_SHARE;
    if (reads < KB_MOST_COUNTED_READS && !is_burst) {
        history->evidence.keys_by_reads[reads] -= record->weight;
        history->evidence.keys_by_reads[++record->counted_reads] += record->weight;
    }
}

/* What the trace records of a read overrules what was worked out. */
static kb_presence presence_at(kb_evidence *evidence, kb_key_record *record,
                               const kb_trace_event *read) {
    if (read->flags & KB_OPERATION_MISSED) {
        end_presumption(evidence, record);
        record->deadline = 0;
    } else if ((read->flags & KB_OPERATION_HIT) && record->deadline <= read->time) {
        record->deadline = kb_trace_deadline(read->time, kb_refill_ttl(record));
        record->is_presumed = !record->was_written;
    }
    if (record->deadline <= read->time) {
        end_presumption(evidence, record);
        return KB_KEY_GONE;
    }
    return record->is_presumed ? KB_KEY_PRESUMED : KB_KEY_LIVE;
}

static void tally_read(kb_evidence *evidence, kb_key_record *record, const kb_trace_event *read,
                       bool repeats_last) {
    const double weight = record->weight;
    if (read->read.presence == KB_KEY_LIVE) {
        record->has_plain_read |= repeats_last;
        evidence->live_hits += weight * read->repeats;
        evidence->live_reads[read->read.idle_class].all += record->has_plain_read ? weight : 0;
    } else if (read->read.presence == KB_KEY_GONE) {
        evidence->sure_misses.all += repeats_last ? 0 : weight;
    } else {
        kb_unfilled_class group = record->unfilled_class;
        if (group == KB_UNFILLED_EARLY && read->time > kb_longest_ttl(evidence)) {
            group = KB_UNFILLED_LATE;
        }
        set_unfilled(evidence, record, group, (uint64_t)record->unfilled_reads + read->repeats);
        evidence->first_reads.all += read->is_first_read ? weight : 0;
    }
}

static void add_read(kb_history *history, kb_key_record *record, kb_trace_event *read) {
    kb_evidence *evidence = &history->evidence;
    const int64_t gap = read->time - record->read_at;
    read->is_first_read = record->counted_reads == 0;
    const kb_read_context context = {(uint8_t)presence_at(evidence, record, read),
                                     idle_class_of(history->events - record->used_at)};
    read->read = context;
    if (read->is_first_read && read->read.presence == KB_KEY_LIVE && gap <= LONGEST_FILL) {
        evidence->writes_before_first_read += record->weight;
    }
    const bool repeats_last = record->awaits_fill && !record->was_cleared &&
                              record->last_read.presence == read->read.presence;
    tally_read(evidence, record, read, repeats_last);
    count_popularity(history, record);

    record->missing_for =
        repeats_last ? (uint16_t)kapasite_min(record->missing_for + (uint64_t)gap, UINT16_MAX) : 0;
    record->read_at = read->time;
    record->last_read = context;
    record->awaits_fill = true;
    record->awaits_ttl &= gap <= LONGEST_FILL;
    record->was_cleared = false;
    if (read->tells_size) {
        record->value_charge = read->value_charge;
        record->is_sized = true;
    }
    if (read->ttl > 0 && read->ttl != KB_TTL_FOREVER) {
        record->ttl = read->ttl;
    }
}

static bool is_close_behind_read(const kb_key_record *record, const kb_trace_event *change) {
    return change->time - record->read_at <= LONGEST_FILL;
}

/* Whether a write will follow cannot be known yet, so it goes by what has followed the others. */
static void add_delete(kb_evidence *evidence, kb_key_record *record, kb_trace_event *removal) {
    const bool may_start_fill = record->awaits_fill && is_close_behind_read(record, removal);
    kb_follow_tally *deletes = &evidence->deletes_after_miss;
    if (may_start_fill && !record->was_cleared && record->last_read.presence != KB_KEY_LIVE) {
        deletes->all += record->weight;
    }
    removal->follows_read = may_start_fill && 2 * deletes->followed > deletes->all;
    removal->read = record->last_read;
    record->awaits_fill = record->was_cleared = may_start_fill;
    note_removal(evidence, record);
}

static void tally_write_after_live_read(kb_evidence *evidence, const kb_key_record *record) {
    evidence->rewrites[record->last_read.idle_class] += record->weight;
    if (!record->has_plain_read) {
        return;
    }
    evidence->live_reads[record->last_read.idle_class].followed += record->weight;
    if (++evidence->live_follows > evidence->next_review) {
        evidence->next_review = evidence->live_follows + evidence->live_follows / 16;
        kb_review_eviction(evidence);
    }
}

static void tally_write_after_read(kb_evidence *evidence, kb_key_record *record, int64_t time) {
    if (record->last_read.presence == KB_KEY_LIVE) {
        tally_write_after_live_read(evidence, record);
        return;
    }
    const double weight = record->weight;
    const bool is_prompt = time - record->read_at + record->missing_for <= LONGEST_FILL;
    evidence->deletes_after_miss.followed += record->was_cleared ? weight : 0;
    if (record->last_read.presence == KB_KEY_GONE) {
        evidence->sure_misses.followed += is_prompt ? weight : 0;
        return;
    }
    if (is_prompt) {
        evidence->first_reads.followed += weight;
    } else {
        evidence->old_keys_filled += weight;
    }
    /* The read missed after all. A cache with no limit would have hit if eviction was the cause. */
    if (kb_was_evicted(evidence, record->last_read)) {
        evidence->evicted_old_reads += weight;
    } else {
        KAPASITE_ASSERT(record->unfilled_reads != 0);
        set_unfilled(evidence, record, KB_UNFILLED_WRITTEN, record->unfilled_reads - 1);
    }
}

static void tally_ttl(kb_evidence *evidence, int64_t ttl, double weight) {
    if (ttl == KB_TTL_FOREVER) {
        evidence->endless_writes += weight;
        return;
    }
    evidence->timed_writes += weight;
    evidence->ttl_sum += weight * (double)ttl;
    evidence->longest_ttl = ttl > evidence->longest_ttl ? ttl : evidence->longest_ttl;
}

static void add_write(kb_evidence *evidence, kb_key_record *record, kb_trace_event *write,
                      int64_t old_deadline) {
    const bool needs_entry = write->conditions & KB_PUT_IF_PRESENT;
    const bool keeps_ttl = keeps_deadline(write, old_deadline);
    write->follows_read =
        record->awaits_fill && !needs_entry && is_close_behind_read(record, write);
    write->read = record->last_read;
    if (write->follows_read) {
        tally_write_after_read(evidence, record, write->time);
    }
    if (write->follows_read && !(keeps_ttl && record->awaits_ttl)) {
        record->awaits_ttl = write->kind == KB_OP_WRITE && write->ttl == KB_TTL_FOREVER;
        record->untimed_fill = record->last_read;
    } else if (!keeps_ttl) {
        record->awaits_ttl = false;
    }
    if (!needs_entry) {
        end_presumption(evidence, record);
    }
    if (!keeps_ttl) {
        record->deadline = kb_trace_deadline(write->time, write->ttl);
        tally_ttl(evidence, write->ttl, record->weight);
    }
    if (!keeps_ttl && !((write->conditions & KB_PUT_KEEP_TTL) && write->ttl == KB_TTL_FOREVER)) {
        record->ttl = write->ttl;
    }
    const bool adds = write->kind == KB_OP_APPEND && keeps_ttl;
    record->value_charge = write->value_charge + (adds ? record->value_charge : 0);
    record->is_sized |= !adds;
    record->was_written = true;
    record->awaits_fill = record->was_cleared = false;
    evidence->writes += record->weight;
    evidence->written_bytes += record->weight * (double)record->value_charge;
}

static void add_new_ttl(kb_evidence *evidence, kb_key_record *record, kb_trace_event *change) {
    change->follows_read = record->awaits_ttl && is_close_behind_read(record, change);
    change->read = record->untimed_fill;
    if (record->deadline == KB_TTL_FOREVER && !record->is_presumed) {
        evidence->endless_writes -= record->weight;
    }
    tally_ttl(evidence, change->ttl, record->weight);
    record->awaits_ttl = false;
    record->ttl = change->ttl;
    record->deadline = kb_trace_deadline(change->time, change->ttl);
}

static void add_change(kb_evidence *evidence, kb_key_record *record, kb_trace_event *change) {
    /* A write that could make the key does so, as it would in a cache that started empty. */
    const bool may_create =
        change->kind != KB_OP_SET_TTL && !(change->conditions & KB_PUT_IF_PRESENT);
    const int64_t deadline = record->is_presumed && may_create ? 0 : record->deadline;
    const int64_t wanted = wanted_deadline(change, (kb_ttl_rule){0});
    if (!takes_effect(change, deadline, wanted)) {
        return;
    }
    if (change->kind == KB_OP_DELETE) {
        add_delete(evidence, record, change);
    } else if (wanted == 0 && !keeps_deadline(change, deadline)) {
        record->awaits_fill = false;
        note_removal(evidence, record);
    } else if (change->kind == KB_OP_SET_TTL) {
        add_new_ttl(evidence, record, change);
    } else {
        add_write(evidence, record, change, deadline);
    }
}

static kb_key_record *start_record(kb_history *history, const kb_trace_event *event) {
    const kb_key_record blank = {.hash = event->key.hash,
                                 .deadline = KB_TTL_FOREVER,
                                 .read_at = event->time,
                                 .used_at = history->events,
                                 .weight = sampled_weight(history),
                                 .is_presumed = true};
    KAPASITE_ASSERT(history->records.count < UINT32_MAX); /* that would be 320 GiB */
    if ((history->records.count >= history->slot_count / 2 &&
         !reindex(history, 2 * history->slot_count)) ||
        !KAPASITE_APPEND(history->arena, history->records, blank)) {
        return NULL;
    }
    index_record(history, history->records.count - 1);
    return &history->records.items[history->records.count - 1];
}

kb_key_record *kb_history_add(kb_history *history, kb_trace_event *event) {
    history->events++;
    if (kb_event_flushes(event)) {
        history->flushes_of_all += event->kind == KB_OP_FLUSH_ALL;
        history->flushes_of[event->key.database] += event->kind == KB_OP_FLUSH_DATABASE;
        return NULL;
    }
    const size_t slot = slot_of_hash(history, event->key.hash);
    kb_key_record *record = NULL;
    if (history->slots[slot] != 0) {
        record = record_in_slot(history, slot);
    } else if (event->key.hash <= history->threshold) {
        record = start_record(history, event);
    }
    if (record == NULL) {
        return NULL;
    }
    /* A flush reaches each record when its key next comes up. */
    const uint32_t flushes = history->flushes_of_all + history->flushes_of[event->key.database];
    if (record->flushes != flushes) {
        record->flushes = flushes;
        record->cached_until = 0;
        record->awaits_fill = false;
        note_removal(&history->evidence, record);
    }
    if (event->kind == KB_OP_READ) {
        add_read(history, record, event);
    } else {
        add_change(&history->evidence, record, event);
    }
    record->used_at = history->events;
    return record;
}
