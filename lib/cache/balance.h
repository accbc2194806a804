/* How many shards a cache uses, and the moving of homes between them.
 *
 * More shards let more threads write at once. Fewer waste less memory, and evict from a better
 * sample. So a cache uses as many as its limits are good for, and fewer while it is evicting from
 * only a few entries. A private one starts with one, and grows once it is written to in earnest.
 *
 * With n shards, a home's place is its number modulo n. It moves with both shards locked: its
 * entries and notes are copied, its route is changed by one store, and the originals are taken out.
 * If that fails or is cut short, each shard drops whatever does not lead to it. */
#ifndef KAPASITE_CACHE_BALANCE_H
#define KAPASITE_CACHE_BALANCE_H

#include "cache/state.h"

/* The most shards that limits are good for, of so many homes. */
uint32_t kb_shards_for_limits(kb_amounts limits, uint32_t homes, bool was_asked);

/* The bytes of a shard, with what follows it. */
size_t kb_shard_size(bool is_shared, bool has_own_memory);

/* Starts the next shard at `shard`, which is aligned, and zeroed. */
void kb_start_shard(kb_cache *cache, kb_shard *shard);

/* The store that a new shard has. */
void kb_start_shard_store(kb_cache *cache, kb_shard *shard, kb_ttl_store *store);

/* A shard that a private cache has added. */
void kb_free_added_shard(kb_cache *cache, kb_shard *shard);

/* Whether the routes are to lead to fewer or more shards. It takes no lock. */
bool kb_wants_other_shards(const kb_cache *cache);

/* Decides on the count, and moves a bounded number of entries towards it. It waits for no lock, and
 * none may be held. */
void kb_balance(kb_cache *cache);

/* The same with the control lock held, deciding alone. */
void kb_choose_shard_count(kb_cache *cache);

/* Balances if there is a need. It follows each so many puts, each large one and each sweep. */
void kb_review_shards(kb_cache *cache);

/* Whether a record of the shard's store, or of its ledger, is where the routes lead. */
bool kb_belongs_in(const kb_cache *cache, const kb_shard *shard, const kb_ttl_store *store,
                   kb_record *record);

#endif
