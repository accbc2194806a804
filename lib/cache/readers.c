#include "cache/readers.h"

enum {
    ADDED_READERS = 340, /* a group of 64 KiB */
    MOST_GROUPS = 12,
    STRAYS_BETWEEN_SEARCHES = 4096,
    SPINS_FOR_READER = 1024,
};

static kb_reader *claim_in_group(const kb_cache *cache, kb_reader_group *group) {
    for (uint32_t i = 0; i < group->count; i++) {
        uint32_t member = atomic_load(&group->readers[i].member);
        if (member == 0 &&
            atomic_compare_exchange_strong(&group->readers[i].member, &member, cache->member)) {
            uint32_t used = atomic_load(&group->used);
            while (used <= i && !atomic_compare_exchange_weak(&group->used, &used, i + 1)) {
            }
            return &group->readers[i];
        }
    }
    return NULL;
}

/* From the system, since a read takes nothing from a caller's allocator. Only the pages in use are
 * ever resident. */
static kb_reader_group *group_after(kb_reader_group *group) {
    kb_reader_group *next = atomic_load(&group->next);
    kb_reader_group *added =
        next == NULL ? kapasite_os_map(kb_reader_group_size(ADDED_READERS)) : NULL;
    if (added == NULL) {
        return next;
    }
    added->count = ADDED_READERS;
    if (atomic_compare_exchange_strong(&group->next, &next, added)) {
        return added;
    }
    kapasite_os_unmap(added, kb_reader_group_size(ADDED_READERS));
    return next;
}

KAPASITE_COLD kb_reader *kb_claim_reader(const kb_cache *cache) {
    _Atomic uint32_t *strays = kapasite_without_const(&cache->strays);
    if (atomic_load(strays) != 0 && atomic_fetch_add(strays, 1) % STRAYS_BETWEEN_SEARCHES != 0) {
        return NULL;
    }
    kb_reader_group *group = cache->readers;
    kb_reader *reader = claim_in_group(cache, group);
    for (int groups = 1; reader == NULL && !kb_is_shared(cache) && groups < MOST_GROUPS &&
                         (group = group_after(group)) != NULL;
         groups++) {
        reader = claim_in_group(cache, group);
    }
    atomic_store(strays, reader == NULL);
    if (reader != NULL) {
        reader->thread = kapasite_thread_pointer();
        _Atomic(kb_reader *) *bucket = kb_bucket_of_thread(cache, reader->thread);
        kb_reader *first = atomic_load(bucket);
        do {
            reader->next = first;
        } while (!atomic_compare_exchange_weak(bucket, &first, reader));
    }
    return reader;
}

void kb_drop_reader_groups(kb_cache *cache) {
    for (kb_reader_group *group = atomic_load(&cache->readers->next); group != NULL;) {
        kb_reader_group *next = atomic_load(&group->next);
        kapasite_os_unmap(group, kb_reader_group_size(ADDED_READERS));
        group = next;
    }
}

/* Orders the odd version before the loads of guards and cells that follow. */
static void fence_against_readers(kb_shard *shard) {
    atomic_fetch_add(&shard->version, 0);
}

void kb_await_readers(const kb_cache *cache, kb_shard *shard) {
    fence_against_readers(shard);
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (uint32_t spins = 0; atomic_load(&reader->guard) == shard->number + 1 &&
                                 atomic_load(&reader->member) == cache->member;
             spins++) {
            if (spins < SPINS_FOR_READER) {
                KAPASITE_RELAX();
            } else {
                kapasite_thread_yield();
            }
        }
    }
}

bool kb_has_holders(const kb_cache *cache, kb_shard *shard, const kb_spill *spill) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard) && kb_is_being_written(shard));
    if (atomic_load(&spill->holders) != 0) {
        return true;
    }
    fence_against_readers(shard);
    const uintptr_t wanted = kb_link_to(cache->state, spill) | KB_CELL_BITS;
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS; i++) {
            if ((atomic_load(&reader->cells[i]) | KB_CELL_BITS) == wanted) {
                return true;
            }
        }
    }
    return false;
}

void kb_count_holder(kb_shard *shard, kb_spill *spill, bool is_pin, int change) {
    const uint32_t holders = atomic_load(&spill->holders), pins = atomic_load(&spill->pins);
    KAPASITE_ASSERT(change > 0 || (holders > 0 && (pins > 0 || !is_pin)));
    atomic_store_explicit(&spill->holders, holders + (uint32_t)change, memory_order_relaxed);
    if (!is_pin) {
        return;
    }
    atomic_store_explicit(&spill->pins, pins + (uint32_t)change, memory_order_relaxed);
    if ((pins == 0 || pins + (uint32_t)change == 0) && kb_spill_is_large(spill)) {
        atomic_fetch_add(&shard->pinned_bytes, (uint64_t)((int64_t)change * spill->block.size));
    }
}

void kb_count_cells(const kb_cache *cache, kb_shard *shard, kb_spill *spill) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard));
    fence_against_readers(shard);
    const uintptr_t wanted = kb_link_to(cache->state, spill) | KB_CELL_PIN;
    kb_reader_walk walk = kb_walk_readers(cache);
    for (kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS; i++) {
            uintptr_t cell = atomic_load(&reader->cells[i]);
            while ((cell | KB_CELL_PIN) == wanted) {
                if (atomic_compare_exchange_weak(&reader->cells[i], &cell,
                                                 cell | KB_CELL_COUNTED)) {
                    kb_count_holder(shard, spill, cell & KB_CELL_PIN, 1);
                    break;
                }
            }
        }
    }
}

/* Whether a cell before this one pins the same spill. */
static bool is_pinned_earlier(const kb_cache *cache, const _Atomic uintptr_t *cell, uintptr_t pin) {
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS; i++) {
            if (&reader->cells[i] == cell) {
                return false;
            }
            if (atomic_load(&reader->cells[i]) == pin &&
                atomic_load(&reader->pinned_sizes[i]) != 0) {
                return true;
            }
        }
    }
    return false;
}

uint64_t kb_pinned_bytes(const kb_cache *cache) {
    uint64_t bytes = 0;
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        bytes += atomic_load(&kb_shard_at(cache, number)->pinned_bytes);
    }
    kb_reader_walk walk = kb_walk_readers(cache);
    for (const kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        for (size_t i = 0; i < KB_CELLS; i++) {
            const uintptr_t cell = atomic_load(&reader->cells[i]);
            if ((cell & KB_CELL_BITS) == KB_CELL_PIN &&
                !is_pinned_earlier(cache, &reader->cells[i], cell)) {
                bytes += atomic_load(&reader->pinned_sizes[i]);
            }
        }
    }
    return bytes;
}
