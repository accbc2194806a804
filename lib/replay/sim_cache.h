/* The cache under test: one real store, and what a trace's events do to it.
 *
 * Under the store's eviction the store keeps the limits. Under LRU it has none, and a list of the
 * keys by last use says what to remove. */
#ifndef KAPASITE_REPLAY_SIM_CACHE_H
#define KAPASITE_REPLAY_SIM_CACHE_H

#include "core/list.h"
#include "replay/live_tally.h"

typedef enum kb_key_order {
    KB_BY_USE,
    KB_BY_DATABASE, /* so that a flush costs what it removes */
    KB_KEY_ORDERS
} kb_key_order;

/* A held key, live or dead, in a ring for each order. A ring starts at a node with no key. */
typedef struct kb_key_node {
    kb_digest key;
    struct {
        uint32_t older, newer;
    } links[KB_KEY_ORDERS];
} kb_key_node;

typedef struct kb_sim_cache {
    kapasite_arena *arena;
    kb_ttl_store *store;
    kb_live_tally *live; /* the owner's, to be told of every deadline; may be NULL */
    /* Unless the owner takes over, the cache sweeps so often that the dead take next to no room. */
    int64_t now, next_sweep;

    kb_ttl_rule ttl_rule;
    uint64_t deadline_bytes;
    kb_entry_tally most; /* UINT64_MAX for no limit */
    bool is_lru;

    /* Empty unless an order is kept; then an entry's value is its node's index. Node 0 starts the
     * ring by use, and so also means none. */
    KAPASITE_LIST(kb_key_node) nodes;
    uint32_t first_free_node;
    uint32_t *database_starts; /* NULL unless that order is kept */

    kb_entry_tally held, peak;
    kb_entry_tally timed; /* of those held, the ones with a deadline */
    uint64_t evicted, refused;
} kb_sim_cache;

/* What a miss stores. */
typedef struct kb_refill {
    int64_t deadline;
    uint64_t charge;
} kb_refill;

/* `config` has been checked. The cache must stay where it is, and be closed even if memory runs
 * out. Closing a zeroed one does nothing. */
void kb_sim_cache_open(kb_sim_cache *cache, kapasite_arena *arena, const kb_replay_config *config,
                       kb_replay_policy policy);
void kb_sim_cache_close(kb_sim_cache *cache);

void kb_sim_cache_set_time(kb_sim_cache *cache, int64_t now);

/* Returns whether a read of the key hits. */
bool kb_sim_cache_use(kb_sim_cache *cache, const kb_digest *key);

/* Applies any event but a read. */
void kb_sim_cache_change(kb_sim_cache *cache, const kb_trace_event *change);

/* Returns whether it fits. */
bool kb_sim_cache_store(kb_sim_cache *cache, const kb_digest *key, kb_refill entry);
void kb_sim_cache_remove(kb_sim_cache *cache, const kb_digest *key);

#endif
