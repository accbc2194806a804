/* The cache's budget. A shard's cap is what it has leased, so the caps never add up to more than a
 * limit. Bytes are always metered, for the peak; entries and charges from their first limit on. */
#ifndef KAPASITE_CACHE_LEASE_H
#define KAPASITE_CACHE_LEASE_H

#include "cache/shard.h"
#include "ttl/life.h"

/* What the cache's one block holds besides its stores' handles, which count themselves. */
static inline uint64_t kb_bytes_beside_stores(const kb_cache *cache) {
    return cache->size - kb_shard_count(cache) * kb_store_size(&cache->config);
}

static inline uint64_t kb_limit_on(const kb_cache *cache, kb_resource resource) {
    return atomic_load(&cache->limits[resource]);
}

/* How far a lowered limit is passed. */
static inline uint64_t kb_excess_of(const kb_cache *cache, kb_resource resource) {
    const uint64_t leased = atomic_load(&cache->leased[resource]);
    return leased - kapasite_min(leased, kb_limit_on(cache, resource));
}

/* Takes as much of `wanted` as is left, and returns that. */
uint64_t kb_lease(kb_cache *cache, kb_resource resource, uint64_t wanted);

/* Counts the leased bytes, less those that the caller has not used, towards the peak. */
void kb_note_peak(kb_cache *cache, uint64_t unused);

/* Returns `room` to the budget, and zeroes it. */
void kb_refund(kb_cache *cache, kb_amounts *room);

/* The rest take a locked shard. */

/* Leases what the shard holds, whatever the limit, and makes it ask for more from now on. */
void kb_start_metering(kb_shard *shard, kb_resource resource);

/* Moves what the shard has leased and does not use into `room`. */
void kb_take_spare(kb_shard *shard, kb_amounts *room);

/* Refunds that, and brings the shard's notice and hints up to date. */
void kb_settle(kb_shard *shard);

/* Whether compaction may free a slab, by the slots vacated since it last could not. */
bool kb_has_spare_slab(kb_shard *shard);

static inline uint64_t kb_vacant_bytes(const kb_shard *shard) {
    return shard->store.slabs.slot_bytes - shard->store.slabs.used_bytes;
}

#endif
