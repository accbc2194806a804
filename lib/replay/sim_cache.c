#include "replay/sim_cache.h"

#include "core/arithmetic.h"
#include "core/assert.h"

#include <string.h>

enum {
    OWN_SWEEP_PERIOD = 100 /* milliseconds */
};

static void join_ring(kb_key_node *nodes, kb_key_order order, uint32_t start, uint32_t node) {
    const uint32_t newest = nodes[start].links[order].older;
    nodes[node].links[order].older = newest;
    nodes[node].links[order].newer = start;
    nodes[newest].links[order].newer = node;
    nodes[start].links[order].older = node;
}

static void leave_ring(kb_key_node *nodes, kb_key_order order, uint32_t node) {
    const uint32_t older = nodes[node].links[order].older;
    const uint32_t newer = nodes[node].links[order].newer;
    KAPASITE_ASSERT(nodes[older].links[order].newer == node);
    nodes[older].links[order].newer = newer;
    nodes[newer].links[order].older = older;
}

/* A node that is a ring of its own in both orders, or 0. */
static uint32_t take_node(kb_sim_cache *cache) {
    uint32_t node = cache->first_free_node;
    if (node != 0) {
        cache->first_free_node = cache->nodes.items[node].links[KB_BY_USE].newer;
    } else if (cache->nodes.count < UINT32_MAX &&
               KAPASITE_APPEND(cache->arena, cache->nodes, (kb_key_node){0})) {
        node = (uint32_t)cache->nodes.count - 1;
    } else {
        cache->arena->status = KAPASITE_ERR_NO_MEMORY;
        return 0;
    }
    cache->nodes.items[node] = (kb_key_node){.links = {{node, node}, {node, node}}};
    return node;
}

/* The key's node, as the newest; 0 if memory ran out. */
static uint32_t add_node(kb_sim_cache *cache, const kb_digest *key) {
    uint32_t *start = cache->database_starts ? &cache->database_starts[key->database] : NULL;
    if (start != NULL && *start == 0 && (*start = take_node(cache)) == 0) {
        return 0;
    }
    const uint32_t node = take_node(cache);
    if (node == 0) {
        return 0;
    }
    cache->nodes.items[node].key = *key;
    join_ring(cache->nodes.items, KB_BY_USE, 0, node);
    if (start != NULL) {
        join_ring(cache->nodes.items, KB_BY_DATABASE, *start, node);
    }
    return node;
}

static void remove_node(kb_sim_cache *cache, uint32_t node) {
    leave_ring(cache->nodes.items, KB_BY_USE, node);
    leave_ring(cache->nodes.items, KB_BY_DATABASE, node);
    cache->nodes.items[node].links[KB_BY_USE].newer = cache->first_free_node;
    cache->first_free_node = node;
}

static uint32_t node_in(const void *value) {
    uint32_t node = 0;
    memcpy(&node, value, sizeof node);
    return node;
}

static void add_deadline(kb_sim_cache *cache, int64_t deadline, uint64_t charge) {
    if (deadline != KB_TTL_FOREVER) {
        cache->timed.entries++;
        cache->timed.bytes += charge;
        if (cache->live != NULL) {
            kb_live_tally_add(cache->live, deadline, charge);
        }
    }
}

static void remove_deadline(kb_sim_cache *cache, int64_t deadline, uint64_t charge) {
    if (deadline != KB_TTL_FOREVER) {
        cache->timed.entries--;
        cache->timed.bytes -= charge;
        if (cache->live != NULL && deadline > cache->now) {
            kb_live_tally_remove(cache->live, deadline, charge);
        }
    }
}

static void on_entry_leaving(void *context, const kb_entry *entry) {
    kb_sim_cache *cache = context;
    KAPASITE_ASSERT(cache->held.entries != 0 && cache->held.bytes >= entry->charge);
    cache->held.entries--;
    cache->held.bytes -= entry->charge;
    cache->evicted += entry->cause == KB_CAUSE_EVICTED;
    remove_deadline(cache, entry->deadline, entry->charge);
    if (cache->nodes.count != 0) {
        remove_node(cache, node_in(entry->value));
    }
}

void kb_sim_cache_open(kb_sim_cache *cache, kapasite_arena *arena, const kb_replay_config *config,
                       kb_replay_policy policy) {
    const kb_footprint_model *footprint = kb_footprint_model_of(config->footprint);
    const uint64_t max_bytes = config->max_bytes ? config->max_bytes - footprint->fixed_bytes : 0;
    const bool is_lru = config->eviction == KB_EVICTION_LRU && (max_bytes || config->max_entries);
    *cache = (kb_sim_cache){
        .arena = arena,
        .ttl_rule = {config->fixed_ttl, config->max_ttl},
        .deadline_bytes = footprint->deadline_bytes,
        .most = {config->max_entries ? config->max_entries : UINT64_MAX,
                 max_bytes ? max_bytes : UINT64_MAX},
        .is_lru = is_lru,
    };
    cache->store =
        kb_trace_store_new(arena, (kb_ttl_config){.expiry = policy.expiry,
                                                  .sample_size = policy.sample_size,
                                                  .max_entries = is_lru ? 0 : config->max_entries,
                                                  .max_charged_bytes = is_lru ? 0 : max_bytes,
                                                  .hash_seed = config->seed,
                                                  .seed = config->seed,
                                                  .on_removal = on_entry_leaving,
                                                  .removal_context = cache});
    if (config->flags & KB_REPLAY_DATABASES) {
        cache->database_starts = kapasite_arena_take(arena, KB_MAX_DATABASES, sizeof(uint32_t));
    }
    if (is_lru || cache->database_starts != NULL) {
        take_node(cache);
    }
}

void kb_sim_cache_close(kb_sim_cache *cache) {
    /* Nothing needs to hear of these removals. */
    cache->live = NULL;
    cache->nodes.count = 0;
    kb_ttl_store_destroy(cache->store);
    kapasite_arena_give_back(cache->arena, cache->nodes.items);
    kapasite_arena_give_back(cache->arena, cache->database_starts);
    *cache = (kb_sim_cache){0};
}

void kb_sim_cache_set_time(kb_sim_cache *cache, int64_t now) {
    if (now <= cache->now) {
        return;
    }
    cache->now = now;
    kb_ttl_store_set_time(cache->store, now);
    if (cache->live != NULL) {
        kb_live_tally_advance(cache->live, now);
    }
    if (now >= cache->next_sweep) {
        kb_ttl_store_sweep(cache->store, KB_TTL_NO_BUDGET);
        cache->next_sweep = now + OWN_SWEEP_PERIOD;
    }
}

static uint64_t deadline_charge(const kb_sim_cache *cache, int64_t deadline) {
    return deadline != KB_TTL_FOREVER ? cache->deadline_bytes : 0;
}

static uint64_t bare_charge(const kb_sim_cache *cache, const kb_entry *entry) {
    return entry->charge - deadline_charge(cache, entry->deadline);
}

static bool peek_entry(const kb_sim_cache *cache, const kb_digest *key, kb_entry *entry) {
    return kb_ttl_store_peek(cache->store, key, sizeof *key, entry, sizeof *entry) == KAPASITE_OK;
}

bool kb_sim_cache_use(kb_sim_cache *cache, const kb_digest *key) {
    const void *value = NULL;
    if (kb_ttl_store_get(cache->store, key, sizeof *key, &value, NULL) != KAPASITE_OK) {
        return false;
    }
    if (cache->is_lru) {
        leave_ring(cache->nodes.items, KB_BY_USE, node_in(value));
        join_ring(cache->nodes.items, KB_BY_USE, 0, node_in(value));
    }
    return true;
}

void kb_sim_cache_remove(kb_sim_cache *cache, const kb_digest *key) {
    kb_ttl_store_remove(cache->store, key, sizeof *key);
}

static void evict_least_used(kb_sim_cache *cache) {
    const kb_key_node *nodes = cache->nodes.items;
    while (cache->held.entries > cache->most.entries || cache->held.bytes > cache->most.bytes) {
        KAPASITE_ASSERT(nodes[0].links[KB_BY_USE].newer != 0);
        const kb_digest key = nodes[nodes[0].links[KB_BY_USE].newer].key;
        cache->evicted += kb_ttl_store_remove(cache->store, &key, sizeof key) == KAPASITE_OK;
    }
}

static void note_stored(kb_sim_cache *cache, int64_t deadline, uint64_t charge) {
    cache->held.entries++;
    cache->held.bytes += charge;
    add_deadline(cache, deadline, charge);
    if (cache->is_lru) {
        evict_least_used(cache);
    }
    cache->peak.entries = kapasite_max(cache->peak.entries, cache->held.entries);
    cache->peak.bytes = kapasite_max(cache->peak.bytes, cache->held.bytes);
}

static bool put_entry(kb_sim_cache *cache, const kb_digest *key, uint32_t conditions,
                      int64_t deadline, uint64_t charge) {
    const kb_put_options options = {.struct_size = sizeof options,
                                    .flags = conditions | KB_PUT_DEADLINE | KB_PUT_CHARGE,
                                    .deadline = deadline,
                                    .charge = charge + deadline_charge(cache, deadline)};
    if (cache->is_lru && options.charge > cache->most.bytes && deadline > cache->now) {
        cache->refused++;
        return false;
    }
    uint32_t node = 0;
    if (cache->nodes.count != 0 && (node = add_node(cache, key)) == 0) {
        return false;
    }
    const kapasite_status status = kb_ttl_store_put_with(cache->store, key, sizeof *key, &node,
                                                         node != 0 ? sizeof node : 0, &options);
    if (kb_trace_store_ok(cache->arena, status)) {
        note_stored(cache, deadline, options.charge);
        return true;
    }
    cache->refused += status == KAPASITE_ERR_LIMIT;
    if (node != 0) {
        remove_node(cache, node);
    }
    return false;
}

bool kb_sim_cache_store(kb_sim_cache *cache, const kb_digest *key, kb_refill entry) {
    return put_entry(cache, key, 0, entry.deadline, entry.charge);
}

static void apply_write(kb_sim_cache *cache, const kb_trace_event *write) {
    int64_t deadline = kb_trace_deadline(cache->now, kb_ruled_ttl(cache->ttl_rule, write->ttl));
    uint64_t charge = write->key_charge;
    kb_entry old;
    if ((write->conditions & KB_PUT_KEEP_TTL) && peek_entry(cache, &write->key, &old)) {
        deadline = old.deadline;
        charge = write->kind == KB_OP_APPEND ? bare_charge(cache, &old) : charge;
    }
    put_entry(cache, &write->key, write->conditions & ~(uint32_t)KB_PUT_KEEP_TTL, deadline,
              charge + write->value_charge);
}

/* The listener hears nothing of a new deadline, so the tallies are told here. */
static void apply_new_ttl(kb_sim_cache *cache, const kb_trace_event *change) {
    const kb_digest *key = &change->key;
    kb_entry old;
    const bool is_live = peek_entry(cache, key, &old);
    const int64_t ttl = kb_ruled_ttl(cache->ttl_rule, change->ttl);
    const kapasite_status status =
        kb_ttl_store_set_ttl(cache->store, key, sizeof *key, ttl, change->conditions);
    if (!is_live || status != KAPASITE_OK || ttl <= 0) {
        return;
    }
    const int64_t deadline = kb_trace_deadline(cache->now, ttl);
    remove_deadline(cache, old.deadline, old.charge);
    add_deadline(cache, deadline, old.charge);
    if (deadline_charge(cache, deadline) != deadline_charge(cache, old.deadline) &&
        !put_entry(cache, key, 0, deadline, bare_charge(cache, &old))) {
        kb_sim_cache_remove(cache, key);
    } else if (cache->is_lru) {
        kb_sim_cache_use(cache, key);
    }
}

static void flush_database(kb_sim_cache *cache, uint16_t database) {
    KAPASITE_ASSERT(cache->database_starts != NULL);
    const kb_key_node *nodes = cache->nodes.items;
    const uint32_t start = cache->database_starts[database];
    while (nodes[start].links[KB_BY_DATABASE].newer != start) {
        const kb_digest key = nodes[nodes[start].links[KB_BY_DATABASE].newer].key;
        kb_sim_cache_remove(cache, &key);
    }
}

void kb_sim_cache_change(kb_sim_cache *cache, const kb_trace_event *change) {
    KAPASITE_ASSERT(change->kind != KB_OP_READ && change->time == cache->now);
    switch (change->kind) {
    case KB_OP_SET_TTL:
        apply_new_ttl(cache, change);
        break;
    case KB_OP_DELETE:
        kb_sim_cache_remove(cache, &change->key);
        break;
    case KB_OP_FLUSH_DATABASE:
        flush_database(cache, change->key.database);
        break;
    case KB_OP_FLUSH_ALL:
        kb_ttl_store_clear(cache->store);
        break;
    default:
        if (change->kind != KB_OP_INCREMENT || !kb_sim_cache_use(cache, &change->key)) {
            apply_write(cache, change);
        }
    }
}
