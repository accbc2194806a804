/* Finds the entry to give up, by the rules in eviction.h. */
#include "ttl/eviction/eviction.h"

enum {
    /* Past this many entries worth keeping, one goes anyway, so that a put never pauses. */
    MAX_PASSED = 512,
    MAX_PROMOTED = 2048,
    /* How far to look for a dead entry: before evicting a live one, and before refusing. */
    LOOKAHEAD = 8,
    LAST_LOOK = 1024,
    /* How many turns ahead to fetch what a removal will touch. Its record has come by then. */
    BUCKET_LEAD = 3,
    /* How many evictions `main_pace` is the mean of, roughly. */
    PACE_SPAN = 1024,
    /* An entry under this part of the heavy weight is too cheap to fail its probation. */
    LIGHT_PART = 6,
    MOST_GHOSTS_AGED = 1024,
};

kb_slot kb_eviction_find_dead(kb_eviction *eviction, int64_t now, bool is_last_look) {
    kb_table *table = kb_eviction_table(eviction);
    const uint64_t most = is_last_look ? LAST_LOOK : LOOKAHEAD;
    for (uint64_t left = kapasite_min(most, table->entries.used); left > 0; left--) {
        const kb_slot entry = kb_slabs_walk_ring(&table->slabs, &table->slabs.lookahead);
        if (entry.record->deadline <= now) {
            return entry;
        }
    }
    return KB_NO_SLOT;
}

/* The share is one of entries. Where bytes are limited, a scan of large values could take most of
 * them within that, so probation may hold only a little more of those. */
static bool probation_is_full(const kb_eviction *eviction) {
    const kb_table *table = kb_eviction_table(eviction);
    const kb_probation *probation = &eviction->probation;
    if (probation->entries < (table->entries.used < KB_LEAST_FOR_GHOSTS ? 1 : 2)) {
        return false;
    }
    if (probation->entries >= kb_part_of(table->entries.used, eviction->share)) {
        return true;
    }
    const uint64_t charged = table->charged.used;
    const uint64_t more = eviction->scale.resource != KB_ENTRIES ? charged / 16 : charged / 4;
    return (table->memory.bytes.limit != KB_NO_LIMIT || table->charged.limit != KB_NO_LIMIT) &&
           probation->charge > more &&
           probation->charge - more > kb_part_of(charged, eviction->share);
}

static KAPASITE_ALWAYS_INLINE void fetch_ahead(const kb_eviction *eviction) {
    const kb_probation *probation = &eviction->probation;
    if (kb_eviction_table(eviction)->entries.used < KB_COLD_ENTRIES ||
        kb_queue_length(&probation->queue) <= KB_FETCH_LEAD) {
        return;
    }
    const kb_table *table = kb_eviction_table(eviction);
    const kb_queue *queue = &probation->queue;
    kb_probation_prefetch(probation, queue->head);
    const kb_record *soon =
        kb_probation_slot(probation, kb_queue_ahead(queue, queue->head, BUCKET_LEAD)).record;
    if (soon != NULL && !soon->header.vacant && soon->header.standing == KB_UNPROVEN) {
        const uint64_t hash = kb_index_hash_of(&table->index, soon);
        kb_index_prefetch(&table->index, hash);
        kb_ghosts_prefetch(&eviction->ghosts, hash);
    }
}

/* Evicting a spill that is held frees no memory, unless it is so small that it stops counting. */
static bool is_exempt(const kb_eviction *eviction, kb_need need, kb_slot entry) {
    const kb_table *table = kb_eviction_table(eviction);
    if (entry.ref == need.spared) {
        return true;
    }
    return need.lacking == KB_BYTES && kb_is_spilled(entry.record) &&
           kb_record_spill(&table->slabs, entry.record)->block.size > KB_MAX_RECORD_SIZE &&
           kb_is_held(table, entry.record);
}

static uint64_t weight_of(const kb_eviction *eviction, kb_slot entry) {
    return kb_weight_of(&eviction->scale, kb_eviction_table(eviction), entry.record);
}

/* An entry joins the main part wherever its slot lies, which may be just ahead of the hand. While
 * the hand makes most of the evictions it comes round fast, and a newcomer needs a credit to last.
 */
static kb_standing newcomers_credit(const kb_eviction *eviction) {
    return eviction->main_pace > UINT32_MAX / 2 ? KB_SOME_CREDIT : KB_NO_CREDIT;
}

/* Ends one turn on probation. Returns the entry if it is to go. */
static kb_slot try_probation(kb_eviction *eviction, kb_need need) {
    fetch_ahead(eviction);
    const kb_slot failed =
        kb_probation_end_turn(&eviction->probation, need.now, newcomers_credit(eviction));
    if (failed.record == NULL ||
        (weight_of(eviction, failed) < eviction->scale.heavy / LIGHT_PART &&
         failed.record->deadline > need.now)) {
        return KB_NO_SLOT;
    }
    return is_exempt(eviction, need, failed) ? KB_NO_SLOT : failed;
}

/* Behind a long run of proven entries, the oldest young one goes out of turn if it is unread. */
static KAPASITE_COLD kb_slot try_mark(kb_eviction *eviction, kb_need need) {
    kb_probation *probation = &eviction->probation;
    if (probation->queue.mark.turn == probation->queue.tail.turn) {
        return KB_NO_SLOT;
    }
    const kb_slot entry = kb_probation_slot(probation, probation->queue.mark);
    kb_probation_ripen_one(probation);
    const bool goes = entry.record != NULL && !entry.record->header.vacant &&
                      entry.record->header.standing == KB_UNPROVEN;
    return goes && !is_exempt(eviction, need, entry) ? entry : KB_NO_SLOT;
}

static kb_slot search_probation(kb_eviction *eviction, kb_need need) {
    for (int passed = 0; probation_is_full(eviction); passed++) {
        if (passed == MAX_PROMOTED) {
            return try_mark(eviction, need);
        }
        const kb_slot failed = try_probation(eviction, need);
        if (failed.record != NULL) {
            return failed;
        }
    }
    return KB_NO_SLOT;
}

/* If it finds none, `weakest` is the first that it has left with the least credit for its weight,
 * if any. */
static kb_slot search_main(kb_eviction *eviction, kb_need need, kb_slot *weakest) {
    static const uint8_t weakness_by_credit[] = {6, 3, 2};
    kb_slabs *slabs = &kb_eviction_table(eviction)->slabs;
    uint64_t most_weakness = 0;
    for (int left = MAX_PASSED; left > 0; left--) {
        const kb_slot entry = kb_slabs_walk_ring(slabs, &slabs->hand);
        kb_record *record = entry.record;
        const bool is_queued = kb_record_is_queued(record);
        const uint64_t weight = is_queued ? 0 : weight_of(eviction, entry);
        const bool is_due = kb_scale_pass(&eviction->scale, weight, entry.ref) && !is_queued;
        if ((is_due && record->header.standing == KB_NO_CREDIT) || record->deadline <= need.now) {
            if (!is_exempt(eviction, need, entry)) {
                return entry;
            }
        } else if (!is_queued && entry.ref != need.spared) {
            if (is_due) {
                kb_record_set_standing(record, record->header.standing - 1u);
            }
            const uint64_t weakness =
                kapasite_min(weight, UINT64_MAX / 8) * weakness_by_credit[record->header.standing] +
                1;
            if (weakness > most_weakness && !is_exempt(eviction, need, entry)) {
                most_weakness = weakness;
                *weakest = entry;
            }
        }
    }
    return KB_NO_SLOT;
}

/* Any entry that is no longer young and fails its probation will do, whatever the share. */
static KAPASITE_COLD kb_slot search_ripe(kb_eviction *eviction, kb_need need) {
    const kb_queue *queue = &eviction->probation.queue;
    kb_slot failed = KB_NO_SLOT;
    for (int left = MAX_PASSED;
         left > 0 && failed.record == NULL && queue->head.turn < queue->mark.turn; left--) {
        failed = try_probation(eviction, need);
    }
    return failed;
}

static kb_slot find_victim(kb_eviction *eviction, kb_need need, kb_part *part) {
    kb_slot weakest = KB_NO_SLOT;
    kb_slot entry = search_probation(eviction, need);
    *part = KB_PROBATION;
    if (entry.record != NULL) {
        return entry;
    }
    entry = search_main(eviction, need, &weakest);
    if (entry.record == NULL && (entry = search_ripe(eviction, need)).record != NULL) {
        return entry;
    }
    *part = KB_MAIN;
    entry = entry.record != NULL ? entry : weakest;
    kb_table *table = kb_eviction_table(eviction);
    for (uint64_t left = table->entries.used; entry.record == NULL && left > 0; left--) {
        entry = kb_slabs_walk_ring(&table->slabs, &table->slabs.hand);
        if (is_exempt(eviction, need, entry)) {
            entry = KB_NO_SLOT;
        }
    }
    return entry;
}

/* A heavy victim ages the others as much as several would, so that they span a store's worth of
 * weight. */
static void leave_ghost(kb_eviction *eviction, uint64_t hash, kb_part part, uint64_t weight) {
    kb_ghosts *ghosts = &eviction->ghosts;
    const uint64_t mean = eviction->scale.mean;
    kb_ghosts_add(ghosts, hash, part, kb_eviction_table(eviction)->entries.used);
    if (mean != 0 && weight / 2 >= mean && ghosts->buckets != 0) {
        for (uint64_t more = kapasite_min(weight / mean - 1, MOST_GHOSTS_AGED); more > 0; more--) {
            kb_ghosts_age(ghosts, part);
        }
    }
}

KAPASITE_INLINE_CALLEES kb_slot kb_eviction_choose(kb_eviction *eviction, kb_need need,
                                                   uint64_t *hash) {
    kb_table *table = kb_eviction_table(eviction);
    kb_scale_set(&eviction->scale, table, eviction->weighs_size ? need.lacking : KB_ENTRIES);
    kb_part part = KB_PROBATION;
    const kb_slot entry = find_victim(eviction, need, &part);
    if (entry.record == NULL) {
        return entry;
    }
    const uint64_t weight = weight_of(eviction, entry);
    kb_scale_note_victim(&eviction->scale, weight);
    *hash = kb_index_hash_of(&table->index, entry.record);
    eviction->full_at = table->entries.used;
    eviction->main_pace +=
        (part == KB_MAIN ? UINT32_MAX / PACE_SPAN : 0) - eviction->main_pace / PACE_SPAN;
    if (entry.record->deadline > need.now) {
        leave_ghost(eviction, *hash, part, weight);
    }
    return entry;
}
