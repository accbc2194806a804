#include "cache/settings.h"

#include "core/arithmetic.h"
#include "core/os.h"

enum {
    SHARDS_FOR_PROCESSOR = 4,
    LEAST_USUAL_SHARDS = 16,
    MOST_USUAL_SHARDS = 64,
    /* A smaller shard would waste memory in part-filled slabs, and evict from a poor sample. */
    USUAL_SHARD_BYTES = 4 << 20,
    USUAL_SHARD_ENTRIES = 1024,
    /* Under these, the hit ratio falls, and resident memory passes the cap by over a fifth. */
    SMALLEST_SHARD_BYTES = 1 << 20,
    SMALLEST_SHARD_ENTRIES = 64,
};

static uint64_t usual_shards(const kb_ttl_config *store) {
    const uint64_t for_threads = (uint64_t)SHARDS_FOR_PROCESSOR * kapasite_os_processors();
    const uint64_t bytes = kapasite_min(store->max_bytes, store->max_charged_bytes);
    const uint64_t for_limits =
        kapasite_min(bytes / USUAL_SHARD_BYTES, store->max_entries / USUAL_SHARD_ENTRIES);
    return kapasite_min(kapasite_min(for_limits, MOST_USUAL_SHARDS),
                        kapasite_max(for_threads, LEAST_USUAL_SHARDS));
}

static uint32_t shards_for(const kb_ttl_config *store, uint64_t asked) {
    const uint64_t allowed = kapasite_min(store->max_bytes / SMALLEST_SHARD_BYTES,
                                          store->max_entries / SMALLEST_SHARD_ENTRIES);
    const uint64_t most = asked != 0 ? kapasite_min(asked, allowed) : usual_shards(store);
    return UINT32_C(1) << kapasite_highest_bit(kapasite_max(most, 1));
}

kapasite_fault kb_cache_settings_read(kb_cache_settings *settings, const kb_cache_config *given) {
    static const kb_cache_config defaults = {.struct_size = sizeof defaults};
    kb_cache_config config;
    kapasite_fault fault = kapasite_struct_in(&config, sizeof config, given ? given : &defaults,
                                              KAPASITE_SIZE_THROUGH(kb_cache_config, shards), 0);
    if (fault.text != NULL) {
        return fault;
    }
    if (config.reserved_pointer != NULL) {
        return kapasite_unsupported("reserved_pointer: must be NULL");
    }
    if (config.shards > KB_MAX_SHARDS) {
        return kapasite_invalid("shards: must be at most 256");
    }
    fault = kb_config_read(&settings->store, config.store);
    if (fault.text == NULL) {
        settings->shards = shards_for(&settings->store, config.shards);
    }
    return fault;
}

const char *kb_cache_config_check(const kb_cache_config *config) {
    kb_cache_settings settings;
    return kb_cache_settings_read(&settings, config).text;
}

kb_amounts kb_share_of(kb_amounts limits, uint32_t shards) {
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        const uint64_t limit = limits.of[resource];
        limits.of[resource] = limit == KB_NO_LIMIT ? limit : (limit - 1) / shards + 1;
    }
    return limits;
}
