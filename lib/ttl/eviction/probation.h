/* The entries on probation, in order of arrival.
 *
 * A record has no room for its place in the queue, so the queue holds slots, and an entry that
 * leaves early leaves its slot in it. The next entry in that slot is **late**: it waits for the
 * slot's turn and, unless a use has proven it by then, goes to the back for a turn of its own. So
 * no slot is in the queue twice, and removals cost nothing. A slot's `standing` says whether it is
 * in the queue, even while it is vacant, and a slab's `first_turn` disowns the references to an
 * earlier slab of its number.
 *
 * The newest third are **young**, and their reads are taken for the burst that wrote them. The
 * queue's mark ripens them, and forgets those reads unless it has been told to trust them. */
#ifndef KAPASITE_TTL_PROBATION_H
#define KAPASITE_TTL_PROBATION_H

#include "ttl/eviction/queue.h"
#include "ttl/index/table.h"

enum {
    KB_YOUNG_SHARE = 3, /* one in so many */
    /* After so many turns, a record has left the processor's nearest caches. It is then fetched a
     * few turns ahead. */
    KB_COLD_YOUTH = 4096,
    KB_FETCH_LEAD = 8,
};

typedef struct kb_probation {
    uint64_t entries, charge;
    uint64_t trusted_until; /* a turn */
    kb_link table;          /* the kb_table of its entries */
    kb_queue queue;
} kb_probation;

static inline kb_table *kb_probation_table(const kb_probation *probation) {
    return kb_follow(probation, probation->table);
}

static inline kb_slabs *kb_probation_slabs(const kb_probation *probation) {
    return &kb_probation_table(probation)->slabs;
}

/* Counts an entry on probation in, and out. Its slot stays as it is. */
static inline void kb_probation_count_in(kb_probation *probation, kb_record *record) {
    probation->entries++;
    probation->charge += kb_charge_of(kb_probation_table(probation), record);
}

static inline void kb_probation_count_out(kb_probation *probation, kb_record *record) {
    probation->entries--;
    probation->charge -= kb_charge_of(kb_probation_table(probation), record);
}

static inline bool kb_probation_join_queue(kb_probation *probation, kb_ref ref) {
    uint64_t *first_turn = &kb_slab_of(kb_probation_slabs(probation), ref)->first_turn;
    *first_turn = kapasite_min(*first_turn, probation->queue.tail.turn);
    return kb_queue_push(&probation->queue, ref);
}

/* Gives a standing, of either part, to an entry that is new to its slot. A slot that is in the
 * queue can only hold a late or a proven one; with no room in the queue, it joins the main part. */
static inline void kb_probation_place(kb_probation *probation, kb_slot entry,
                                      kb_standing standing) {
    const bool is_main = standing < KB_LATE;
    if (kb_record_is_queued(entry.record)) {
        standing = is_main || standing == KB_PROVEN ? KB_PROVEN : KB_LATE;
    } else if (!is_main && !kb_probation_join_queue(probation, entry.ref)) {
        standing = KB_NO_CREDIT;
    }
    if (standing >= KB_LATE) {
        kb_probation_count_in(probation, entry.record);
    }
    kb_record_set_standing(entry.record, standing);
}

/* The slot that the queue holds at a cursor, which may be vacant; or KB_NO_SLOT if it is gone. */
static inline kb_slot kb_probation_slot(const kb_probation *probation, kb_queue_cursor cursor) {
    const kb_ref ref = *kb_queue_place(&probation->queue, cursor);
    const kb_slabs *slabs = kb_probation_slabs(probation);
    return ref >> KB_OFFSET_BITS < slabs->numbered &&
                   kb_slab_of(slabs, ref)->first_turn <= cursor.turn
               ? kb_slabs_slot(slabs, ref)
               : KB_NO_SLOT;
}

static KAPASITE_ALWAYS_INLINE void kb_probation_prefetch(const kb_probation *probation,
                                                         kb_queue_cursor from) {
    const kb_queue *queue = &probation->queue;
    const kb_ref ref = *kb_queue_place(queue, kb_queue_ahead(queue, from, KB_FETCH_LEAD));
    if (ref >> KB_OFFSET_BITS < kb_probation_slabs(probation)->numbered) {
        kb_slabs_prefetch(kb_probation_slabs(probation), ref);
    }
}

/* Trusts the reads of those that are young now. */
static inline void kb_probation_trust(kb_probation *probation) {
    probation->trusted_until = probation->queue.tail.turn;
}

/* What a standing becomes when its youth ends. */
static inline kb_standing kb_ripened(const kb_probation *probation, kb_standing standing,
                                     uint64_t turn) {
    if (turn < probation->trusted_until && standing == KB_YOUNG_READ) {
        return KB_PROVEN;
    }
    return standing == KB_YOUNG || standing == KB_YOUNG_READ ? KB_UNPROVEN : standing;
}

static inline void kb_probation_ripen_one(kb_probation *probation) {
    kb_queue *queue = &probation->queue;
    if (queue->tail.turn - queue->mark.turn >= KB_COLD_YOUTH) {
        kb_probation_prefetch(probation, queue->mark);
    }
    kb_record *record = kb_probation_slot(probation, queue->mark).record;
    if (record != NULL) {
        kb_record_set_standing(record,
                               kb_ripened(probation, record->header.standing, queue->mark.turn));
    }
    kb_queue_advance(queue, &queue->mark);
}

static inline bool kb_probation_is_too_young(const kb_probation *probation) {
    const kb_queue *queue = &probation->queue;
    return (queue->tail.turn - queue->mark.turn) * KB_YOUNG_SHARE > kb_queue_length(queue);
}

/* Moves the mark on, a little more than one arrival calls for if it is behind. */
static inline void kb_probation_ripen(kb_probation *probation) {
    for (int left = 4; left > 0 && kb_probation_is_too_young(probation); left--) {
        kb_probation_ripen_one(probation);
    }
}

/* Ends the turn at the head of the queue, which must hold one. An entry that is late goes to the
 * back, and any other to the main part, with `credit`. Returns it if it has failed: it is unproven,
 * or dead. */
static inline kb_slot kb_probation_end_turn(kb_probation *probation, int64_t now,
                                            kb_standing credit) {
    const uint64_t turn = probation->queue.head.turn;
    const kb_slot entry = kb_probation_slot(probation, probation->queue.head);
    kb_queue_pop(&probation->queue);
    if (entry.record == NULL) {
        return KB_NO_SLOT;
    }
    const kb_standing standing = kb_ripened(probation, entry.record->header.standing, turn);
    if (entry.record->header.vacant) {
        kb_record_set_standing(entry.record, KB_NO_CREDIT);
        return KB_NO_SLOT;
    }
    kb_probation_count_out(probation, entry.record);
    kb_record_set_standing(entry.record, KB_NO_CREDIT);
    if (standing == KB_UNPROVEN || entry.record->deadline <= now) {
        return entry;
    }
    kb_probation_place(probation, entry, standing == KB_LATE ? KB_YOUNG : credit);
    return KB_NO_SLOT;
}

#endif
