#include "replay/history.h"

#include "core/arithmetic.h"
#include "core/assert.h"
#include "core/histogram.h"

enum {
    /* A key's first few reads tell of its popularity only if they are not one burst: each must come
     * a 32nd of the trace after the last. */
    FEW_READS = 4,
    BURST_SHARE = 32,
    POPULAR_READS = 8,
    EARLIEST_EXPIRY = 2000, /* before a deadline, for a server that counts whole seconds */
    LONGEST_STAY = 3600000, /* longer TTLs outlast a trace alike */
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
        if (!is_traced && record->cached_until <= now &&
            now - record->read_at > KB_LONGEST_QUICK_FILL) {
            record->weight = 0;
        }
    }
    reindex(history, history->slot_count);
}

static float sampled_weight(const kb_history *history) {
    return (float)(1 / kb_share_under(history->threshold));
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

/* An event's key, and the tallies that it adds to. */
typedef struct traced_key {
    kb_history *history;
    kb_key_record *record;
    kb_family *family;
    double weight;
} traced_key;

/* Changes a key's unfilled reads, or their class, and keeps the tallies in step. */
static void set_unfilled(traced_key key, kb_unfilled_class group, uint64_t reads) {
    kb_key_record *record = key.record;
    kb_key_tally *from = &key.family->unfilled[record->unfilled_class];
    kb_key_tally *to = &key.family->unfilled[group];
    from->keys -= record->unfilled_reads != 0 ? key.weight : 0;
    from->reads -= key.weight * record->unfilled_reads;
    from->modelled_hits -= record->modelled_hits;
    record->unfilled_class = (uint8_t)group;
    record->unfilled_reads = (uint32_t)kapasite_min(reads, UINT32_MAX);
    to->keys += record->unfilled_reads != 0 ? key.weight : 0;
    to->reads += key.weight * record->unfilled_reads;
    to->modelled_hits += record->modelled_hits;
}

void kb_history_count_hits(kb_history *history, kb_key_record *record, int64_t hits) {
    kb_family *family = &history->evidence.families[record->family];
    family->unfilled[record->unfilled_class].modelled_hits += (double)hits;
    record->modelled_hits = (uint32_t)(record->modelled_hits + hits);
}

static void end_presumption(traced_key key) {
    kb_key_record *record = key.record;
    if (record->is_presumed && record->unfilled_class == KB_UNFILLED_MISSED) {
        record->was_filled_first = true;
        set_unfilled(key, KB_UNFILLED_WRITTEN, 0);
    } else if (record->is_presumed && record->unfilled_class < KB_UNFILLED_WRITTEN) {
        set_unfilled(key, KB_UNFILLED_WRITTEN, record->unfilled_reads);
    }
    record->is_presumed = false;
}

static void note_removal(traced_key key) {
    end_presumption(key);
    key.record->deadline = 0;
    key.record->awaits_ttl = false;
}

/* Eight classes to each doubling, from 1 up. */
static uint8_t class_of(uint64_t number) {
    return (uint8_t)(kapasite_bucket_of(16 * kapasite_min(number, UINT32_MAX)) / 16);
}

static uint64_t bit_of_ttl(int64_t ttl) {
    return UINT64_C(1) << class_of((uint64_t)ttl) / 4;
}

/* `sign` is 1 to add the record's size to the tallies, and -1 to take it out. */
static void tally_size(traced_key key, double sign) {
    const double weight = sign * key.weight * (double)(1U << key.record->size_weight_bits);
    const double bytes = weight * (double)(int64_t)key.record->value_charge;
    key.family->sizes.weight += weight;
    key.family->sizes.weighted_bytes += bytes;
    key.history->evidence.sizes.weight += weight;
    key.history->evidence.sizes.weighted_bytes += bytes;
}

static void set_size(traced_key key, uint64_t value_charge) {
    kb_key_record *record = key.record;
    if (record->is_sized && record->value_charge == value_charge) {
        return;
    }
    if (record->is_sized) {
        tally_size(key, -1);
    }
    const uint64_t stay = kapasite_min((uint64_t)kb_ttl_or_endless(record->ttl), LONGEST_STAY);
    record->size_weight_bits = (uint8_t)kapasite_highest_bit(stay / 1000 + 1);
    record->value_charge = value_charge;
    record->is_sized = true;
    tally_size(key, 1);
}

static void count_popularity(traced_key key) {
    kb_key_record *record = key.record;
    const uint64_t events = key.history->events;
    const uint8_t reads = record->counted_reads;
    if (reads == KB_MOST_COUNTED_READS ||
        (reads != 0 && reads < FEW_READS && events - record->used_at <= events / BURST_SHARE)) {
        return;
    }
    key.family->keys_by_reads[reads] -= key.weight;
    key.family->keys_by_reads[++record->counted_reads] += key.weight;
    kb_follow_tally *popular = &key.family->popular_keys;
    if (record->counted_reads == POPULAR_READS && !record->is_new &&
        popular->all < KB_POPULAR_KEYS) {
        popular->all++;
        popular->followed += record->was_filled_first;
    }
}

/* What the trace records of a read overrules what was worked out. But where a fill may follow, a
 * presumed key stays so until then, as another cache might have held it. */
static kb_presence presence_at(traced_key key, const kb_trace_event *read) {
    kb_key_record *record = key.record;
    record->is_known_missing = read->flags & KB_OPERATION_MISSED;
    if (record->is_known_missing && (!record->is_presumed || kb_shows_no_fills(key.family))) {
        if (!record->is_presumed && record->deadline > read->time + EARLIEST_EXPIRY) {
            key.history->evidence.recorded_evictions += key.weight;
        }
        record->deadline = 0;
    } else if ((read->flags & KB_OPERATION_HIT) && record->deadline <= read->time) {
        const bool is_just_due =
            record->deadline != 0 && read->time - record->deadline < EARLIEST_EXPIRY;
        record->deadline =
            kb_trace_deadline(read->time, is_just_due ? 1 : kb_ttl_or_endless(record->ttl));
        record->is_presumed = !record->was_written;
    }
    if (record->deadline <= read->time) {
        end_presumption(key);
        return KB_KEY_GONE;
    }
    return record->is_presumed ? KB_KEY_PRESUMED : KB_KEY_LIVE;
}

static void tally_presumed_read(traced_key key, const kb_trace_event *read) {
    const kb_ttl_tally *ttls = &key.family->ttls;
    if (ttls->timed + ttls->endless == 0) {
        ttls = &key.history->evidence.ttls;
    }
    kb_unfilled_class group = key.record->unfilled_class;
    if (key.record->is_known_missing && key.record->unfilled_reads == 0) {
        group = KB_UNFILLED_MISSED;
    } else if (group == KB_UNFILLED_MISSED && (read->flags & KB_OPERATION_HIT)) {
        group = KB_UNFILLED_EARLY;
        set_unfilled(key, group, 0);
    } else if (group == KB_UNFILLED_EARLY && !key.record->is_known_missing &&
               read->time > kb_longest_ttl(ttls) && key.record->deadline == KB_TTL_FOREVER &&
               !(read->flags & KB_OPERATION_HIT)) {
        group = KB_UNFILLED_LATE;
    }
    set_unfilled(key, group, (uint64_t)key.record->unfilled_reads + read->repeats);
    key.family->first_reads.all += read->is_first_read ? key.weight : 0;
}

static void tally_read(traced_key key, const kb_trace_event *read, bool repeats_last) {
    kb_family *family = key.family;
    const double reads = key.weight * read->repeats;
    const bool is_settled = read->time > kb_longest_ttl(&family->ttls);
    bool is_miss = false;
    if (read->read.presence == KB_KEY_LIVE) {
        key.record->has_plain_read |= repeats_last;
        family->live_reads.all += reads;
        key.history->evidence.live_reads[read->read.idle_class].all +=
            key.record->has_plain_read ? key.weight : 0;
    } else if (read->read.presence == KB_KEY_GONE) {
        family->sure_misses.all += repeats_last ? 0 : key.weight;
        is_miss = true;
    } else {
        tally_presumed_read(key, read);
        family->sure_misses.all += key.record->is_known_missing && !repeats_last ? key.weight : 0;
        is_miss =
            key.record->is_known_missing || (is_settled && key.record->deadline == KB_TTL_FOREVER &&
                                             !(read->flags & KB_OPERATION_HIT));
        family->traced.old_hits += is_miss ? 0 : reads;
    }
    kb_tally_reads(&family->traced, reads, is_miss ? reads : 0, is_settled);
}

static void add_read(traced_key key, kb_trace_event *read) {
    kb_key_record *record = key.record;
    const int64_t gap = read->time - record->read_at;
    const bool was_missing = record->is_known_missing;
    read->is_first_read = record->counted_reads == 0;
    const kb_read_context context = {(uint8_t)presence_at(key, read),
                                     class_of(key.history->events - record->used_at)};
    read->read = context;
    if (read->is_first_read && record->is_new) {
        key.family->new_keys_read += key.weight;
        key.family->new_keys_read_soon += gap <= KB_LONGEST_QUICK_FILL ? key.weight : 0;
    }
    const bool repeats_last = record->awaits_fill && !record->was_cleared &&
                              record->last_read.presence == context.presence &&
                              was_missing == record->is_known_missing;
    tally_read(key, read, repeats_last);
    count_popularity(key);

    record->missing_for =
        repeats_last ? (uint16_t)kapasite_min(record->missing_for + (uint64_t)gap, UINT16_MAX) : 0;
    record->read_at = read->time;
    record->last_read = context;
    record->awaits_fill = true;
    record->awaits_ttl &= gap <= KB_LONGEST_QUICK_FILL;
    record->was_cleared = false;

    if (read->is_sized) {
        set_size(key, read->value_charge);
    } else if (record->is_sized) {
        read->value_charge = record->value_charge;
        read->is_sized = true;
    }
    if (read->ttl > 0 && read->ttl != KB_TTL_FOREVER) {
        record->ttl = read->ttl;
    }
    read->ttl = record->ttl;
    /* Where names do not tell sessions from cached rows, their TTLs may. */
    const uint64_t filled_ttls = key.family->ttls_after_reads;
    read->is_never_filled =
        record->is_new && filled_ttls != 0 && !(filled_ttls & bit_of_ttl(record->ttl));
}

static bool is_close_behind(traced_key key, int64_t delay, kb_read_context read) {
    return delay <= KB_LONGEST_QUICK_FILL ||
           (read.presence != KB_KEY_LIVE && delay <= kb_longest_fill(key.family));
}

/* Whether a write will follow cannot be known yet, so it goes by what has followed the others. */
static void add_delete(traced_key key, kb_trace_event *removal) {
    kb_key_record *record = key.record;
    const bool may_start_fill =
        record->awaits_fill &&
        is_close_behind(key, removal->time - record->read_at, record->last_read);
    kb_follow_tally *deletes = &key.family->deletes_after_miss;
    if (may_start_fill && !record->was_cleared && record->last_read.presence != KB_KEY_LIVE) {
        deletes->all += key.weight;
    }
    removal->follows_read = may_start_fill && 2 * deletes->followed > deletes->all;
    removal->read = record->last_read;
    record->awaits_fill = record->was_cleared = may_start_fill;
    key.family->deletes += key.weight;
    note_removal(key);
}

static void tally_write_after_live_read(traced_key key) {
    kb_evidence *evidence = &key.history->evidence;
    const kb_read_context read = key.record->last_read;
    evidence->rewrites[read.idle_class] += key.weight;
    key.family->live_reads.followed += kb_was_evicted(evidence, read) ? 0 : key.weight;
    if (!key.record->has_plain_read) {
        return;
    }
    evidence->live_reads[read.idle_class].followed += key.weight;
    if (++evidence->live_follows > evidence->next_review) {
        evidence->next_review = evidence->live_follows + evidence->live_follows / 16;
        kb_review_eviction(evidence);
    }
}

static void tally_fill(traced_key key, kb_follow_tally *misses, int64_t wait) {
    /* After several reads, a long wait may only be that of a key which was there at first. */
    const bool is_slow =
        key.record->missing_for == 0 || kb_longest_fill(key.family) == KB_LONGEST_SLOW_FILL;
    if (wait <= KB_LONGEST_QUICK_FILL) {
        misses->followed += key.weight;
    } else if (wait <= KB_LONGEST_SLOW_FILL && is_slow) {
        misses->followed_slowly += key.weight;
    }
}

/* `delay` is from the latest of a run of reads that may all have missed. */
static void tally_write_after_miss(traced_key key, int64_t delay, bool is_fill) {
    kb_key_record *record = key.record;
    kb_family *family = key.family;
    const bool was_presumed = record->last_read.presence == KB_KEY_PRESUMED;
    if (was_presumed && kb_writes_back(family)) {
        return;
    }
    const int64_t wait = delay + record->missing_for;
    if (was_presumed) {
        tally_fill(key, &family->first_reads, wait);
    }
    if (!was_presumed || record->is_known_missing) {
        tally_fill(key, &family->sure_misses, wait);
    }
    family->deletes_after_miss.followed += is_fill && record->was_cleared ? key.weight : 0;
    if (!was_presumed || record->unfilled_class == KB_UNFILLED_MISSED) {
        return;
    }
    const kb_unfilled_class group =
        wait <= KB_LONGEST_SLOW_FILL ? KB_UNFILLED_SLOWLY_WRITTEN : KB_UNFILLED_WRITTEN;
    if (!is_fill) {
        set_unfilled(key, group, record->unfilled_reads);
        return;
    }
    KAPASITE_ASSERT(record->unfilled_reads != 0);
    if (is_close_behind(key, wait, record->last_read) && !record->is_known_missing &&
        !kb_was_evicted(&key.history->evidence, record->last_read)) {
        record->was_filled_first = true;
        set_unfilled(key, KB_UNFILLED_WRITTEN, 0);
        return;
    }
    /* Only the last read missed. A cache with no limit would have hit if eviction was the cause. */
    family->old_keys_filled += key.weight;
    if (kb_was_evicted(&key.history->evidence, record->last_read)) {
        family->evicted_old_reads += key.weight;
    } else {
        set_unfilled(key, group, record->unfilled_reads - 1);
    }
}

static void tally_ttl(kb_ttl_tally *ttls, int64_t ttl, double weight) {
    if (ttl == KB_TTL_FOREVER) {
        ttls->endless += weight;
        return;
    }
    ttls->timed += weight;
    ttls->sum += weight * (double)ttl;
    ttls->longest = ttl > ttls->longest ? ttl : ttls->longest;
}

static void set_deadline(traced_key key, const kb_trace_event *change, int64_t old_deadline) {
    key.record->deadline = kb_trace_deadline(change->time, change->ttl);
    tally_ttl(&key.family->ttls, change->ttl, key.weight);
    tally_ttl(&key.history->evidence.ttls, change->ttl, key.weight);
    const bool is_fill =
        change->follows_read && (change->read.presence != KB_KEY_LIVE ||
                                 kb_was_evicted(&key.history->evidence, change->read));
    if (is_fill || !key.record->is_new) {
        key.family->ttls_after_reads |= bit_of_ttl(change->ttl);
    }
    key.family->renewals += old_deadline > change->time && !is_fill ? key.weight : 0;
}

static void add_write(traced_key key, kb_trace_event *write, int64_t old_deadline) {
    kb_key_record *record = key.record;
    const bool needs_entry = write->conditions & KB_PUT_IF_PRESENT;
    const bool keeps_ttl = keeps_deadline(write, old_deadline);
    const int64_t delay = write->time - record->read_at;
    write->read = record->last_read;
    if (record->awaits_fill && !needs_entry) {
        write->follows_read = is_close_behind(key, delay, write->read);
        if (write->read.presence != KB_KEY_LIVE) {
            tally_write_after_miss(key, delay, write->follows_read);
        } else if (write->follows_read) {
            tally_write_after_live_read(key);
        }
    }
    if (write->follows_read && !(keeps_ttl && record->awaits_ttl)) {
        record->awaits_ttl = write->kind == KB_OP_WRITE && write->ttl == KB_TTL_FOREVER;
        record->untimed_fill = record->last_read;
    } else if (!keeps_ttl) {
        record->awaits_ttl = false;
    }
    if (!needs_entry) {
        end_presumption(key);
    }
    if (!needs_entry && !record->was_written && record->counted_reads == 0) {
        record->is_new = true;
        key.family->new_keys += key.weight;
    }
    if (!keeps_ttl) {
        set_deadline(key, write, old_deadline);
    }
    if (!keeps_ttl && !((write->conditions & KB_PUT_KEEP_TTL) && write->ttl == KB_TTL_FOREVER)) {
        record->ttl = write->ttl;
    }
    if (write->kind != KB_OP_APPEND || !keeps_ttl) {
        set_size(key, write->value_charge);
    } else if (record->is_sized) {
        set_size(key, kapasite_min(record->value_charge + write->value_charge, INT64_MAX));
    }
    record->was_written = true;
    record->awaits_fill = record->was_cleared = false;
}

static void add_new_ttl(traced_key key, kb_trace_event *change) {
    kb_key_record *record = key.record;
    change->read = record->untimed_fill;
    change->follows_read =
        record->awaits_ttl && is_close_behind(key, change->time - record->read_at, change->read);
    if (record->deadline == KB_TTL_FOREVER && !record->is_presumed) {
        key.family->ttls.endless -= key.weight;
        key.history->evidence.ttls.endless -= key.weight;
    }
    set_deadline(key, change, record->deadline);
    record->awaits_ttl = false;
    record->ttl = change->ttl;
}

static void add_change(traced_key key, kb_trace_event *change) {
    /* A write that could make the key does so, as it would in a cache that started empty. */
    const bool may_create =
        change->kind != KB_OP_SET_TTL && !(change->conditions & KB_PUT_IF_PRESENT);
    const int64_t deadline = key.record->is_presumed && may_create ? 0 : key.record->deadline;
    const int64_t wanted = wanted_deadline(change, (kb_ttl_rule){0});
    if (!takes_effect(change, deadline, wanted)) {
        return;
    }
    if (change->kind == KB_OP_DELETE) {
        add_delete(key, change);
    } else if (wanted == 0 && !keeps_deadline(change, deadline)) {
        key.record->awaits_fill = false;
        note_removal(key);
    } else if (change->kind == KB_OP_SET_TTL) {
        add_new_ttl(key, change);
    } else {
        add_write(key, change, deadline);
    }
}

static kb_key_record *start_record(kb_history *history, const kb_trace_event *event,
                                   const kb_key_name *name) {
    const kb_key_record blank = {.hash = event->key.hash,
                                 .deadline = KB_TTL_FOREVER,
                                 .read_at = event->time,
                                 .used_at = history->events,
                                 .weight = sampled_weight(history),
                                 .family = kb_family_of(&history->evidence, name),
                                 .is_presumed = true};
    KAPASITE_ASSERT(history->records.count < UINT32_MAX); /* that would be 320 GiB */
    if ((history->records.count >= history->slot_count / 2 &&
         !reindex(history, 2 * history->slot_count)) ||
        !KAPASITE_APPEND(history->arena, history->records, blank)) {
        return NULL;
    }
    index_record(history, history->records.count - 1);
    kb_family *family = &history->evidence.families[blank.family];
    family->keys += (double)blank.weight;
    family->key_bytes += (double)blank.weight * (double)event->key_charge;
    return &history->records.items[history->records.count - 1];
}

kb_key_record *kb_history_add(kb_history *history, kb_trace_event *event, const kb_key_name *name) {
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
        record = start_record(history, event, name);
    }
    if (record == NULL) {
        return NULL;
    }
    const traced_key key = {history, record, &history->evidence.families[record->family],
                            (double)record->weight};
    event->family = record->family;
    /* A flush reaches each record when its key next comes up. */
    const uint32_t flushes = history->flushes_of_all + history->flushes_of[event->key.database];
    if (record->flushes != flushes) {
        record->flushes = flushes;
        record->cached_until = 0;
        record->awaits_fill = false;
        note_removal(key);
    }
    if (event->kind == KB_OP_READ) {
        add_read(key, event);
    } else {
        add_change(key, event);
    }
    record->used_at = history->events;
    return record;
}
