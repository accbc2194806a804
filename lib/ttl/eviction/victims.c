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
};

kb_slot kb_eviction_find_dead(kb_eviction *eviction, int64_t now, bool is_last_look) {
    const uint64_t most = is_last_look ? LAST_LOOK : LOOKAHEAD;
    for (uint64_t left = kapasite_min(most, kb_eviction_table(eviction)->entries.used); left > 0;
         left--) {
        const kb_slot entry = kb_slabs_walk_ring(&kb_eviction_table(eviction)->slabs,
                                                 &kb_eviction_table(eviction)->slabs.lookahead);
        if (entry.record->deadline <= now) {
            return entry;
        }
    }
    return KB_NO_SLOT;
}

/* The share is one of entries. Where bytes are limited, a scan of large values could take most of
 * them within that, so probation may hold only a quarter of the store more of those. */
static bool probation_is_full(const kb_eviction *eviction) {
    const kb_probation *probation = &eviction->probation;
    if (probation->entries <
        (kb_eviction_table(eviction)->entries.used < KB_LEAST_FOR_GHOSTS ? 1 : 2)) {
        return false;
    }
    if (probation->entries >=
        kb_part_of(kb_eviction_table(eviction)->entries.used, eviction->share)) {
        return true;
    }
    const uint64_t charged = kb_eviction_table(eviction)->charged.used;
    return (kb_eviction_table(eviction)->memory.bytes.limit != KB_NO_LIMIT ||
            kb_eviction_table(eviction)->charged.limit != KB_NO_LIMIT) &&
           probation->charge > charged / 4 &&
           probation->charge - charged / 4 > kb_part_of(charged, eviction->share);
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

static bool is_exempt(const kb_probation *probation, kb_exemption exempt, kb_slot entry) {
    const kb_table *table = kb_probation_table(probation);
    if (entry.ref == exempt.spared) {
        return true;
    }
    /* A small spill that is pinned stops counting when it leaves. */
    return exempt.skips_held && kb_is_spilled(entry.record) &&
           kb_record_spill(&table->slabs, entry.record)->block.size > KB_MAX_RECORD_SIZE &&
           kb_is_held(table, entry.record);
}

/* An entry joins the main part wherever its slot lies, which may be just ahead of the hand. While
 * the hand makes most of the evictions it comes round fast, and a newcomer needs a credit to last.
 */
static kb_standing newcomers_credit(const kb_eviction *eviction) {
    return eviction->main_pace > UINT32_MAX / 2 ? KB_SOME_CREDIT : KB_NO_CREDIT;
}

/* Ends one turn on probation. Returns the entry if it is to go. */
static kb_slot try_probation(kb_eviction *eviction, kb_exemption exempt, int64_t now) {
    fetch_ahead(eviction);
    const kb_slot failed =
        kb_probation_end_turn(&eviction->probation, now, newcomers_credit(eviction));
    return failed.record != NULL && !is_exempt(&eviction->probation, exempt, failed) ? failed
                                                                                     : KB_NO_SLOT;
}

/* Behind a long run of proven entries, the oldest young one goes out of turn if it is unread. */
static KAPASITE_COLD kb_slot try_mark(kb_probation *probation, kb_exemption exempt) {
    if (probation->queue.mark.turn == probation->queue.tail.turn) {
        return KB_NO_SLOT;
    }
    const kb_slot entry = kb_probation_slot(probation, probation->queue.mark);
    kb_probation_ripen_one(probation);
    const bool goes = entry.record != NULL && !entry.record->header.vacant &&
                      entry.record->header.standing == KB_UNPROVEN;
    return goes && !is_exempt(probation, exempt, entry) ? entry : KB_NO_SLOT;
}

static kb_slot search_probation(kb_eviction *eviction, kb_exemption exempt, int64_t now) {
    for (int passed = 0; probation_is_full(eviction); passed++) {
        if (passed == MAX_PROMOTED) {
            return try_mark(&eviction->probation, exempt);
        }
        const kb_slot failed = try_probation(eviction, exempt, now);
        if (failed.record != NULL) {
            return failed;
        }
    }
    return KB_NO_SLOT;
}

/* If it finds none, `weakest` is the first that it has left with the least credit, if any. */
static kb_slot search_main(kb_eviction *eviction, kb_exemption exempt, int64_t now,
                           kb_slot *weakest) {
    for (int left = MAX_PASSED; left > 0; left--) {
        const kb_slot entry = kb_slabs_walk_ring(&kb_eviction_table(eviction)->slabs,
                                                 &kb_eviction_table(eviction)->slabs.hand);
        kb_record *record = entry.record;
        if (is_exempt(&eviction->probation, exempt, entry)) {
            continue;
        }
        if (record->header.standing == KB_NO_CREDIT || record->deadline <= now) {
            return entry;
        }
        if (!kb_record_is_queued(record)) {
            kb_record_set_standing(record, record->header.standing - 1u);
            if (weakest->record == NULL ||
                record->header.standing < weakest->record->header.standing) {
                *weakest = entry;
            }
        }
    }
    return KB_NO_SLOT;
}

/* Any entry that is no longer young and fails its probation will do, whatever the share. */
static KAPASITE_COLD kb_slot search_ripe(kb_eviction *eviction, kb_exemption exempt, int64_t now) {
    const kb_queue *queue = &eviction->probation.queue;
    kb_slot failed = KB_NO_SLOT;
    for (int left = MAX_PASSED;
         left > 0 && failed.record == NULL && queue->head.turn < queue->mark.turn; left--) {
        failed = try_probation(eviction, exempt, now);
    }
    return failed;
}

static kb_slot find_victim(kb_eviction *eviction, kb_exemption exempt, int64_t now, kb_part *part) {
    kb_slot weakest = KB_NO_SLOT;
    kb_slot entry = search_probation(eviction, exempt, now);
    *part = KB_PROBATION;
    if (entry.record != NULL) {
        return entry;
    }
    entry = search_main(eviction, exempt, now, &weakest);
    if (entry.record == NULL && (entry = search_ripe(eviction, exempt, now)).record != NULL) {
        return entry;
    }
    *part = KB_MAIN;
    entry = entry.record != NULL ? entry : weakest;
    kb_table *table = kb_eviction_table(eviction);
    for (uint64_t left = table->entries.used; entry.record == NULL && left > 0; left--) {
        entry = kb_slabs_walk_ring(&table->slabs, &table->slabs.hand);
        if (is_exempt(&eviction->probation, exempt, entry)) {
            entry = KB_NO_SLOT;
        }
    }
    return entry;
}

KAPASITE_INLINE_CALLEES kb_slot kb_eviction_choose(kb_eviction *eviction, kb_exemption exempt,
                                                   int64_t now, uint64_t *hash) {
    kb_part part = KB_PROBATION;
    const kb_slot entry = find_victim(eviction, exempt, now, &part);
    if (entry.record == NULL) {
        return entry;
    }
    *hash = kb_index_hash_of(&kb_eviction_table(eviction)->index, entry.record);
    eviction->full_at = kb_eviction_table(eviction)->entries.used;
    eviction->main_pace +=
        (part == KB_MAIN ? UINT32_MAX / PACE_SPAN : 0) - eviction->main_pace / PACE_SPAN;
    if (entry.record->deadline > now) {
        kb_ghosts_add(&eviction->ghosts, *hash, part, kb_eviction_table(eviction)->entries.used);
    }
    return entry;
}
