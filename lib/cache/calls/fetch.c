/* The gets that pin: a plain one, and the fetch, which on a miss begins a load or waits for one. */
#include "cache/departures.h"
#include "cache/holding.h"
#include "cache/warming.h"
#include "ttl/get.h"

enum {
    /* How often a waiter looks at a caller's clock, whose ticks have no known length. */
    TAKEOVER_POLL_MS = 5
};

/* The load that was waited for ended without a value, or may be due for a takeover. */
#define START_AGAIN KAPASITE_DONE

typedef struct fetching {
    kb_shard *shard;
    kb_key key;
    kb_fetch_options options;
    int64_t wait_ends; /* in uptime; 0 until the first wait */
    kb_pin *value;
    kb_load *load;
} fetching;

/* Locks the shard and makes a get. The shard's time is left behind only for a hit with more than
 * `margin` ticks to live. */
static KAPASITE_INLINE_CALLEES kb_record *lock_and_get(kb_shard *shard, kb_key key,
                                                       int64_t margin) {
    kb_ttl_store *store = &shard->store;
    kapasite_lock_take(&shard->lock);
    kb_record *record = kb_find(store, key).record;
    if (record == NULL || record->deadline < margin ||
        !kb_shard_is_before(shard, record->deadline - margin)) {
        kb_advance_time(store, kb_cache_time(shard->cache));
        record = record != NULL ? kb_find_live(store, key).record : NULL;
    }
    return kb_count_get(store, record, key.bytes);
}

kapasite_status kb_cache_pin(kb_cache *cache, const void *key, size_t key_size, kb_pin **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    const kapasite_status status = kb_cache_check_key(cache, key, key_size);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_key hashed = kb_cache_key(cache, key, key_size);
    kb_shard *shard = kb_warm(cache, hashed);
    kb_record *record = lock_and_get(shard, hashed, 0);
    if (record == NULL) {
        return kb_shard_leave(shard, KAPASITE_NOT_FOUND);
    }
    *out = kb_pin_record(shard, record, 1);
    return kb_shard_leave(shard, *out != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY);
}

static kapasite_fault read_fetch_options(kb_fetch_options *options, const kb_fetch_options *given) {
    if (given == NULL) {
        *options = (kb_fetch_options){.wait_ms = KB_TTL_FOREVER};
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault fault = kapasite_struct_in(
        options, sizeof *options, given, KAPASITE_SIZE_THROUGH(kb_fetch_options, load_timeout), 0);
    if (fault.text != NULL) {
        return fault;
    }
    return options->wait_ms < 0          ? kapasite_invalid("wait_ms: must not be negative")
           : options->refresh_window < 0 ? kapasite_invalid("refresh_window: must not be negative")
           : options->load_timeout < 0   ? kapasite_invalid("load_timeout: must not be negative")
                                         : KAPASITE_NO_FAULT;
}

const char *kb_fetch_options_check(const kb_fetch_options *options) {
    kb_fetch_options copy;
    return read_fetch_options(&copy, options).text;
}

static int64_t takeover_time(const fetching *fetch, const kb_load *load) {
    const int64_t timeout = fetch->options.load_timeout;
    return timeout != 0 && load->state == KB_LOAD_RUNNING ? kb_time_after(load->began, timeout)
                                                          : KB_TTL_FOREVER;
}

/* Begins a load, unless one stands in the way, which it returns. Without memory it does neither. */
static kb_load *begin_load(fetching *fetch) {
    kb_shard *shard = fetch->shard;
    const int64_t now = shard->store.now;
    kb_load *other = kb_loads_find(&shard->loads, fetch->key, now);
    if (other != NULL && now < takeover_time(fetch, other)) {
        return other;
    }
    fetch->load = kb_loads_begin(&shard->loads, shard->cache, fetch->key, now);
    shard->loads.stats.takeovers += fetch->load != NULL && other != NULL;
    return NULL;
}

static kapasite_status fetch_hit(fetching *fetch, kb_record *record) {
    kb_shard *shard = fetch->shard;
    fetch->value = kb_pin_record(shard, record, 1);
    if (fetch->value == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    if (kb_record_expires(record) &&
        kb_time_left(record->deadline, shard->store.now) <= fetch->options.refresh_window) {
        begin_load(fetch);
        shard->loads.stats.refreshes += fetch->load != NULL;
    }
    return KAPASITE_OK;
}

/* The milliseconds left of `wait_ms`, which runs on through every new start. */
static int64_t wait_left(fetching *fetch) {
    if (fetch->options.wait_ms == 0 || fetch->options.wait_ms == KB_TTL_FOREVER) {
        return fetch->options.wait_ms;
    }
    const int64_t uptime = kapasite_os_uptime_ms();
    if (fetch->wait_ends == 0) { /* from the next millisecond, as this one may be nearly over */
        fetch->wait_ends = kb_time_after(uptime + 1, fetch->options.wait_ms);
    }
    return kb_time_left(fetch->wait_ends, uptime);
}

static int64_t ms_to_takeover(const fetching *fetch, const kb_load *load) {
    const int64_t ticks = kb_time_left(takeover_time(fetch, load), fetch->shard->store.now);
    const bool are_ms = fetch->shard->cache->clock == KB_DEFAULT_CLOCK;
    return are_ms || ticks == KB_TTL_FOREVER ? ticks : TAKEOVER_POLL_MS;
}

/* The shard is entered, before and after. */
static kapasite_status await_load(fetching *fetch, kb_load *load, int64_t most_ms) {
    kb_shard *shard = fetch->shard;
    const int64_t until_takeover = ms_to_takeover(fetch, load);
    load->waiters++;
    shard->loads.stats.waiting++;
    kb_shard_leave_with(shard, NULL);
    kapasite_event_await(&load->ended, most_ms < until_takeover ? most_ms : until_takeover);
    kb_shard_enter(shard);
    load->waiters--;
    shard->loads.stats.waiting--;
    fetch->value = load->value;
    kb_loads_collect(&shard->loads, load);
    shard->loads.stats.shared += fetch->value != NULL;
    return fetch->value != NULL ? KAPASITE_OK : START_AGAIN;
}

static kapasite_status fetch_miss(fetching *fetch) {
    kb_fetch_stats *stats = &fetch->shard->loads.stats;
    if (fetch->shard->cache->is_closing) {
        return KAPASITE_ERR_LIMIT;
    }
    kb_load *other = begin_load(fetch);
    if (other == NULL) {
        return fetch->load != NULL ? KAPASITE_NOT_FOUND : KAPASITE_ERR_NO_MEMORY;
    }
    if (other->state == KB_LOAD_REMEMBERED) {
        stats->turned_away++;
        return KAPASITE_NOT_APPLIED;
    }
    if (fetch->options.wait_ms == KB_TTL_FOREVER && other->thread == kapasite_thread_id()) {
        return KAPASITE_ERR_REENTRY;
    }
    const int64_t most_ms = wait_left(fetch);
    if (most_ms == 0) {
        stats->timed_out++;
        return KAPASITE_AGAIN;
    }
    return await_load(fetch, other, most_ms);
}

static kapasite_status fetch_hashed(fetching *fetch) {
    kb_record *record = lock_and_get(fetch->shard, fetch->key, fetch->options.refresh_window);
    kapasite_status status = KAPASITE_OK;
    while ((status = record != NULL ? fetch_hit(fetch, record) : fetch_miss(fetch)) ==
           START_AGAIN) {
        record = kb_peek(&fetch->shard->store, fetch->key);
    }
    return kb_shard_leave(fetch->shard, status);
}

kapasite_status kb_cache_fetch(kb_cache *cache, const void *key, size_t key_size,
                               const kb_fetch_options *options, kb_pin **value, kb_load **load) {
    fetching fetch = {0};
    kapasite_status status = value != NULL && load != NULL
                                 ? read_fetch_options(&fetch.options, options).status
                                 : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kb_cache_check_key(cache, key, key_size);
    }
    if (status == KAPASITE_OK) {
        fetch.key = kb_cache_key(cache, key, key_size);
        fetch.shard = kb_warm(cache, fetch.key);
        status = fetch_hashed(&fetch);
    }
    if (value != NULL) {
        *value = fetch.value;
    }
    if (load != NULL) {
        *load = fetch.load;
    }
    return status;
}
