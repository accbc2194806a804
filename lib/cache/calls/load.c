/* The two ways in which its owner ends a load. */
#include "cache/departures.h"
#include "cache/holding.h"
#include "cache/storing.h"
#include "ttl/put.h"
#include "ttl/put_options.h"

/* Fails the load if it is still running, and lets it go. Its shard is entered. */
static void disown_load(kb_shard *shard, kb_load *load, int64_t retry_after) {
    const int64_t now = shard->store.now;
    if (load->state == KB_LOAD_RUNNING) {
        kb_loads_fail(&shard->loads, load, retry_after > 0 ? kb_time_after(now, retry_after) : now,
                      now);
    }
    load->has_owner = false;
    kb_loads_collect(&shard->loads, load);
}

void kb_load_fail(kb_load *load, int64_t retry_after) {
    if (load != NULL) {
        kb_shard *shard = kb_shard_of(load->cache, load->key);
        kb_shard_enter(shard);
        disown_load(shard, load, retry_after);
        kb_shard_leave_with(shard, NULL);
    }
}

static kapasite_status prepare_loaded(kb_storing *storing, kb_shard *shard) {
    (void)shard;
    const kb_load *load = storing->context;
    return load->state == KB_LOAD_RUNNING ? KAPASITE_OK : KAPASITE_NOT_APPLIED;
}

/* With no memory for a pin, the waiters start again and find the entry. */
static void share_stored(kb_shard *shard, kb_load *load) {
    kb_record *record = load->waiters != 0 ? kb_find(&shard->store, load->key).record : NULL;
    kb_loads_finish(&shard->loads, load,
                    record != NULL ? kb_pin_record(shard, record, load->waiters) : NULL);
}

/* The listener will hear of the copy, after the last waiter has released it. */
static void count_as_evicted(kb_shard *shard, kb_pin *copy, const kb_put_options *options) {
    copy->cause = KB_CAUSE_EVICTED;
    copy->deadline = kb_deadline_for(&shard->store, options, NULL);
    copy->has_charge = options->flags & KB_PUT_CHARGE;
    memcpy(kb_body_charge(kb_spill_body(kb_pin_spill(copy))), &options->charge,
           sizeof options->charge);
    shard->store.puts++;
    shard->store.exits[KB_EXIT_EVICTED].count++;
}

/* Gives the waiters a value that the put refused with `status`. The shard is entered, before and
 * after, but not while the value is copied. */
static kapasite_status share_unkept(kb_shard *shard, kb_load *load, const kb_storing *storing,
                                    kapasite_status status) {
    kb_pin *copy = NULL;
    if (load->waiters != 0) {
        kb_shard_leave_with(shard, NULL);
        copy = kb_block_copy(shard, load->key.bytes, storing->value);
        kb_shard_enter(shard);
    }
    const bool is_running = load->state == KB_LOAD_RUNNING;
    if (copy != NULL && !(is_running && load->waiters != 0)) {
        kb_block_free_copy(copy);
        copy = NULL;
    }
    if (!is_running) {
        return KAPASITE_NOT_APPLIED;
    }
    if (copy != NULL && shard->cache->config.on_removal != NULL) {
        count_as_evicted(shard, copy, &storing->options);
        status = KAPASITE_OK;
    }
    kb_loads_finish(&shard->loads, load, kb_pin_copy(copy, load->waiters));
    return status;
}

static kapasite_status finish_checked(kb_load *load, kb_bytes value, kb_put_options options) {
    kb_storing storing = {load->key, value, options, prepare_loaded, load};
    kb_shard *shard = kb_shard_of(load->cache, load->key);
    kb_shard_enter(shard);
    kapasite_status status = kb_store_value(shard, &storing);
    if (status == KAPASITE_OK) {
        share_stored(shard, load);
    } else if (status == KAPASITE_ERR_LIMIT || status == KAPASITE_ERR_NO_MEMORY) {
        status = share_unkept(shard, load, &storing, status);
    }
    disown_load(shard, load, 0);
    return kb_leave_after_put(shard, status);
}

kapasite_status kb_load_finish_with(kb_load *load, const void *value, size_t value_size,
                                    const kb_put_options *options) {
    kb_put_options checked;
    kapasite_status status =
        load != NULL ? kb_put_options_read(&checked, options).status : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kb_bytes_check(value, value_size, KB_MAX_VALUE_SIZE);
    }
    if (status != KAPASITE_OK) {
        kb_load_fail(load, 0);
        return status;
    }
    return finish_checked(load, kb_bytes_from(value, value_size), checked);
}

kapasite_status kb_load_finish(kb_load *load, const void *value, size_t value_size, int64_t ttl) {
    const kb_put_options options = {.struct_size = sizeof options, .ttl = ttl};
    return kb_load_finish_with(load, value, value_size, &options);
}
