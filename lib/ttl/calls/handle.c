/* The calls on a store as a whole: its life, its time and its limits. */
#include "ttl/calls/guard.h"
#include "ttl/life.h"
#include "ttl/limits.h"
#include "ttl/removal.h"
#include "ttl/sweep.h"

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
    kb_ttl_store *store = kapasite_allocate(&allocator, kb_store_size(&settings));
    if (store == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    kb_store_start(store, &settings, &secret);
    *out = store;
    return KAPASITE_OK;
}

void kb_ttl_store_destroy(kb_ttl_store *store) {
    if (store != NULL && store->state == KB_IDLE) {
        kb_store_close(store);
    } else if (store != NULL) {
        store->doomed = true;
    }
}

kapasite_status kb_ttl_store_clear(kb_ttl_store *store) {
    const kapasite_status status = kb_enter(store);
    if (status != KAPASITE_OK) {
        return status;
    }
    kb_remove_all(store);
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
