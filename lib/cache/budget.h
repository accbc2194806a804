/* The cache's limits, as its shards lease them. A shard's cap is what it has leased, and
 *
 *     the shards' leases + `reserved` + (for bytes) `fixed_bytes` <= the limit,
 *
 * unless that has just been lowered. Bytes are always metered, for the peak; entries and charges
 * from their first limit on.
 *
 * To lease more, a shard raises its figure and then adds up everyone's. Both are sequentially
 * consistent, so of two shards that want the last room at least one sees the other, and backs off.
 * Room that passes between two figures is added to one before it is taken from the other. A count
 * of such transfers tells whoever is adding up that they may have missed it in both.
 *
 * While there is plenty left a shard leases ahead, so that its puts seldom write a figure that
 * others read. Near the limit it holds just what it uses, and the others can call in the rest. */
#ifndef KAPASITE_CACHE_BUDGET_H
#define KAPASITE_CACHE_BUDGET_H

#include "cache/state.h"

uint64_t kb_leased(const kb_cache *cache, kb_resource resource);

/* How far each lowered limit is passed. */
kb_amounts kb_excess(const kb_cache *cache);

static inline bool kb_is_nothing(kb_amounts amounts) {
    return (amounts.of[KB_ENTRIES] | amounts.of[KB_BYTES] | amounts.of[KB_CHARGED]) == 0;
}

/* Room that one call has gathered, and that no one else may lease while it has no lock. */
typedef struct kb_reserve {
    kb_amounts amounts;
    uint32_t forks; /* the cache's count when it was opened */
    bool is_open;
} kb_reserve;

/* False if another call on a shared cache has the one reserve there is. */
bool kb_open_reserve(const kb_cache *cache, kb_reserve *reserve);
void kb_close_reserve(const kb_cache *cache, kb_reserve *reserve);

/* The rest take locked shards. */

/* Raises the shard's cap by as much of `wanted` as is left, and returns that. */
uint64_t kb_lease(const kb_cache *cache, kb_shard *shard, kb_resource resource, uint64_t wanted);

/* The same, out of a reserve. */
uint64_t kb_draw(const kb_cache *cache, kb_shard *shard, kb_reserve *reserve, kb_resource resource,
                 uint64_t wanted);

/* Raises its cap on bytes whatever the limit. */
void kb_overdraw(const kb_cache *cache, kb_shard *shard, uint64_t bytes);

/* Turns bytes that it has to spare into the cache's `fixed_bytes`. */
void kb_fix_spare_bytes(const kb_cache *cache, kb_shard *shard, uint64_t bytes);

/* These take all that a shard has leased and does not use. It goes to the shard `to`, or to an open
 * reserve, or back to the cache. */
void kb_transfer_spare(const kb_cache *cache, kb_shard *from, kb_shard *to);
void kb_reserve_spare(const kb_cache *cache, kb_shard *from, kb_reserve *reserve);
void kb_refund_spare(const kb_cache *cache, kb_shard *from);

/* Brings the shard's lease and summary up to date. */
void kb_settle(const kb_cache *cache, kb_shard *shard);

/* The same for two shards, after entries or spills have gone from one to the other. */
void kb_settle_move(const kb_cache *cache, kb_shard *from, kb_shard *to);

/* After a rebuild, whatever its figures were. */
void kb_reset_lease(const kb_cache *cache, kb_shard *shard);

/* Tells the store its share of the limits, by which it sizes its slabs and its eviction. */
void kb_plan_shard(const kb_cache *cache, kb_shard *shard);

/* Whether compaction may free a slab, by the slots vacated since it last could not. */
bool kb_has_spare_slab(kb_shard *shard);

static inline uint64_t kb_vacant_bytes(const kb_shard *shard) {
    return shard->store.table.slabs.slot_bytes - shard->store.table.slabs.used_bytes;
}

static inline uint64_t kb_spare_of(kb_shard *shard, kb_resource resource) {
    const kb_quota *quota = kb_quota_for(&shard->store.table, resource);
    return quota->cap - kapasite_min(quota->cap, quota->used);
}

#endif
