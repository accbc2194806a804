#include "cache/blocks.h"

#include "cache/arena.h"
#include "cache/budget.h"
#include "cache/readers.h"
#include "ttl/write.h"

static kb_cache *cache_of(kb_host *host) {
    return kb_follow(host, 0);
}

static kb_block *take_block(kb_host *host, kb_memory *memory, kb_block header,
                            kapasite_status *status) {
    const kb_cache *cache = cache_of(host);
    KAPASITE_ASSERT(kb_is_locked(cache, kb_shard_at(cache, memory->shard)));
    kb_block *block = NULL;
    header.shard = header.heap = memory->shard;
    header.flags = memory->is_ledger ? KB_BLOCK_LEDGER : 0;
    if (cache->arena != NULL) {
        header.source = KB_FROM_ARENA;
        block = kb_arena_take(cache->arena, memory->shard, header.size);
        memory->wanted_run = block == NULL ? header.size : 0;
        *status = KB_NO_ROOM;
    } else if (!cache->has_own_memory) {
        header.source = KB_FROM_ALLOCATOR;
        block = kapasite_allocate(&cache->allocator, header.size);
    } else if (header.kind == KB_SPILL && header.size >= KB_LARGE_SIZE) {
        header.source = KB_FROM_LARGE_HEAP;
        block = kb_heap_take(cache->large_heap, header.size);
    } else {
        header.source = KB_FROM_SHARD_HEAP;
        block = kb_heap_take(memory->heap, header.size);
    }
    if (block != NULL) {
        *block = header;
    }
    return block;
}

static void give_back_block(kb_host *host, kb_memory *memory, kb_block *block) {
    const kb_cache *cache = cache_of(host);
    kb_shard *shard = kb_shard_at(cache, memory->shard);
    KAPASITE_ASSERT(kb_is_locked(cache, shard) && block->shard == memory->shard);
    if (cache->is_guarded && block->kind != KB_SPILL && !memory->is_ledger) {
        KAPASITE_ASSERT(kb_is_being_written(shard));
        kb_await_readers(cache, shard);
    }
    switch (block->source) {
    case KB_FROM_ARENA:
        kb_arena_give_back(cache->arena, (kb_extent){kb_arena_unit_of(cache->arena, block),
                                                     block->size / KB_UNIT, memory->shard});
        break;
    case KB_FROM_ALLOCATOR:
    case KB_FROM_OUTSIDE:
        kapasite_release(&cache->allocator, block, block->size);
        break;
    case KB_FROM_LARGE_HEAP:
        kb_heap_give_back(cache->large_heap, block, block->size);
        break;
    default:
        kb_heap_give_back(kb_heap_of(kb_shard_at(cache, block->heap)), block, block->size);
    }
}

static bool is_held(kb_host *host, const kb_block *block) {
    const kb_cache *cache = cache_of(host);
    if (block->flags & (KB_BLOCK_LEDGER | KB_BLOCK_DETACHED)) {
        return block->flags & KB_BLOCK_DETACHED;
    }
    return kb_has_holders(cache, kb_shard_at(cache, block->shard), (const void *)block);
}

static bool may_move(kb_host *host, kb_memory *memory, const kb_block *block) {
    return kb_block_shard(block) == memory->shard &&
           !(block->kind == KB_SPILL && is_held(host, block));
}

static kb_farewell *farewell_of(kb_spill *spill) {
    return kb_follow(spill->body, kb_pair_size(spill->key_size, spill->value_size));
}

void kb_note_departure(const kb_cache *cache, kb_spill *spill, uint32_t cause,
                       kb_farewell farewell) {
    if (kb_has_listener(cache)) {
        spill->block.flags =
            (uint8_t)(spill->block.flags % KB_BLOCK_CAUSE + cause * KB_BLOCK_CAUSE);
        *farewell_of(spill) = farewell;
    }
}

kb_entry kb_describe_departed(kb_spill *spill, int64_t now) {
    const kb_pair pair = kb_spill_pair(spill);
    const kb_farewell farewell = *farewell_of(spill);
    const uint32_t cause = spill->block.flags / KB_BLOCK_CAUSE;
    return (kb_entry){
        .filled_size = sizeof(kb_entry),
        .cause = cause,
        .key = pair.key,
        .key_size = pair.key_size,
        .value = pair.value,
        .value_size = pair.value_size,
        .deadline = farewell.deadline,
        /* One that has joined another call's queue may have expired after that call's time. */
        .time_left = cause == KB_CAUSE_EXPIRED ? 0 : kb_time_left(farewell.deadline, now),
        .charge = farewell.charge,
    };
}

void kb_stop_counting(kb_shard *shard, kb_spill *spill) {
    kb_memory *memory = &shard->store.table.memory;
    if (!(spill->block.flags & KB_BLOCK_UNCOUNTED)) {
        memory->bytes.used -= kb_block_cost(memory, spill->block.size);
        spill->block.flags |= KB_BLOCK_UNCOUNTED;
    }
}

void kb_free_spill(kb_shard *shard, kb_spill *spill) {
    kb_memory *memory = &shard->store.table.memory;
    if (spill->block.flags & KB_BLOCK_UNCOUNTED) {
        memory->bytes.used += kb_block_cost(memory, spill->block.size);
    }
    kb_memory_give_back(memory, &spill->block);
}

void kb_dispose_of(kb_shard *shard, kb_spill *spill) {
    KAPASITE_ASSERT((spill->block.flags & KB_BLOCK_DETACHED) && atomic_load(&spill->holders) == 0);
    if (spill->block.flags >= KB_BLOCK_CAUSE) {
        kb_add_departure(&shard->departed, spill);
    } else {
        kb_free_spill(shard, spill);
    }
}

static void adopt(kb_host *host, kb_memory *memory, kb_block *block, const kb_entry *entry) {
    const kb_cache *cache = cache_of(host);
    kb_shard *shard = kb_shard_at(cache, memory->shard);
    kb_spill *spill = (void *)block;
    if (memory->is_ledger) {
        kb_memory_give_back(memory, block);
        return;
    }
    KAPASITE_ASSERT(kb_is_being_written(shard));
    block->flags |= KB_BLOCK_DETACHED;
    kb_note_departure(cache, spill, entry->cause, (kb_farewell){entry->deadline, entry->charge});
    kb_count_cells(cache, shard, spill);
    if (atomic_load(&spill->holders) == 0) {
        kb_dispose_of(shard, spill);
    } else if (atomic_load(&spill->pins) != 0 && !kb_spill_is_large(spill) &&
               !kb_is_shared(cache)) {
        kb_stop_counting(shard, spill);
    }
}

const kb_host kb_cache_host = {take_block, give_back_block, is_held, may_move, adopt};

void kb_reassign_spill(const kb_cache *cache, kb_shard *from, kb_shard *to, kb_spill *spill) {
    const bool is_counted = !(spill->block.flags & KB_BLOCK_UNCOUNTED);
    const uint64_t cost =
        is_counted ? kb_block_cost(&from->store.table.memory, spill->block.size) : 0;
    from->store.table.memory.bytes.used -= cost;
    to->store.table.memory.bytes.used += cost;
    if (atomic_load(&spill->pins) != 0 && kb_spill_is_large(spill)) {
        atomic_fetch_add(&to->pinned_bytes, spill->block.size);
        atomic_fetch_sub(&from->pinned_bytes, spill->block.size);
    }
    __atomic_store_n(&spill->block.shard, (uint8_t)to->number, __ATOMIC_RELAXED);
    if (cache->arena != NULL) {
        kb_arena_set_owner(cache->arena, &spill->block, to->number);
    }
}

void kb_label_arena_block(kb_block *block, size_t size, uint32_t shard, uint32_t flags) {
    block->size = (uint32_t)size;
    block->source = KB_FROM_ARENA;
    block->flags = (uint8_t)flags;
    __atomic_store_n(&block->shard, (uint8_t)shard, __ATOMIC_RELAXED);
}

bool kb_is_in_other_heap(const kb_block *block) {
    return block->source == KB_FROM_SHARD_HEAP && block->heap != block->shard;
}

kb_spill *kb_take_outside_spill(const kb_cache *cache, kb_bytes key, kb_bytes value) {
    const size_t size = sizeof(kb_spill) + kb_pair_size(key.size, value.size) + sizeof(kb_farewell);
    kb_spill *spill = kapasite_allocate(&cache->allocator, size);
    if (spill != NULL) {
        spill->block = (kb_block){.size = (uint32_t)size,
                                  .kind = KB_SPILL,
                                  .source = KB_FROM_OUTSIDE,
                                  .flags = KB_BLOCK_DETACHED | KB_BLOCK_UNCOUNTED};
        atomic_init(&spill->holders, 0);
        atomic_init(&spill->pins, 0);
        kb_spill_fill(spill, key, value);
    }
    return spill;
}

/* The heap may keep a `part` of the room that the cache has to spare. */
static void trim_heap(const kb_cache *cache, kb_heap *heap, uint32_t part, bool at_rest) {
    if (kb_heap_dirty(heap) <= kb_heap_dirty_at_rest(heap)) {
        return;
    }
    size_t kept =
        at_rest ? kb_heap_dirty_at_rest(heap) : kb_heap_dirty_in_use(heap, 0, kb_heap_used(heap));
    if (!at_rest && kb_heap_dirty(heap) > kept) {
        const uint64_t limit = kb_limit_on(cache, KB_BYTES);
        const uint64_t spare = limit - kapasite_min(limit, kb_leased(cache, KB_BYTES));
        kept = kb_heap_dirty_in_use(heap, spare / part, kb_heap_used(heap));
    }
    kb_heap_trim(heap, kept);
}

void kb_trim_shard_heap(const kb_cache *cache, kb_shard *shard, bool at_rest) {
    if (cache->large_heap != NULL) {
        trim_heap(cache, kb_heap_of(shard), 8 * kb_shards_made(cache), at_rest);
    }
}

void kb_trim_large_heap(const kb_cache *cache, bool at_rest) {
    if (cache->large_heap != NULL) {
        trim_heap(cache, cache->large_heap, 1, at_rest);
    }
}

void kb_trim_heaps(const kb_cache *cache, bool at_rest) {
    for (uint32_t number = 0; cache->large_heap != NULL && number < kb_shards_made(cache);
         number++) {
        kb_trim_shard_heap(cache, kb_shard_at(cache, number), at_rest);
    }
    kb_trim_large_heap(cache, at_rest);
}

void kb_prefault_spill(kb_spill *spill) {
    if (spill->block.source == KB_FROM_LARGE_HEAP && kb_heap_block_is_fresh(spill)) {
        kapasite_os_prefault(spill, spill->block.size);
    }
}
