#include "cache/lease.h"

#include "cache/warming.h"

void kb_note_peak(kb_cache *cache, uint64_t unused) {
    const uint64_t bytes = atomic_load(&cache->leased[KB_BYTES]) - unused;
    uint64_t peak = atomic_load(&cache->peak_bytes);
    while (peak < bytes && !atomic_compare_exchange_weak(&cache->peak_bytes, &peak, bytes)) {
    }
}

uint64_t kb_lease(kb_cache *cache, kb_resource resource, uint64_t wanted) {
    const uint64_t limit = kb_limit_on(cache, resource);
    uint64_t leased = atomic_load(&cache->leased[resource]);
    uint64_t granted = 0;
    do {
        granted = kapasite_min(wanted, limit - kapasite_min(limit, leased));
    } while (granted != 0 &&
             !atomic_compare_exchange_weak(&cache->leased[resource], &leased, leased + granted));
    return granted;
}

void kb_refund(kb_cache *cache, kb_amounts *room) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        if (room->of[resource] != 0) {
            atomic_fetch_sub(&cache->leased[resource], room->of[resource]);
            room->of[resource] = 0;
        }
    }
}

void kb_start_metering(kb_shard *shard, kb_resource resource) {
    if (!shard->is_metered[resource]) {
        kb_quota *quota = kb_quota_for(&shard->store, resource);
        atomic_fetch_add(&shard->cache->leased[resource], quota->used);
        quota->cap = quota->used;
        shard->is_metered[resource] = true;
    }
}

/* Bytes that go to another shard must not stay resident in this one. Returns those that do. */
static uint64_t shed_pages(kb_memory *memory) {
    kb_heap_trim(&memory->heap, memory->bytes.limit / 32);
    return kb_memory_ballast(memory);
}

void kb_take_spare(kb_shard *shard, kb_amounts *room) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        kb_quota *quota = kb_quota_for(&shard->store, resource);
        if (shard->is_metered[resource] && quota->cap > quota->used) {
            const uint64_t ballast = resource == KB_BYTES ? shed_pages(&shard->store.memory) : 0;
            const uint64_t kept = kapasite_min(quota->cap, quota->used + ballast);
            room->of[resource] += quota->cap - kept;
            quota->cap = kept;
        }
    }
}

bool kb_has_spare_slab(kb_shard *shard) {
    const uint64_t vacant = kb_vacant_bytes(shard);
    if (vacant < shard->barren_bytes) {
        shard->barren_bytes = vacant;
    }
    return vacant - shard->barren_bytes > shard->store.slabs.max_slab_size;
}

static bool has_slack(kb_shard *shard) {
    const bool has_spare_slab = kb_has_spare_slab(shard);
    return shard->store.entries.used == 0 ? kb_store_has_tables(&shard->store) : has_spare_slab;
}

/* It writes only what has changed, since all the notices share a few cache lines. */
static void post_notice(kb_shard *shard) {
    kb_notice *notice = shard->notice;
    const int64_t due = has_slack(shard) ? KB_HAS_SLACK : shard->store.tracker.quiet_until;
    if (due != atomic_load_explicit(&notice->due, memory_order_relaxed)) {
        atomic_store_explicit(&notice->due, due, memory_order_relaxed);
    }
    const uint64_t held = shard->store.entries.used;
    const uint64_t posted = atomic_load_explicit(&notice->entries, memory_order_relaxed);
    if ((held > posted ? held - posted : posted - held) > held / 32) {
        atomic_store_explicit(&notice->entries, held, memory_order_relaxed);
    }
}

KAPASITE_INLINE_CALLEES void kb_settle(kb_shard *shard) {
    kb_amounts spare = {0};
    kb_take_spare(shard, &spare);
    kb_refund(shard->cache, &spare);
    post_notice(shard);
    kb_post_hints(shard);
}
