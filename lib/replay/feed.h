/* What a replay's handle and a sizer's have in common: their memory, their guard against reentry,
 * and the batch in which a caller's operations wait, checked and reduced to events. */
#ifndef KAPASITE_REPLAY_FEED_H
#define KAPASITE_REPLAY_FEED_H

#include "core/arena.h"
#include "replay/footprint.h"

#include <kapasite/replay.h>

#define KB_MOST_TRACE_TIME (INT64_C(1) << 60)

enum {
    KB_FEED_BATCH = 32 /* events, whose keys are looked up together so that cache misses overlap */
};

/* A key of any length, as a short one: the kind that a store is quickest with. */
typedef struct kb_digest {
    uint64_t hash;
    uint32_t more_hash;
    uint16_t last_hash, database;
} kb_digest;

_Static_assert(sizeof(kb_digest) == 16, "a digest has no padding, so its bytes can be a key");

/* The start of a key, which tells its family. */
typedef struct kb_key_name {
    uint8_t size;
    unsigned char bytes[63];
} kb_key_name;

/* Whether the traced cache had a key, as far as the trace has shown. */
typedef enum kb_presence {
    KB_KEY_PRESUMED, /* nothing has shown it: it is there if the cache was warm */
    KB_KEY_LIVE,     /* unless it was evicted */
    KB_KEY_GONE
} kb_presence;

/* How a read found its key. */
typedef struct kb_read_context {
    uint8_t presence;   /* a kb_presence */
    uint8_t idle_class; /* rises with the operations since the key's last use; 0 for a new key */
} kb_read_context;

/* One operation. It borrows nothing. */
typedef struct kb_trace_event {
    kb_digest key;
    int64_t time; /* since the first step */
    int64_t ttl;
    /* The entry with the least value, and what its own adds. Neither pays for a deadline. */
    uint64_t key_charge, value_charge;
    uint32_t repeats;
    uint8_t kind, conditions, flags;
    bool is_sized; /* `value_charge` is the trace's, and no guess */

    /* Set by kb_history_add(), which also gives a read its key's latest size and TTL. */
    kb_read_context read; /* of this read, or of the one that this change follows */
    uint8_t family;
    bool follows_read; /* it has a fill's place after that read */
    bool is_first_read;
    bool is_never_filled; /* though others of its family are */

    uint8_t miss_cause, notes; /* a recording's */
} kb_trace_event;

static inline bool kb_event_flushes(const kb_trace_event *event) {
    return event->kind == KB_OP_FLUSH_DATABASE || event->kind == KB_OP_FLUSH_ALL;
}

static inline int64_t kb_trace_deadline(int64_t now, int64_t ttl) {
    return ttl >= KB_TTL_FOREVER - now ? KB_TTL_FOREVER : now + ttl;
}

/* A key whose TTL the trace has not told has 0, and is stored with none. */
static inline int64_t kb_ttl_or_endless(int64_t ttl) {
    return ttl != 0 ? ttl : KB_TTL_FOREVER;
}

/* A config's what-ifs on TTLs. All zeros leaves them as they are. */
typedef struct kb_ttl_rule {
    int64_t fixed, most;
} kb_ttl_rule;

/* A TTL that is already past stays so. */
static inline int64_t kb_ruled_ttl(kb_ttl_rule rule, int64_t ttl) {
    if (rule.fixed != 0 && ttl > 0) {
        ttl = rule.fixed;
    }
    return rule.most != 0 && ttl > rule.most ? rule.most : ttl;
}

/* The deadline that a miss stores its key with. */
static inline int64_t kb_refill_deadline(kb_ttl_rule rule, const kb_trace_event *read) {
    return kb_trace_deadline(read->time, kb_ruled_ttl(rule, kb_ttl_or_endless(read->ttl)));
}

/* The first member of a handle. */
typedef struct kb_feed {
    kapasite_arena arena; /* once it has failed, the handle's figures are void */
    bool is_busy;         /* inside a call on the handle */
    bool is_doomed;       /* destroyed from inside one */

    const kb_footprint_model *footprint;
    uint64_t entry_overhead, seed;
    uint64_t untold_value_bytes; /* charged to a read that tells no size */
    bool takes_database_flushes;

    bool has_started;
    int64_t origin, now;
    kb_trace_event batch[KB_FEED_BATCH];
    kb_key_name names[KB_FEED_BATCH];
    size_t batch_count;
    void (*apply_batch)(struct kb_feed *feed);
} kb_feed;

/* Checks every field but the flags and the policies. */
kapasite_fault kb_check_replayed_cache(const kb_replay_config *config);

/* A zeroed handle of `size` bytes that starts with its feed, or NULL. */
void *kb_feed_new(const kb_replay_config *config, size_t size, void (*apply_batch)(kb_feed *feed));

/* Starts a call on the handle, unless it fails. */
kapasite_status kb_feed_enter(kb_feed *feed);

/* Ends the call. True if the handle must now be destroyed. */
bool kb_feed_leave(kb_feed *feed);

/* Whether the handle can be destroyed now. If not, that waits for the end of the call. */
bool kb_feed_may_close(kb_feed *feed);

/* Checks a step's time, and moves `now` on. */
kapasite_status kb_feed_set_time(kb_feed *feed, int64_t time);

/* Adds operations to the batch, and applies it whenever it is full. */
kapasite_status kb_feed_add(kb_feed *feed, const kb_operation *operations, size_t count,
                            size_t operation_size);

/* Applies what waits in the batch, and returns the arena's status. */
kapasite_status kb_feed_drain(kb_feed *feed);

/* A store on the trace's clock, with the arena's allocator, or NULL. */
kb_ttl_store *kb_trace_store_new(kapasite_arena *arena, kb_ttl_config config);

/* Whether a call on such a store succeeded. If it ran out of memory, so has the arena. */
static inline bool kb_trace_store_ok(kapasite_arena *arena, kapasite_status status) {
    if (status == KAPASITE_ERR_NO_MEMORY) {
        arena->status = status;
    }
    return status == KAPASITE_OK;
}

#endif
