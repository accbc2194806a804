#include "ttl/life.h"

#include "core/os.h"
#include "ttl/expiry/policies.h"
#include "ttl/limits.h"
#include "ttl/removal.h"

size_t kb_store_size(const kb_ttl_config *config) {
    return sizeof(kb_ttl_store) + kb_policy_for(config->expiry)->state_size;
}

bool kb_choose_secret(const kb_ttl_config *config, kb_secret *secret) {
    if (config->flags & KB_TTL_FIXED_HASH) {
        *secret = kb_secret_from_seed(config->hash_seed);
        return true;
    }
    return kapasite_os_entropy(secret->bytes, sizeof secret->bytes);
}

static kb_clock_kind clock_of(const kb_ttl_config *config) {
    if (config->flags & KB_TTL_MANUAL_CLOCK) {
        return KB_MANUAL_CLOCK;
    }
    return config->clock != NULL ? KB_CALLERS_CLOCK : KB_DEFAULT_CLOCK;
}

static void start_tracker(kb_ttl_store *store) {
    const kb_ttl_config *config = &store->config;
    const kb_policy *policy = kb_policy_for(config->expiry);
    store->tracker = (kb_tracker){
        .policy = policy,
        .state = memset(store + 1, 0, policy->state_size),
        .quiet_until = KB_TTL_FOREVER,
        .room = policy->capacity(0),
        .slabs = &store->slabs,
        .index = &store->index,
        .config = config,
        .reclaim = kb_reclaim_swept,
        .store = store,
        .random = kapasite_random_start(config->seed, config->rng, config->rng_context),
        .last_sweep = store->now,
    };
    if (policy->start != NULL) {
        policy->start(&store->tracker, store->now);
    }
}

void kb_store_start(kb_ttl_store *store, const kb_ttl_config *config, const kb_secret *secret) {
    const bool is_manual = config->flags & KB_TTL_MANUAL_CLOCK;
    const uint64_t size = kb_store_size(config);
    *store = (kb_ttl_store){
        .clock = clock_of(config),
        .now = is_manual ? 0 : INT64_MIN,
        .maybe_dead_until = is_manual ? 0 : KB_LAST_TICK,
        .eviction = {.slabs = &store->slabs,
                     .index = &store->index,
                     .memory = &store->memory,
                     .entries = &store->entries,
                     .charged = &store->charged,
                     .hits = &store->hits,
                     .misses = &store->misses},
        .spills.least_body = KB_LEAST_SPILLED_BODY,
        .memory = {.bytes.used = size,
                   .peak = size,
                   .allocator = kapasite_allocator_or_default(config->allocator),
                   .uses_heap = config->allocator == NULL},
        .config = *config,
        .holders = 1,
    };
    store->config.allocator = NULL; /* the caller's need not last */
    kb_index_start(&store->index, secret, config->max_bytes);
    kb_slabs_start(&store->slabs, config->max_bytes);
    start_tracker(store);
    kb_eviction_start(&store->eviction, config->entry_overhead);
    kb_set_limits(store, kb_limits_of(config));
}
