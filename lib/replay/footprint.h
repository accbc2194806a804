/* What an entry costs each kind of cache. */
#ifndef KAPASITE_REPLAY_FOOTPRINT_H
#define KAPASITE_REPLAY_FOOTPRINT_H

#include <kapasite/replay_trace.h>

#include <stdbool.h>

typedef struct kb_item_shape {
    uint64_t key_bytes, value_bytes, members;
    uint64_t encoded_bytes; /* or 0 */
    uint32_t value_type, longest_member;
    bool has_member_ttls;
} kb_item_shape;

typedef struct kb_footprint_model {
    /* NULL for the key and the value alone. */
    uint64_t (*entry_bytes)(const struct kb_footprint_model *model, const kb_item_shape *item);
    uint64_t deadline_bytes; /* more, for an entry that has one */
    uint64_t fixed_bytes;
    const struct kb_redis_layout *redis;
} kb_footprint_model;

/* NULL for an unknown one. */
const kb_footprint_model *kb_footprint_model_of(uint32_t footprint);

#endif
