/* Chooses the entry to give up at a limit, by generalised CLOCK.
 *
 * A hand goes round the slabs in order of age. Each use of an entry earns it a credit, up to
 * three; each pass of the hand takes one, and an entry with none goes. */
#ifndef KAPASITE_TTL_EVICTION_H
#define KAPASITE_TTL_EVICTION_H

#include "ttl/index/index.h"

typedef struct kb_eviction {
    uint32_t max_credit; /* 0 where nothing is evicted, so that a hit need not write */
    kb_slabs *slabs;
    const kb_index *index;
    kb_memory *memory;
    const kb_quota *entries, *charged;
    uint64_t avoidable_misses;
} kb_eviction;

/* The store has set the five pointers, and zeroed the rest. It calls this at its start, and again
 * whenever its limits change. */
void kb_eviction_adjust(kb_eviction *eviction, bool may_evict);

/* Gives back all its memory, just before every entry is dropped. */
void kb_eviction_clear(kb_eviction *eviction);

/* What it would still hold in a store that was down to two entries. */
uint64_t kb_eviction_least_bytes(const kb_eviction *eviction);

static inline bool kb_eviction_is_on(const kb_eviction *eviction) {
    return eviction->max_credit != 0;
}

static inline void kb_eviction_note_use(const kb_eviction *eviction, kb_record *record) {
    if (KAPASITE_UNLIKELY(kb_eviction_is_on(eviction)) && record->credit < eviction->max_credit) {
        record->credit++;
    }
}

static inline void kb_eviction_note_miss(kb_eviction *eviction, uint64_t hash) {
    (void)eviction;
    (void)hash;
}

/* Whether a new entry can be admitted without claiming memory. */
static inline bool kb_eviction_has_room(const kb_eviction *eviction) {
    (void)eviction;
    return true;
}

/* Makes that room. */
kapasite_status kb_eviction_grow(kb_eviction *eviction);

/* A new key's record is written and in the index, and not yet counted in the quotas. */
static inline void kb_eviction_admit(kb_eviction *eviction, kb_slot entry, uint64_t hash) {
    (void)eviction;
    (void)entry;
    (void)hash;
}

/* An entry leaves, for whatever cause. Its record is still whole. */
static inline void kb_eviction_forget(kb_eviction *eviction, kb_slot entry) {
    (void)eviction;
    (void)entry;
}

/* A record takes the place of another with the same key, which is about to be freed. */
static inline void kb_eviction_move(kb_eviction *eviction, kb_slot from, kb_slot to) {
    (void)eviction;
    to.record->credit = from.record->credit;
}

/* The entry that the store will now remove, and its hash. The store holds one besides `spared`,
 * which may be KB_NONE. */
kb_slot kb_eviction_choose(kb_eviction *eviction, kb_ref spared, int64_t now, uint64_t *hash);

/* A dead entry among the next few to be evicted or, with `is_last_look`, among the next many; or
 * KB_NO_SLOT. The store holds an entry. */
kb_slot kb_eviction_find_dead(kb_eviction *eviction, int64_t now, bool is_last_look);

#endif
