/* How much a store holds of one thing that can be limited: entries, real bytes or charged bytes. */
#ifndef KAPASITE_TTL_QUOTA_H
#define KAPASITE_TTL_QUOTA_H

#include <stdbool.h>
#include <stdint.h>

#define KB_NO_LIMIT UINT64_MAX

typedef enum kb_resource {
    KB_ENTRIES,
    KB_BYTES,
    KB_CHARGED,
    KB_RESOURCES
} kb_resource;

typedef struct kb_amounts {
    uint64_t of[KB_RESOURCES];
} kb_amounts;

typedef struct kb_quota {
    uint64_t used;
    /* What a put may not pass. That is the limit, except in a store that is still on its way down
     * to a lowered one, and in a shard, whose cap is what its cache has leased to it. */
    uint64_t cap;
    uint64_t limit;  /* to plan by; a shard's is its even share */
    uint64_t wanted; /* the cap that the last refused claim would have needed */
} kb_quota;

static inline bool kb_quota_covers(const kb_quota *quota, uint64_t more) {
    return quota->used + more >= more && quota->used + more <= quota->cap;
}

/* The same, and notes what a refusal would take to lift. */
static inline bool kb_quota_grants(kb_quota *quota, uint64_t more) {
    if (kb_quota_covers(quota, more)) {
        return true;
    }
    quota->wanted = quota->used + more >= more ? quota->used + more : KB_NO_LIMIT;
    return false;
}

#endif
