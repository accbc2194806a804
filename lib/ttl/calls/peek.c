/* Reads that leave no trace. */
#include "ttl/calls/guard.h"
#include "ttl/get.h"
#include "ttl/stats.h"

kapasite_status kb_ttl_store_peek(const kb_ttl_store *store, const void *key, size_t key_size,
                                  kb_entry *out, size_t out_size) {
    kapasite_status status = out == NULL || kapasite_output_ok(out, out_size)
                                 ? kb_bytes_check(key, key_size, KB_MAX_KEY_SIZE)
                                 : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kb_enter_to_read(store);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_record *record = kb_peek(store, kb_key_in(store, key, key_size));
    const bool live = record != NULL;
    if (out != NULL) {
        const kb_entry entry = live ? kb_describe(store, record, KB_CAUSE_NONE) : (kb_entry){0};
        kapasite_struct_out(out, out_size, &entry, sizeof entry);
    }
    return kb_leave_reading(store, live ? KAPASITE_OK : KAPASITE_NOT_FOUND);
}

kapasite_status kb_ttl_store_time_left(const kb_ttl_store *store, const void *key, size_t key_size,
                                       int64_t *ttl) {
    if (ttl == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kb_entry entry = {0};
    const kapasite_status status = kb_ttl_store_peek(store, key, key_size, &entry, sizeof entry);
    *ttl = entry.time_left;
    return status;
}

kapasite_status kb_ttl_store_stats(const kb_ttl_store *store, kb_ttl_stats *out, size_t out_size) {
    if (store == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    const kb_ttl_stats stats = kb_stats(store);
    kapasite_struct_out(out, out_size, &stats, sizeof stats);
    return KAPASITE_OK;
}

kapasite_status kb_ttl_store_census(const kb_ttl_store *store, int64_t ahead, kb_ttl_census *out,
                                    size_t out_size) {
    const bool valid = ahead >= 0 && kapasite_output_ok(out, out_size);
    const kapasite_status status = valid ? kb_enter_to_read(store) : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_ttl_census census = kb_census(store, ahead);
    kapasite_struct_out(out, out_size, &census, sizeof census);
    return kb_leave_reading(store, KAPASITE_OK);
}
