/* The calls that change one key without reading it first. */
#include "cache/departures.h"
#include "cache/storing.h"
#include "cache/warming.h"
#include "ttl/deadline.h"
#include "ttl/put.h"
#include "ttl/put_options.h"

/* A put that found nothing to replace, or came with a deadline already past, still says that what
 * is being loaded is out of date. Only KB_PUT_IF_ABSENT that found an entry does not. */
static bool counts_as_write(const kb_put_options *options, kapasite_status status) {
    return status == KAPASITE_OK || status == KAPASITE_NOT_FOUND ||
           (status == KAPASITE_NOT_APPLIED && !(options->flags & KB_PUT_IF_ABSENT));
}

static KAPASITE_ALWAYS_INLINE kapasite_status put_checked(kb_cache *cache, const void *key,
                                                          size_t key_size, const void *value,
                                                          size_t value_size,
                                                          const kb_put_options *options) {
    kapasite_status status = kb_bytes_check(value, value_size, KB_MAX_VALUE_SIZE);
    if (status == KAPASITE_OK) {
        status = kb_cache_check_key(cache, key, key_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    const kb_bytes bytes = kb_bytes_from(value, value_size);
    kb_shard *shard = kb_warm(cache, hashed);
    kb_shard_enter(shard);
    status = kb_put_inline(&shard->store, hashed, bytes, options);
    if (KAPASITE_UNLIKELY(status == KB_NO_ROOM)) {
        status = kb_store_with_room(
            shard, &(kb_storing){.key = hashed, .value = bytes, .options = *options});
    }
    if (counts_as_write(options, status)) {
        kb_loads_note_write(&shard->loads, hashed);
    }
    return kb_leave_after_put(shard, status);
}

KAPASITE_INLINE_CALLEES kapasite_status kb_cache_put(kb_cache *cache, const void *key,
                                                     size_t key_size, const void *value,
                                                     size_t value_size, int64_t ttl) {
    const kb_put_options options = {.ttl = ttl};
    return ttl > 0 ? put_checked(cache, key, key_size, value, value_size, &options)
                   : KAPASITE_ERR_INVALID;
}

kapasite_status kb_cache_put_with(kb_cache *cache, const void *key, size_t key_size,
                                  const void *value, size_t value_size,
                                  const kb_put_options *options) {
    kb_put_options checked;
    const kapasite_status status = kb_put_options_read(&checked, options).status;
    return status == KAPASITE_OK ? put_checked(cache, key, key_size, value, value_size, &checked)
                                 : status;
}

kapasite_status kb_cache_set_ttl(kb_cache *cache, const void *key, size_t key_size, int64_t ttl,
                                 uint32_t conditions) {
    kapasite_status status = kb_check_conditions(conditions);
    if (status == KAPASITE_OK) {
        status = kb_cache_check_key(cache, key, key_size);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    kb_shard *shard = kb_warm(cache, hashed);
    status = kb_set_ttl(kb_shard_enter(shard), hashed, ttl, conditions);
    if (status == KAPASITE_OK || (status == KAPASITE_NOT_FOUND && ttl <= 0)) {
        kb_loads_note_write(&shard->loads, hashed);
    }
    return kb_shard_leave(shard, status);
}

kapasite_status kb_cache_remove(kb_cache *cache, const void *key, size_t key_size) {
    return kb_cache_set_ttl(cache, key, key_size, 0, 0);
}
