/* Follows each key through the cache that was traced, to tell fills from updates and to gather the
 * evidence on that cache. A replay and a sizer both see their events through it. */
#ifndef KAPASITE_REPLAY_HISTORY_H
#define KAPASITE_REPLAY_HISTORY_H

#include "core/list.h"
#include "replay/evidence.h"

typedef struct kb_key_record {
    uint64_t hash;    /* its key's */
    int64_t deadline; /* in the traced cache: 0 once removed, and endless while merely presumed */
    int64_t ttl;      /* the latest that it was given, or 0 */
    uint64_t value_charge;
    int64_t read_at;  /* its latest read, or before any, its first event */
    uint64_t used_at; /* kb_history::events, as of its latest event */
    /* The owner's: its deadline in a modelled cache with no limit, or 0. A flush resets it. */
    int64_t cached_until;
    uint32_t last_event;    /* a recording's: 1 more than that event's index */
    uint32_t modelled_hits; /* a replay's: those of `unfilled_reads` */
    float weight;           /* how many keys it stands for */
    uint32_t flushes;       /* those that it has heard of */
    uint32_t unfilled_reads;

    kb_read_context last_read;
    kb_read_context untimed_fill; /* the read behind a fill whose TTL is still to come */
    uint16_t missing_for; /* milliseconds from the first read of a run of misses to the latest */
    uint8_t family;
    uint8_t size_weight_bits; /* its weight in a kb_size_tally is 2 to this power */
    uint8_t counted_reads;
    uint8_t unfilled_class; /* a kb_unfilled_class */
    bool is_sized : 1;
    bool is_presumed : 1;
    bool was_written : 1;
    bool is_known_missing : 1; /* the trace records that `last_read` missed */
    bool is_new : 1;           /* it was written before it was read */
    bool was_filled_first : 1; /* so its reads until then all missed */
    bool awaits_fill : 1;      /* no write has come since `last_read` */
    bool awaits_ttl : 1;       /* `untimed_fill` is set */
    bool was_cleared : 1;      /* a delete has come since `last_read`, as if to start a fill */
    bool has_plain_read : 1;   /* a read has hit, and no write followed it */
    bool last_read_hit : 1;    /* the owner's */
} kb_key_record;

typedef struct kb_history {
    kapasite_arena *arena;
    KAPASITE_LIST(kb_key_record) records;
    /* Finds a record by linear probing. A slot is 0, or the top half of a key's hash over its
     * record's index plus 1. Every event comes this way, and a store or a table of names takes
     * twice as long. */
    uint64_t *slots;
    size_t slot_count; /* a power of two, and at least twice the records */
    uint64_t events;
    /* A new key is followed only if its hash is at most this. */
    uint64_t threshold;
    uint32_t flushes_of_all, flushes_of[KB_MAX_DATABASES];
    kb_evidence evidence;
} kb_history;

/* `history` is zeroed. If memory runs out, it is not to be used. */
void kb_history_open(kb_history *history, kapasite_arena *arena);

/* Starts loading the records of a few events, so that the processor's cache misses overlap. */
void kb_history_prefetch(const kb_history *history, const kb_trace_event *events, size_t count);

/* Takes the next event, and fills in what it turns out to be. Returns its key's record, which lasts
 * until the next call. That is NULL for a flush, for a key that is not followed, and if memory ran
 * out. */
kb_key_record *kb_history_add(kb_history *history, kb_trace_event *event, const kb_key_name *name);

/* Counts hits that a replay's warm cache had on a presumed key, or takes them back. */
void kb_history_count_hits(kb_history *history, kb_key_record *record, int64_t hits);

/* NULL for a key that has none. */
kb_key_record *kb_history_find(const kb_history *history, const kb_digest *key);

/* Forgets the idle keys that no cache holds. If one comes up again, it passes for a new key. */
void kb_history_forget_dead(kb_history *history, int64_t now, bool keeps_presumed);

/* Forgets the keys whose hash is above `threshold`, and follows no more such keys. Those that the
 * last `recent_events` used are spared, so that the figures do not hang on a hot key's hash. */
void kb_history_thin(kb_history *history, uint64_t threshold, uint64_t recent_events);

/* The share of all keys whose hash is at most `threshold`. */
static inline double kb_share_under(uint64_t threshold) {
    return (double)(int64_t)((threshold >> 11) + 1) * 0x1p-53;
}

/* What a change makes of a key's deadline in a cache with no limit. 0 stands for no entry. */
int64_t kb_deadline_after(const kb_trace_event *change, kb_ttl_rule rule, int64_t deadline);

#endif
