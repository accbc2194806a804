/* The scan by cursor. */
#include "cache/departures.h"
#include "cache/walk.h"
#include "ttl/removal.h"

static void remove_if_unchanged(kb_shard *shard, const kb_sighting *seen) {
    const kb_key key = kb_cache_key(shard->cache, seen->entry.key, seen->entry.key_size);
    kb_ttl_store *store = kb_shard_enter(shard);
    const kb_slot entry = kb_find_live(store, key);
    if (entry.record != NULL && kb_sighting_has_value(seen, entry.record)) {
        kb_remove(store, entry, key.hash, KB_EXIT_REMOVED);
        kb_loads_note_write(&shard->loads, key);
    }
    kb_shard_leave_with(shard, NULL);
}

kapasite_status kb_cache_scan(kb_cache *cache, uint64_t *cursor, uint64_t budget, kb_scan_fn visit,
                              void *context) {
    if (cache == NULL || cursor == NULL || !kb_walk_cursor_is_valid(cache, *cursor) ||
        budget == 0 || visit == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kb_slice slice = {.cache = cache};
    kapasite_status status = KAPASITE_OK;
    do {
        status = kb_slice_take(&slice, cursor, &budget);
        for (const kb_sighting *seen; (seen = kb_slice_next(&slice)) != NULL;) {
            if (visit(context, &seen->entry) == KB_REMOVE) {
                remove_if_unchanged(slice.shard, seen);
            }
        }
    } while (status == KAPASITE_OK && *cursor != 0 && budget != 0);
    kb_slice_free(&slice);
    return status == KAPASITE_OK && *cursor != 0 ? KAPASITE_AGAIN : status;
}
