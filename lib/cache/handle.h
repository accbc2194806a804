/* What creating a private cache and opening a shared one have in common: the settings, the layout
 * of the state, and forks. */
#ifndef KAPASITE_CACHE_HANDLE_H
#define KAPASITE_CACHE_HANDLE_H

#include "cache/state.h"
#include "core/structs.h"

typedef struct kb_cache_settings {
    kb_ttl_config store; /* with its defaults filled in */
    uint32_t homes;      /* a power of two */
    uint32_t has_asked_for_shards;
} kb_cache_settings;

/* `given` may be NULL. */
kapasite_fault kb_cache_settings_read(kb_cache_settings *settings, const kb_cache_config *given);

/* Where the tables that follow the state lie, from its start. */
typedef struct kb_layout {
    size_t routes, shard_links, summaries, readers;
    size_t first_shard;
    uint32_t reader_count;
} kb_layout;

static inline size_t kb_whole_lines(size_t size) {
    return (size + KB_CACHE_LINE - 1) / KB_CACHE_LINE * KB_CACHE_LINE;
}

kb_layout kb_layout_for(uint32_t homes, uint32_t reader_count);

/* A zeroed handle, followed by `more` zeroed bytes; or NULL. It has all that the settings give. */
kb_cache *kb_make_handle(const kb_cache_settings *settings, size_t more);
void kb_free_handle(kb_cache *cache);

void kb_attach_state(kb_cache *cache, kb_cache_state *state, const kb_layout *layout);

/* Starts a zeroed state, with `shards` shards one after another. */
void kb_start_state(kb_cache *cache, const kb_layout *layout, uint32_t shards,
                    uint64_t fixed_bytes);

/* A kapasite_fork_watcher's notify, for a private cache. */
void kb_fork_private_cache(void *context, kapasite_fork_step step);

/* In a child, forgets the threads and the waiters that the handle knew. */
void kb_forget_threads(kb_cache *cache);

#endif
