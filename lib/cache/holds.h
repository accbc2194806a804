/* Holds on spills, which keep them in place and unchanged; and the pins that callers get.
 *
 * A hold is usually a cell of its thread's kb_reader, and touches nothing else. A hold that has no
 * cell, or whose spill has left its store, is **counted** in the spill under the shard's lock. In a
 * shared cache a counted hold with no cell is also noted in the ledger, in case its member dies.
 *
 * A value that lies in a slab can move, so its pin is a copy. */
#ifndef KAPASITE_CACHE_HOLDS_H
#define KAPASITE_CACHE_HOLDS_H

#include "cache/readers.h"

typedef struct kb_hold {
    kb_spill *spill; /* NULL for no hold */
    _Atomic uintptr_t *cell;
    _Atomic uint32_t *pinned_size; /* the cell's */
    uint32_t forks;                /* the cache's count when it was made */
    bool is_pin;
} kb_hold;

/* Puts a spill in a free cell, without touching it. The hold is good only if the spill's shard
 * then proves unchanged, or is locked. False if there is no such cell. */
bool kb_hold_in_cell(const kb_cache *cache, kb_reader *reader, kb_spill *spill, bool is_pin,
                     kb_hold *hold);

/* The hold has proved good. */
void kb_confirm_hold(const kb_hold *hold);

/* Holds a spill of a locked shard. False for want of memory. Finding memory may evict or move the
 * shard's other entries. */
bool kb_hold_locked(kb_cache *cache, kb_shard *shard, kb_spill *spill, bool is_pin, kb_hold *hold);

/* Ends a hold, if there is one. It may run the listener, so no lock may be held. */
void kb_let_go(kb_cache *cache, kb_hold *hold);

/* The same with the spill's shard locked. */
void kb_let_go_locked(kb_cache *cache, kb_shard *shard, kb_hold *hold);

/* Takes a counted hold away, and disposes of a detached spill that has no other. */
void kb_drop_holder(kb_shard *shard, kb_spill *spill, bool is_pin);

/* When a value was stored, and until when it is fresh and live. */
typedef struct kb_lifetime {
    int64_t stored_at; /* or KB_NOT_KEPT */
    int64_t fresh_until, deadline;
} kb_lifetime;

#define KB_NOT_KEPT INT64_MIN

static inline kb_lifetime kb_lifetime_of(const kb_record *record) {
    const int64_t stored_at =
        record->header.has_times ? kb_record_times(record).stored_at : KB_NOT_KEPT;
    return (kb_lifetime){stored_at, kb_record_fresh_until(record), record->deadline};
}

struct kb_pin {
    kb_cache *cache;
    size_t size;             /* of this block */
    _Atomic uint32_t shares; /* callers that have it */
    uint64_t hash;           /* of its key */
    kb_lifetime lifetime;
    kb_bytes value; /* in the spill, or else just after this struct */
    kb_hold hold;
};

/* A pin of its own room for `size` bytes, which are left unwritten; or NULL. It needs no lock. */
kb_pin *kb_make_pin(kb_cache *cache, uint64_t hash, kb_lifetime lifetime, size_t size);

static inline unsigned char *kb_pin_room(kb_pin *pin) {
    return kb_follow(pin, kb_padded(sizeof *pin));
}

/* The same with a copy of `value`. */
kb_pin *kb_pin_copy(kb_cache *cache, uint64_t hash, kb_lifetime lifetime, kb_bytes value);

/* Makes a pin of no size the owner of a hold. */
void kb_pin_take_hold(kb_pin *pin, kb_hold *hold);

/* These take a locked shard, and give NULL for want of memory, as kb_hold_locked() fails. */
kb_pin *kb_pin_spill(kb_cache *cache, kb_shard *shard, uint64_t hash, kb_lifetime lifetime,
                     kb_spill *spill);
kb_pin *kb_pin_record(kb_cache *cache, kb_shard *shard, uint64_t hash, kb_record *record);

#endif
