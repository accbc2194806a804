/* The entries on probation, in order of arrival.
 *
 * A record has no room for its place in the line, so the line holds slots, and an entry that leaves
 * early leaves its slot in it. The next entry in that slot is **late**: it waits for the slot's
 * turn and, unless a use has proven it by then, goes to the back for a turn of its own. So no slot
 * is in the line twice, and removals cost nothing. A slot's `standing` says whether it is in the
 * line, even while it is vacant, and a slab's `first_turn` disowns the references to an earlier
 * slab of its number.
 *
 * The newest third are **young**, and their reads are taken for the burst that wrote them. The
 * line's mark ripens them, and forgets those reads unless it has been told to trust them. */
#ifndef KAPASITE_TTL_PROBATION_H
#define KAPASITE_TTL_PROBATION_H

#include "ttl/eviction/line.h"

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
    uint64_t entry_overhead;
    kb_slabs *slabs;
    kb_line line;
} kb_probation;

/* Counts an entry on probation in, and out. Its slot stays as it is. */
static inline void kb_probation_count_in(kb_probation *probation, kb_record *record) {
    probation->entries++;
    probation->charge += kb_record_charge(record, probation->entry_overhead);
}

static inline void kb_probation_count_out(kb_probation *probation, kb_record *record) {
    probation->entries--;
    probation->charge -= kb_record_charge(record, probation->entry_overhead);
}

static inline bool kb_probation_join_line(kb_probation *probation, kb_ref ref) {
    uint64_t *first_turn = &probation->slabs->info[ref >> KB_OFFSET_BITS].first_turn;
    *first_turn = kapasite_min(*first_turn, probation->line.tail.turn);
    return kb_line_push(&probation->line, ref);
}

/* Gives a standing, of either part, to an entry that is new to its slot. A slot that is in the line
 * can only hold a late or a proven one; with no room in the line, it joins the main part. */
static inline void kb_probation_place(kb_probation *probation, kb_slot entry,
                                      kb_standing standing) {
    const bool is_main = standing < KB_LATE;
    if (kb_record_is_in_line(entry.record)) {
        standing = is_main || standing == KB_PROVEN ? KB_PROVEN : KB_LATE;
    } else if (!is_main && !kb_probation_join_line(probation, entry.ref)) {
        standing = KB_NO_CREDIT;
    }
    if (standing >= KB_LATE) {
        kb_probation_count_in(probation, entry.record);
    }
    entry.record->standing = standing & KB_STANDING_MASK;
}

/* The slot that the line holds at a cursor, which may be vacant; or KB_NO_SLOT if it is gone. */
static inline kb_slot kb_probation_slot(const kb_probation *probation, kb_line_cursor cursor) {
    const kb_ref ref = *kb_line_place(cursor);
    return kb_slab_of(probation->slabs, ref)->first_turn <= cursor.turn
               ? kb_slabs_slot(probation->slabs, ref)
               : KB_NO_SLOT;
}

/* Trusts the reads of those that are young now. */
static inline void kb_probation_trust(kb_probation *probation) {
    probation->trusted_until = probation->line.tail.turn;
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
    kb_line *line = &probation->line;
    if (line->tail.turn - line->mark.turn >= KB_COLD_YOUTH) {
        kb_slabs_prefetch(probation->slabs,
                          *kb_line_place(kb_line_ahead(line->mark, KB_FETCH_LEAD)));
    }
    kb_record *record = kb_probation_slot(probation, line->mark).record;
    if (record != NULL) {
        record->standing =
            kb_ripened(probation, record->standing, line->mark.turn) & KB_STANDING_MASK;
    }
    kb_line_advance(&line->mark);
}

static inline bool kb_probation_is_too_young(const kb_probation *probation) {
    const kb_line *line = &probation->line;
    return (line->tail.turn - line->mark.turn) * KB_YOUNG_SHARE > kb_line_length(line);
}

/* Moves the mark on, a little more than one arrival calls for if it is behind. */
static inline void kb_probation_ripen(kb_probation *probation) {
    for (int left = 4; left > 0 && kb_probation_is_too_young(probation); left--) {
        kb_probation_ripen_one(probation);
    }
}

/* Ends the turn at the head of the line, which must hold one. An entry that is late goes to the
 * back, and any other to the main part, with `credit`. Returns it if it has failed: it is unproven,
 * or dead. */
static inline kb_slot kb_probation_end_turn(kb_probation *probation, int64_t now,
                                            kb_standing credit) {
    const uint64_t turn = probation->line.head.turn;
    const kb_slot entry = kb_probation_slot(probation, probation->line.head);
    kb_line_pop(&probation->line);
    if (entry.record == NULL) {
        return KB_NO_SLOT;
    }
    const kb_standing standing = kb_ripened(probation, entry.record->standing, turn);
    if (entry.record->vacant) {
        entry.record->standing = KB_NO_CREDIT;
        return KB_NO_SLOT;
    }
    kb_probation_count_out(probation, entry.record);
    entry.record->standing = KB_NO_CREDIT;
    if (standing == KB_UNPROVEN || entry.record->deadline <= now) {
        return entry;
    }
    kb_probation_place(probation, entry, standing == KB_LATE ? KB_YOUNG : credit);
    return KB_NO_SLOT;
}

#endif
