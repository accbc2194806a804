/* The calls on a store as a whole: its life, its time, its limits and its figures. */
#include "ttl/calls/guard.h"
#include "ttl/config.h"
#include "ttl/removal.h"
#include "ttl/room.h"

kapasite_status kb_ttl_store_create(const kb_ttl_config *config, kb_ttl_store **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_ttl_config settings;
    const kapasite_status status = kb_config_read(&settings, config).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_secret secret;
    if (!kb_choose_secret(&settings, &secret)) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const kapasite_allocator allocator = kapasite_allocator_or_default(settings.allocator);
    const size_t size = kb_handle_size(settings.allocator == NULL);
    kb_ttl_store *store = kapasite_allocate(&allocator, size);
    if (store == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    kb_store_start(store, &settings, &secret);
    kb_memory *memory = &store->table.memory;
    memory->allocator = allocator;
    memory->heap = settings.allocator == NULL ? memset(store + 1, 0, sizeof(kb_heap)) : NULL;
    memory->bytes.used = memory->peak = size;
    store->epoch = store->clock == KB_DEFAULT_CLOCK ? kb_default_epoch() : 0;
    kb_set_limits(store, kb_limits_of(&settings));
    *out = store;
    return KAPASITE_OK;
}

void kb_ttl_store_destroy(kb_ttl_store *store) {
    if (store != NULL && store->state == KB_IDLE) {
        kb_store_close(store);
    } else if (store != NULL) {
        store->is_doomed = true;
    }
}

kapasite_status kb_ttl_store_clear(kb_ttl_store *store) {
    const kapasite_status status = kb_enter(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_remove_all(store);
    kb_table *table = &store->table;
    const kb_secret secret = table->index.secret;
    kb_index_start(&table->index, &secret, table->memory.bytes.limit); /* to suit a new limit */
    if (table->memory.heap != NULL) {
        kb_heap_drop_regions(table->memory.heap);
    }
    return kb_leave(store, KAPASITE_OK);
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
    if (store->clock != KB_MANUAL_CLOCK || now < store->now) {
        return kb_leave(store, KAPASITE_ERR_INVALID);
    }
    kb_advance_time(store, now);
    return kb_leave(store, KAPASITE_OK);
}

kapasite_status kb_ttl_store_set_limits(kb_ttl_store *store, const kb_ttl_limits *limits) {
    kb_amounts checked = {0};
    kapasite_status status = kb_limits_read(&checked, limits).status;
    if (status == KAPASITE_OK) {
        status = kb_enter(store);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_set_limits(store, checked);
    return kb_leave(store, KAPASITE_OK);
}

kapasite_status kb_ttl_store_sweep(kb_ttl_store *store, uint64_t budget) {
    const kapasite_status status = budget == 0 ? KAPASITE_ERR_INVALID : kb_enter(store);
    return status == KAPASITE_OK ? kb_leave(store, kb_sweep(store, &budget)) : status;
}

kapasite_status kb_ttl_store_next_sweep(const kb_ttl_store *store, int64_t *when) {
    const kapasite_status status = when == NULL ? KAPASITE_ERR_INVALID : kb_enter_to_read(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    *when = kb_next_sweep(store);
    return kb_leave_reading(store, KAPASITE_OK);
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
