#include "cache/inside/invariants.h"

#include "cache/arena.h"
#include "cache/balance.h"
#include "cache/ledger.h"
#include "cache/shard.h"
#include "support/test.h"
#include "ttl/invariants.h"

static uint64_t bytes_in_arena(const kb_cache *cache, const kb_shard *shard) {
    const kb_arena *arena = cache->arena;
    uint64_t units = 0;
    for (size_t unit = 0; unit < arena->unit_count;) {
        const kb_extent extent = kb_arena_extent(arena, unit, arena->unit_count);
        unit = extent.first + extent.count;
        if (extent.owner == shard->number) {
            require(kb_arena_block(arena, extent.first)->size == extent.count * KB_UNIT);
            units += extent.count;
        }
    }
    return units * KB_UNIT;
}

static void check_entries(const kb_cache *cache, kb_shard *shard, bool has_lent) {
    kb_ttl_store *store = &shard->store;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&store->table.slabs, &cursor)).record != NULL;) {
        require(kb_belongs_in(cache, shard, store, entry.record));
        if (kb_is_spilled(entry.record)) {
            const kb_spill *spill = kb_spill_of(store, entry.record);
            require(spill->block.shard == shard->number && spill->block.flags == 0);
            require(has_lent || atomic_load(&spill->holders) == 0);
        }
    }
}

static void check_shard(kb_cache *cache, kb_shard *shard, bool has_lent) {
    const kb_memory *memory = &shard->store.table.memory;
    const uint64_t bytes = check_structures(&shard->store);
    require(has_lent || memory->block_overhead != 0 ? bytes <= memory->bytes.used
                                                    : bytes == memory->bytes.used);
    require(memory->bytes.used <= memory->bytes.cap);
    require(memory->bytes.cap == atomic_load(&cache->summaries[shard->number].leased[KB_BYTES]));
    check_entries(cache, shard, has_lent);
    const kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    if (ledger != NULL) {
        require(check_structures(ledger) == ledger->table.memory.bytes.used);
        require(ledger->table.entries.used == shard->notes);
    }
    if (ledger != NULL && kb_is_shared(cache)) {
        require(bytes_in_arena(cache, shard) ==
                memory->bytes.used + ledger->table.memory.bytes.used);
    }
}

void check_cache(kb_cache *cache, bool has_lent) {
    kb_ttl_stats stats;
    kb_fetch_stats loads;
    assert_ok(kb_cache_stats(cache, &stats, sizeof stats));
    assert_ok(kb_cache_fetch_stats(cache, &loads, sizeof loads));
    require(stats.puts == stats.held_entries + stats.replaced + stats.removed + stats.evicted +
                              stats.cleared + stats.expired_on_access + stats.expired_by_sweep +
                              stats.expired_at_limit);
    require(loads.loads == loads.finished + loads.failed + loads.overtaken + loads.running);
    require(loads.waiting == 0 && (has_lent || loads.running == 0));
    require(has_lent || loads.pinned_bytes == 0);
    require(atomic_load(&cache->state->restores) == 0 &&
            atomic_load(&cache->state->moving_from) == 0);
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        require(atomic_load(&cache->state->reserved[resource]) == 0);
    }
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_shard *shard = kb_shard_at(cache, number);
        kb_lock(cache, shard);
        check_shard(cache, shard, has_lent);
        kb_unlock(cache, shard);
    }
}
