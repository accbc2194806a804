/* A shard's second store, of **notes**: its loads and failures, and whatever else a dead member
 * would leave behind. Being a store, it needs no index, no moving and no rebuilding of its own. It
 * lies outside the cap, and the shard's lock guards all of it.
 *
 * A load's note has the load's key. Other notes have keys that start with the cache's secret. A
 * pointer to a note lasts until the next note is added or removed. */
#ifndef KAPASITE_CACHE_LEDGER_H
#define KAPASITE_CACHE_LEDGER_H

#include "cache/state.h"
#include "core/os/alarm.h"

typedef enum kb_note_kind {
    KB_NOTE_LOAD,
    KB_NOTE_BLOCKED, /* a thread that has long been waiting for a load */
    KB_NOTE_WRITES,  /* the keys of a home that were written during a restore */
    /* How many of these a member has. A private cache notes only its restores. */
    KB_NOTE_WAITERS,  /* in one home */
    KB_NOTE_RESTORES, /* on one thread */
    KB_NOTE_HOLDS,    /* on one spill */
    KB_NOTE_PINS,
} kb_note_kind;

/* The start of each note. */
typedef struct kb_note {
    uint32_t kind;   /* a kb_note_kind */
    uint32_t member; /* whose death ends it, or 0 */
    /* A hash that leads to its shard; or, for one that stays where it is, its spill or thread. */
    uint64_t subject;
    uint64_t count;
} kb_note;

/* A key has one of these while any load of it runs, or a failure is remembered. Its `count` is the
 * loads that run: the current one, and any that were taken over. A reason, or a value that could
 * not be kept, follows it. */
typedef struct kb_load_note {
    kb_note note;        /* its member is the current load's, or 0 if there is none */
    uint64_t generation; /* the ticket of the first of those loads */
    uint64_t ticket;     /* of the current load */
    uint64_t thread;
    int64_t began;
    int64_t retry_at;    /* until which a failure turns fetches away; else INT64_MIN */
    int64_t ended_at;    /* in real time, if it has a value */
    int64_t fresh_until; /* of that value */
    uint32_t is_awaited; /* by another process */
    uint32_t has_value;
    uint64_t bells[KAPASITE_BELLS / 64];
} kb_load_note;

typedef struct kb_blocked_note {
    kb_note note;
    uint64_t awaited_hash, awaited_generation;
} kb_blocked_note;

typedef struct kb_note_name {
    unsigned char secret[16];
    uint64_t id;
    uint32_t kind, member;
} kb_note_name;

/* Fills in `name`, which must outlast the key. */
kb_key kb_name_note(const kb_cache *cache, kb_note_name *name, kb_note_kind kind, uint32_t member,
                    uint64_t id);

static inline bool kb_note_follows_home(const kb_note *note) {
    return note->kind <= KB_NOTE_WAITERS;
}

/* Starts the store of a ledger. */
void kb_start_ledger(const kb_cache *cache, const kb_shard *shard, kb_ttl_store *ledger);

/* The rest take a locked shard. */

/* NULL if it has none yet. */
kb_ttl_store *kb_ledger_of(kb_cache *cache, kb_shard *shard);

/* A note, with where it lies. `note` is NULL for none. */
typedef struct kb_noted {
    kb_note *note;
    size_t size;
    kb_slot slot;
    kb_bytes key;
} kb_noted;

kb_noted kb_noted_at(const kb_ttl_store *ledger, kb_slot slot);
kb_noted kb_find_note(kb_cache *cache, kb_shard *shard, kb_key key, kb_note_kind kind);

/* The next note from a zeroed cursor. Removals do not disturb the walk. */
kb_noted kb_next_note(kb_cache *cache, kb_shard *shard, kb_slab_cursor *cursor);

/* Adds a note, or replaces the one with its key. NULL for want of memory. With `may_evict`, a
 * shared cache may evict or move any of the shard's entries and notes to make room. */
kb_note *kb_put_note(kb_cache *cache, kb_shard *shard, kb_key key, kb_bytes note, bool may_evict);

void kb_remove_note(kb_cache *cache, kb_shard *shard, kb_noted noted);

/* Adds a note to the shard's figures, or with a `sign` of -1 takes it out. A note that is changed
 * in place is taken out before, and added again after. */
void kb_account_for(kb_shard *shard, kb_noted noted, int sign);

/* Changes this member's count of something. False for want of memory. */
bool kb_count_for_member(kb_cache *cache, kb_shard *shard, kb_note_kind kind, uint64_t subject,
                         int change);

/* Gives sparse memory back. */
void kb_compact_ledger(kb_cache *cache, kb_shard *shard);

/* Frees a private shard's ledger. */
void kb_drop_ledger(kb_cache *cache, kb_shard *shard);

#endif
