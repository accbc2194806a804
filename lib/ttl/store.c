/* A store's life, and its clock. */
#include "ttl/store.h"

#include "core/os.h"
#include "ttl/config.h"
#include "ttl/removal.h"

_Static_assert(sizeof(kb_ttl_store) < 16384, "a new store takes under 16 KiB");

static int64_t monotonic_clock(void *context) {
    (void)context;
    return kapasite_os_monotonic_ms();
}

static kb_clock_fn choose_clock(const kb_ttl_config *config) {
    if (config->flags & KB_TTL_MANUAL_CLOCK) {
        return NULL;
    }
    return config->clock != NULL ? config->clock : monotonic_clock;
}

static bool choose_secret(const kb_ttl_config *config, kb_secret *secret) {
    if (config->flags & KB_TTL_FIXED_HASH) {
        *secret = kb_secret_from_seed(config->hash_seed);
        return true;
    }
    return kapasite_os_entropy(secret->bytes, sizeof secret->bytes);
}

static bool may_evict(const kb_ttl_config *config) {
    const uint64_t limits = config->max_entries & config->max_bytes & config->max_charged_bytes;
    return limits != UINT64_MAX && !(config->flags & KB_TTL_REFUSE_WHEN_FULL);
}

static void start(kb_ttl_store *store, const kb_ttl_config *config, const kb_memory *memory,
                  const kb_secret *secret) {
    const kb_policy *const policies[] = {
        [KB_EXPIRY_ORDERED] = &kb_ordered_policy,
        [KB_EXPIRY_SAMPLED] = &kb_sampled_policy,
        [KB_EXPIRY_LAZY] = &kb_lazy_policy,
    };
    const int64_t first_tick = config->flags & KB_TTL_MANUAL_CLOCK ? 0 : INT64_MIN;
    *store = (kb_ttl_store){
        .max_credit = may_evict(config) ? KB_MAX_CREDIT : 0,
        .now = first_tick,
        .maybe_dead_until = config->flags & KB_TTL_MANUAL_CLOCK ? first_tick : KB_LAST_TICK,
        .clock = choose_clock(config),
        .config = *config,
        .policy = policies[config->expiry],
        .memory = *memory,
        .trackable = policies[config->expiry]->capacity(0),
        .holders = 1,
        .last_sweep = first_tick,
        .random = kapasite_random_start(config->seed, config->rng, config->rng_context),
        .sampler.next_cycle = kb_time_after(first_tick, config->sample_period),
    };
    kb_index_start(&store->index, secret, memory->cap);
    kb_slabs_start(&store->slabs, memory->cap);
    kb_wheel_start(&store->wheel, &store->pages, &store->slabs);
}

kapasite_status kb_ttl_store_create(const kb_ttl_config *config, kb_ttl_store **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_ttl_config settings;
    kapasite_status status = kb_config_read(&settings, config).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_secret secret;
    if (!choose_secret(&settings, &secret)) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    kb_memory memory = {kapasite_allocator_or_default(settings.allocator),
                        .cap = settings.max_bytes};
    kb_ttl_store *store = kb_memory_take(&memory, sizeof *store, &status);
    if (store != NULL) {
        start(store, &settings, &memory, &secret);
        *out = store;
    }
    return status;
}

void kb_store_let_go(kb_ttl_store *store) {
    if (--store->holders == 0) {
        kapasite_release(&store->memory.allocator, store, sizeof *store);
    }
}

void kb_ttl_store_destroy(kb_ttl_store *store) {
    if (store == NULL) {
        return;
    }
    if (kb_enter(store) != KAPASITE_OK) {
        store->doomed = true;
        return;
    }
    kb_remove_all(store);
    store->state = KB_CLOSED;
    kb_store_let_go(store);
}

kapasite_status kb_ttl_store_now(const kb_ttl_store *store, int64_t *now) {
    const kapasite_status status = now == NULL ? KAPASITE_ERR_INVALID : kb_enter_to_read(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    *now = store->now;
    return kb_leave_reading(store, KAPASITE_OK);
}

kapasite_status kb_ttl_store_set_time(kb_ttl_store *store, int64_t now) {
    const kapasite_status status = kb_enter(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (store->clock != NULL || now < store->now) {
        return kb_leave(store, KAPASITE_ERR_INVALID);
    }
    kb_advance_time(store, now);
    return kb_leave(store, KAPASITE_OK);
}
