#include "cache/handle.h"

#include "cache/balance.h"
#include "cache/recovery.h"
#include "cache/shard.h"
#include "cache/waiters.h"
#include "ttl/config.h"

enum {
    HOMES_FOR_PROCESSOR = 2,
    LEAST_USUAL_HOMES = 16,
    MOST_USUAL_HOMES = 64,
    LEAST_BYTES_FOR_HOME = 8 << 10, /* or their tables would be much of a small cache */
};

static uint32_t homes_for(uint64_t asked, uint64_t max_bytes) {
    uint64_t homes = asked;
    if (asked == 0) {
        homes = (uint64_t)HOMES_FOR_PROCESSOR * kapasite_os_processors();
        homes = kapasite_min(kapasite_max(homes, LEAST_USUAL_HOMES), MOST_USUAL_HOMES);
    }
    return UINT32_C(1) << kapasite_highest_bit(
               kapasite_min(homes, max_bytes / LEAST_BYTES_FOR_HOME));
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
        settings->homes = homes_for(config.shards, settings->store.max_bytes);
        settings->has_asked_for_shards = config.shards != 0;
    }
    return fault;
}

kb_layout kb_layout_for(uint32_t homes, uint32_t reader_count) {
    kb_layout layout = {.routes = sizeof(kb_cache_state), .reader_count = reader_count};
    layout.shard_links = layout.routes + homes * sizeof(kb_link);
    layout.summaries = kb_whole_lines(layout.shard_links + homes * sizeof(kb_link));
    layout.readers = kb_whole_lines(layout.summaries + homes * sizeof(kb_summary));
    layout.first_shard = layout.readers + kb_reader_group_size(reader_count);
    return layout;
}

kb_cache *kb_make_handle(const kb_cache_settings *settings, size_t more) {
    const kb_ttl_config *config = &settings->store;
    const kapasite_allocator allocator = kapasite_allocator_or_default(config->allocator);
    const size_t size = KB_CACHE_LINE + sizeof(kb_cache) + more;
    void *memory = kapasite_allocate(&allocator, size);
    if (memory == NULL) {
        return NULL;
    }
    kb_cache *cache = kb_follow(memset(memory, 0, size), -(uintptr_t)memory % KB_CACHE_LINE);
    cache->host = kb_cache_host;
    cache->home_mask = settings->homes - 1;
    cache->clock = kb_clock_of(config);
    cache->is_guarded = config->allocator != NULL || KAPASITE_CHECKS_RACES;
    cache->is_plain = cache->clock == KB_DEFAULT_CLOCK && !cache->is_guarded;
    cache->has_asked_for_shards = settings->has_asked_for_shards;
    cache->config = *config;
    cache->config.allocator = NULL; /* the caller's need not last */
    cache->allocator = allocator;
    cache->has_own_memory = config->allocator == NULL;
    cache->memory = memory;
    cache->size = size;
    cache->fork_watcher.context = cache;
    kb_reset_waiters(cache);
    return cache;
}

void kb_free_handle(kb_cache *cache) {
    const kapasite_allocator allocator = cache->allocator;
    kapasite_release(&allocator, cache->memory, cache->size);
}

void kb_attach_state(kb_cache *cache, kb_cache_state *state, const kb_layout *layout) {
    cache->state = state;
    cache->routes = kb_follow(state, layout->routes);
    cache->shards = kb_follow(state, layout->shard_links);
    cache->summaries = kb_follow(state, layout->summaries);
    cache->readers = kb_follow(state, layout->readers);
}

void kb_start_state(kb_cache *cache, const kb_layout *layout, uint32_t shards,
                    uint64_t fixed_bytes) {
    kb_cache_state *state = cache->state;
    const kb_amounts limits = kb_limits_of(&cache->config);
    uint32_t metered = 1 << KB_BYTES;
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_store(&state->limits[resource], limits.of[resource]);
        metered |= (uint32_t)(limits.of[resource] != KB_NO_LIMIT) << resource;
    }
    atomic_store(&state->metered, metered);
    atomic_store(&state->now, cache->clock == KB_MANUAL_CLOCK ? 0 : INT64_MIN);
    atomic_store(&state->mark, INT64_MIN);
    atomic_store(&state->is_warm, shards > 1 || cache->has_asked_for_shards);
    atomic_store(&state->shard_count, shards);
    atomic_store(&state->fixed_bytes, fixed_bytes);
    atomic_store(&state->peak_bytes, fixed_bytes);
    cache->readers->count = layout->reader_count;
    KAPASITE_ASSERT(shards != 0);
    const size_t shard_size = kb_shard_size(kb_is_shared(cache), cache->has_own_memory);
    for (uint32_t number = 0; number < shards; number++) {
        kb_start_shard(cache, kb_follow(state, layout->first_shard + number * shard_size));
    }
    for (uint32_t home = 0; home <= cache->home_mask; home++) {
        atomic_store(&cache->routes[home], atomic_load(&cache->shards[home % shards]));
    }
}

void kb_forget_threads(kb_cache *cache) {
    for (size_t i = 0; i < 1 << KB_READER_BUCKET_BITS; i++) {
        atomic_store_explicit(&cache->readers_by_thread[i], NULL, memory_order_relaxed);
    }
    atomic_store(&cache->strays, 0);
    kb_reset_waiters(cache);
    cache->forks++;
}

static void lock_everything(kb_cache *cache) {
    kb_lock_control(cache, true);
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_lock(cache, kb_shard_at(cache, number));
    }
    if (cache->has_own_memory) {
        for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
            kb_heap_lock_for_fork(kb_heap_of(kb_shard_at(cache, number)));
        }
        kb_heap_lock_for_fork(cache->large_heap);
    }
    kapasite_lock_take(&cache->waiters.lock);
}

static void unlock_everything(kb_cache *cache, void (*unlock)(kapasite_lock *)) {
    unlock(&cache->waiters.lock);
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        kb_shard *shard = kb_shard_at(cache, number);
        if (cache->has_own_memory) {
            unlock(&kb_heap_of(shard)->lock);
        }
        unlock(&shard->lock);
    }
    if (cache->has_own_memory) {
        unlock(&cache->large_heap->lock);
    }
    unlock(&cache->state->control);
}

static void disown_other_threads_notes(kb_cache *cache, kb_shard *shard) {
    kb_slab_cursor cursor = {0};
    for (kb_noted noted; (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        kb_note *note = noted.note;
        kb_load_note *load = note->kind == KB_NOTE_LOAD ? (kb_load_note *)note : NULL;
        if (load != NULL && load->thread == cache->forking_thread) {
            load->thread = kapasite_thread_id();
        } else if (note->member != 0 && !(note->kind == KB_NOTE_RESTORES &&
                                          note->subject == kapasite_thread_pointer())) {
            note->member = KAPASITE_NO_ONE;
        }
    }
    shard->loads.waiting = 0;
}

/* It only marks what the other threads had, since the allocator may not be usable yet. */
static void disown_other_threads(kb_cache *cache) {
    kb_reader *own = kb_known_reader(cache);
    kb_forget_threads(cache);
    kb_reader_walk walk = kb_walk_readers(cache);
    for (kb_reader *reader; (reader = kb_next_reader(&walk)) != NULL;) {
        atomic_store(&reader->guard, 0);
        if (reader == own) {
            reader->next = NULL;
            atomic_store(kb_bucket_of_thread(cache, reader->thread), reader);
        } else if (atomic_load(&reader->member) != 0) {
            atomic_store(&reader->member, KAPASITE_NO_ONE);
        }
    }
    for (uint32_t number = 0; number < kb_shards_made(cache); number++) {
        disown_other_threads_notes(cache, kb_shard_at(cache, number));
    }
    for (kb_resource resource = 0; resource < KB_RESOURCES; resource++) {
        atomic_store(&cache->state->reserved[resource], 0);
    }
    kb_forget_other_deliveries(cache);
    atomic_store(&cache->state->next_reaping, 0);
    cache->reap = kb_reap_dead_members;
}

void kb_fork_private_cache(void *context, kapasite_fork_step step) {
    kb_cache *cache = context;
    switch (step) {
    case KAPASITE_BEFORE_FORK:
        lock_everything(cache);
        cache->forking_thread = kapasite_thread_id();
        break;
    case KAPASITE_IN_PARENT:
        unlock_everything(cache, kapasite_lock_release);
        break;
    case KAPASITE_IN_CHILD:
        disown_other_threads(cache);
        unlock_everything(cache, kapasite_lock_reset);
    }
}
