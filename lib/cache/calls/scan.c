/* The scan by cursor, and the removals that are made of one. */
#include "cache/loads.h"
#include "cache/shard.h"
#include "cache/walk.h"
#include "ttl/removal.h"

enum {
    /* So that a slow callback ends, beside a fast writer. Removing is the safe side for a cache. */
    MOST_ASKS = 8
};

typedef struct cache_scan {
    kb_cache *cache;
    kb_scan_fn visit;
    void *context;
    uint32_t most_asks;
    uint64_t removed;
} cache_scan;

/* Removes the entry if it has the value that was seen, or if that is NULL. KAPASITE_AGAIN if it has
 * another. */
static kapasite_status remove_if_unchanged(cache_scan *scan, kb_key key, const kb_seen *seen) {
    kb_cache *cache = scan->cache;
    kb_shard *shard = kb_enter_home(cache, key.hash);
    kb_before_write(cache, shard, key);
    const kb_slot entry = kb_find_live(&shard->store, key);
    const bool goes =
        entry.record != NULL && (seen == NULL || kb_has_seen_value(shard, entry.record, seen));
    if (goes) {
        kb_remove(&shard->store, entry, key.hash, KB_EXIT_REMOVED);
        scan->removed++;
    }
    kb_after_write(cache, shard, key, goes);
    kb_leave_shard(cache, shard);
    return goes || entry.record == NULL ? KAPASITE_OK : KAPASITE_AGAIN;
}

static kapasite_status ask_again(cache_scan *scan, kb_key key, bool is_last_time) {
    kb_reading reading;
    kapasite_status status = kb_read(scan->cache, &reading, key, KB_READ_WITH_TIME);
    if (status != KAPASITE_OK) {
        return status == KAPASITE_NOT_FOUND ? KAPASITE_OK : status;
    }
    const kb_entry entry = kb_describe_seen(scan->cache, &reading.seen, reading.now);
    if (scan->visit(scan->context, &entry) == KB_REMOVE) {
        status = remove_if_unchanged(scan, key, is_last_time ? NULL : &reading.seen);
    }
    kb_let_go(scan->cache, &reading.seen.hold);
    return status;
}

static kapasite_status visit_entry(cache_scan *scan, const kb_seen *seen, int64_t now) {
    const kb_entry entry = kb_describe_seen(scan->cache, seen, now);
    if (scan->visit(scan->context, &entry) != KB_REMOVE) {
        return KAPASITE_OK;
    }
    const kb_key key = kb_cache_key(scan->cache, entry.key, entry.key_size);
    kapasite_status status = remove_if_unchanged(scan, key, scan->most_asks > 1 ? seen : NULL);
    for (uint32_t asks = 2; status == KAPASITE_AGAIN; asks++) {
        status = ask_again(scan, key, asks == scan->most_asks);
    }
    return status;
}

/* If it cannot see all of a slice, the cursor goes back to the start of that. */
static kapasite_status scan_slice(cache_scan *scan, kb_walk *walk, uint64_t *cursor,
                                  uint64_t *budget) {
    const uint64_t start = *cursor;
    const kapasite_status taken = kb_walk_take_slice(walk, cursor, budget);
    kapasite_status status = KAPASITE_OK;
    for (const kb_seen *seen;
         status == KAPASITE_OK && (status = kb_walk_next(walk, &seen)) == KAPASITE_OK;) {
        status = visit_entry(scan, seen, walk->now);
    }
    if (status != KAPASITE_DONE) {
        *cursor = start;
        return status;
    }
    return taken;
}

static kapasite_status run_scan(cache_scan *scan, uint64_t *cursor, uint64_t budget) {
    kb_walk walk;
    kb_walk_start(&walk, scan->cache);
    kapasite_status status = KAPASITE_OK;
    do {
        status = scan_slice(scan, &walk, cursor, &budget);
    } while (status == KAPASITE_OK && *cursor != 0 && budget != 0);
    kb_walk_end(&walk);
    kb_trim_large_heap(scan->cache, false);
    return status == KAPASITE_OK && *cursor != 0 ? KAPASITE_AGAIN : status;
}

kapasite_status kb_cache_scan(kb_cache *cache, uint64_t *cursor, uint64_t budget, kb_scan_fn visit,
                              void *context) {
    if (cache == NULL || cursor == NULL || !kb_walk_cursor_is_valid(cache, *cursor) ||
        budget == 0 || visit == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    cache_scan scan = {cache, visit, context, MOST_ASKS, 0};
    return run_scan(&scan, cursor, budget);
}

static void overtake_work_on_prefix(kb_cache *cache, kb_shard *shard, const void *context) {
    const kb_bytes *prefix = context;
    kb_bar_prefix_from_restores(cache, shard, *prefix);
    kb_overtake_prefix(cache, shard, *prefix);
}

/* Loads and restores are overtaken first. Whatever they stored before that, the scan then finds. */
static kapasite_status purge(cache_scan scan, kb_bytes prefix, uint64_t *removed) {
    uint64_t cursor = 0;
    kb_visit_shards(scan.cache, overtake_work_on_prefix, &prefix);
    const kapasite_status status = run_scan(&scan, &cursor, UINT64_MAX);
    if (removed != NULL) {
        *removed = scan.removed;
    }
    return status;
}

static kapasite_status refuse_purge(kapasite_status status, uint64_t *removed) {
    if (removed != NULL) {
        *removed = 0;
    }
    return status;
}

kapasite_status kb_cache_remove_prefix(kb_cache *cache, const void *prefix, size_t prefix_size,
                                       uint64_t *removed) {
    const kapasite_status status = kb_cache_check_key(cache, prefix, prefix_size);
    if (status != KAPASITE_OK) {
        return refuse_purge(status, removed);
    }
    kb_bytes start = kb_bytes_from(prefix, prefix_size);
    return purge((cache_scan){cache, kb_choose_by_prefix, &start, 1, 0}, start, removed);
}

kapasite_status kb_cache_remove_if(kb_cache *cache, kb_scan_fn choose, void *context,
                                   uint64_t *removed) {
    if (cache == NULL || choose == NULL) {
        return refuse_purge(KAPASITE_ERR_INVALID, removed);
    }
    return purge((cache_scan){cache, choose, context, MOST_ASKS, 0}, kb_bytes_from(NULL, 0),
                 removed);
}
