/* Chooses the entry to give up at a limit.
 *
 * The store has two parts. A new entry waits on **probation**, first in, first out, and goes unless
 * it is read there. If it is, it joins the **main** part, round which a hand turns: each use earns
 * a credit, up to two, each pass of the hand takes one, and an entry with none goes. Probation
 * gives up the entry while it holds its **share** of the store, so a scan passes through it alone.
 * While the store is filling, a key that a get has missed goes straight to the main part, so that a
 * loop too long for the store finds some of its keys. Others still go oldest first.
 *
 * Evicted keys leave **ghosts**. A key that comes back soon needs no further proof, and a miss on a
 * ghost moves the share towards the part that let it go. So the store acts much like LRU where
 * recency is what counts, and keeps a settled set where frequency is.
 *
 * At a limit on bytes or charges, a light entry lasts longer in the main part (scale.h), and a very
 * light one joins it even if it has failed its probation.
 *
 * Every size here follows the entries held and not a cap, which in a shard changes all the time. */
#ifndef KAPASITE_TTL_EVICTION_H
#define KAPASITE_TTL_EVICTION_H

#include "ttl/eviction/ghosts.h"
#include "ttl/eviction/probation.h"
#include "ttl/eviction/scale.h"

enum {
    /* A smaller store keeps none, so that a value which nearly fills it can have their room. */
    KB_LEAST_FOR_GHOSTS = 3,
    /* The index and the ghosts of a smaller store stay in the processor's caches. */
    KB_COLD_ENTRIES = 32768,
};

typedef struct kb_eviction {
    uint32_t earners; /* a bit for each standing that a use raises; 0 where nothing is evicted */
    kb_ghosts ghosts;
    uint64_t share;     /* in 2^-32 */
    uint32_t main_pace; /* the main part's share of recent evictions, in 2^-32 */
    uint64_t avoidable_misses;
    uint64_t full_at;         /* the entries at the last eviction; 0 before the first */
    uint64_t hits_at_arrival; /* of the last new key */
    uint64_t misses_answered; /* by new keys */
    bool weighs_size;
    kb_scale scale;
    kb_probation probation;
} kb_eviction;

/* `share` is in 2^-32, and under the whole. */
static inline uint64_t kb_part_of(uint64_t amount, uint64_t share) {
    return kapasite_multiply_high(amount, share << 32);
}

static inline kb_table *kb_eviction_table(const kb_eviction *eviction) {
    return kb_probation_table(&eviction->probation);
}

/* It has no memory yet, and no entry is in its queue. */
void kb_eviction_start(kb_eviction *eviction, kb_table *table);

/* The store's limits have been set, or changed. */
void kb_eviction_adjust(kb_eviction *eviction, bool may_evict, bool weighs_size);

/* Gives back all its memory, just before every entry is dropped. */
void kb_eviction_clear(kb_eviction *eviction);

static inline bool kb_eviction_is_on(const kb_eviction *eviction) {
    return eviction->earners != 0;
}

static inline bool kb_use_would_count(uint32_t earners, kb_header header) {
    return earners >> header.standing & 1;
}

static inline void kb_eviction_note_use(const kb_eviction *eviction, kb_record *record) {
    const kb_header header = record->header;
    if (KAPASITE_UNLIKELY(kb_eviction_is_on(eviction)) &&
        kb_use_would_count(eviction->earners, header)) {
        kb_record_set_standing(record,
                               header.standing == KB_LATE ? KB_PROVEN : header.standing + 1u);
    }
}

void kb_eviction_learn_from_miss(kb_eviction *eviction, uint64_t hash);

static inline void kb_eviction_note_miss(kb_eviction *eviction, uint64_t hash) {
    if (KAPASITE_UNLIKELY(eviction->ghosts.buckets != 0)) {
        kb_eviction_learn_from_miss(eviction, hash);
    }
}

/* A key that is not held has been removed, and so would be gone from a store of any size. */
void kb_eviction_note_removal(kb_eviction *eviction, uint64_t hash);

/* An entry has expired. So, by now, may those that were evicted. */
static inline void kb_eviction_note_expiry(kb_eviction *eviction) {
    if (KAPASITE_UNLIKELY(eviction->ghosts.buckets != 0)) {
        kb_ghosts_age(&eviction->ghosts, KB_PARTS);
    }
}

/* How many entries it should be able to keep ghosts for. Its pages come to the nearest whole. */
static inline uint64_t kb_eviction_ghosts_wanted(const kb_eviction *eviction) {
    const uint64_t entries = kb_eviction_table(eviction)->entries.used;
    return kb_eviction_is_on(eviction) && entries >= KB_LEAST_FOR_GHOSTS
               ? entries - kapasite_min(entries, KB_GHOST_PAGE_ENTRIES) / 2
               : 0;
}

/* Whether a new entry can be admitted without claiming memory. The queue keeps a block in hand for
 * records that move. */
static inline bool kb_eviction_has_room(const kb_eviction *eviction) {
    return !kb_eviction_is_on(eviction) ||
           (kb_queue_room(&eviction->probation.queue) >= KB_QUEUE_BLOCK_REFS &&
            kb_ghosts_room(&eviction->ghosts) >= kb_eviction_ghosts_wanted(eviction));
}

/* The most that it would still hold in a compacted store of two entries. */
static inline uint64_t kb_eviction_least_bytes(const kb_eviction *eviction) {
    return kb_eviction_is_on(eviction) ? 4 * (sizeof(kb_queue_block) + sizeof(kb_table_block)) : 0;
}

/* Takes a bounded step towards that room, after which an entry can be admitted. */
kapasite_status kb_eviction_grow(kb_eviction *eviction);

/* Whether it holds much more memory than the entries call for. Unless `is_pressed`, a little more
 * is let be. */
bool kb_eviction_has_spare(const kb_eviction *eviction, bool is_pressed);

/* Works towards giving that back. Returns the work spent: from 1 to `budget`. */
uint64_t kb_eviction_shrink(kb_eviction *eviction, uint64_t budget);

void kb_eviction_place_new(kb_eviction *eviction, kb_slot entry, uint64_t hash);

/* A new key's record is written and in the index, and not yet counted in the quotas. */
static inline void kb_eviction_admit(kb_eviction *eviction, kb_slot entry, uint64_t hash) {
    if (KAPASITE_UNLIKELY(kb_eviction_is_on(eviction) || kb_record_is_queued(entry.record))) {
        kb_eviction_place_new(eviction, entry, hash);
    }
}

/* The same for an entry that comes from another store, where it had `standing`. */
static inline void kb_eviction_adopt(kb_eviction *eviction, kb_slot entry, kb_standing standing) {
    kb_probation_place(&eviction->probation, entry,
                       standing == KB_YOUNG_READ ? KB_PROVEN : standing);
}

/* An entry leaves, for whatever cause, or is about to be rewritten. Its record is still whole. */
static inline void kb_eviction_forget(kb_eviction *eviction, kb_slot entry) {
    if (KAPASITE_UNLIKELY(kb_record_is_queued(entry.record))) {
        kb_probation_count_out(&eviction->probation, entry.record);
    }
}

/* It has been rewritten where it lay. */
static inline void kb_eviction_recall(kb_eviction *eviction, kb_slot entry) {
    if (KAPASITE_UNLIKELY(kb_record_is_queued(entry.record))) {
        kb_probation_count_in(&eviction->probation, entry.record);
    }
}

/* A record takes the place of another with the same key, which is about to be freed. The new one
 * has its slot's own standing. A young one's reads count, since it loses the turn that would have
 * said whether to trust them. */
static inline void kb_eviction_move(kb_eviction *eviction, kb_slot from, kb_slot to) {
    if (KAPASITE_UNLIKELY(from.record->header.standing != KB_NO_CREDIT ||
                          kb_record_is_queued(to.record))) {
        kb_eviction_forget(eviction, from);
        kb_eviction_adopt(eviction, to, from.record->header.standing);
    }
}

/* Why a victim is wanted. */
typedef struct kb_need {
    kb_resource lacking;
    kb_ref spared; /* an entry that must stay, or KB_NONE */
    int64_t now;
} kb_need;

/* The entry that the store will now remove, and its hash; or KB_NO_SLOT if all are exempt. The
 * store holds an entry. */
kb_slot kb_eviction_choose(kb_eviction *eviction, kb_need need, uint64_t *hash);

/* A dead entry among the next few of a round of them all or, with `is_last_look`, among the next
 * many; or KB_NO_SLOT. The store holds an entry. */
kb_slot kb_eviction_find_dead(kb_eviction *eviction, int64_t now, bool is_last_look);

#endif
