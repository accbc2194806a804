/* A caller's operation, checked and reduced to what a cache needs. It borrows nothing. */
#ifndef KAPASITE_REPLAY_ACTION_H
#define KAPASITE_REPLAY_ACTION_H

#include "replay/footprint.h"

#include <stdbool.h>

#define KB_MOST_TRACE_TIME (INT64_C(1) << 60)

/* A key of any length, as a short one: the kind that a store is quickest with. */
typedef struct kb_digest {
    uint64_t hash;
    uint32_t more_hash;
    uint16_t last_hash, database;
} kb_digest;

_Static_assert(sizeof(kb_digest) == 16, "a digest has no padding, so its bytes can be a key");

typedef struct kb_replay_action {
    kb_digest key;
    int64_t time; /* since the first step */
    int64_t ttl;
    /* The entry with the least value, and what its own adds. Neither pays for a deadline. */
    uint64_t key_charge, value_charge;
    uint32_t repeats;
    uint8_t kind, conditions;
    uint8_t notes; /* for whoever keeps the action */
    bool tells_size;
} kb_replay_action;

/* Turns one trace's steps into actions. */
typedef struct kb_intake {
    const kb_footprint_model *footprint;
    uint64_t entry_overhead, seed;
    uint64_t untold_value_bytes; /* charged to a read that tells no size */
    bool has_started;
    int64_t origin, now;
} kb_intake;

/* Checks a step's arguments, and moves `now` on. */
static inline kapasite_status kb_intake_step(kb_intake *intake, int64_t time,
                                             const kb_operation *operations, size_t count,
                                             size_t operation_size) {
    if (time > KB_MOST_TRACE_TIME || time < -KB_MOST_TRACE_TIME ||
        (count != 0 && (operations == NULL || operation_size < sizeof(kb_operation)))) {
        return KAPASITE_ERR_INVALID;
    }
    intake->origin = intake->has_started ? intake->origin : time;
    intake->has_started = true;
    intake->now = time - intake->origin > intake->now ? time - intake->origin : intake->now;
    return KAPASITE_OK;
}

/* Reads element `index` of a step that has been checked. */
kapasite_status kb_intake_action(const kb_intake *intake, const kb_operation *operations,
                                 size_t index, size_t operation_size, kb_replay_action *action);

static inline bool kb_action_writes(const kb_replay_action *action) {
    return action->kind >= KB_OP_WRITE && action->kind <= KB_OP_INCREMENT;
}

static inline bool kb_action_flushes(const kb_replay_action *action) {
    return action->kind >= KB_OP_FLUSH_DATABASE;
}

static inline int64_t kb_trace_deadline(int64_t now, int64_t ttl) {
    return ttl >= KB_TTL_FOREVER - now ? KB_TTL_FOREVER : now + ttl;
}

#endif
