#include "cache/fetching.h"

#include "cache/loads.h"
#include "cache/read.h"
#include "cache/shard.h"
#include "ttl/removal.h"

/* How often a waiter looks for itself, in milliseconds. */
enum {
    AT_CALLERS_CLOCK = 5, /* whose ticks have no known length */
    AT_OTHER_MEMBER = 25, /* which may have died */
    AT_OWN_MEMBER = 1000, /* since a writer may have died before it woke anyone */
    FOR_DEADLOCK = 100,
};

enum {
    LONGEST_CYCLE = 4096
};

kapasite_fault kb_fetch_options_read(kb_fetch_options *options, const kb_fetch_options *given) {
    if (given == NULL) {
        *options = (kb_fetch_options){.wait_ms = KB_TTL_FOREVER};
        return KAPASITE_NO_FAULT;
    }
    const kapasite_fault fault =
        kapasite_struct_in(options, sizeof *options, given,
                           KAPASITE_SIZE_THROUGH(kb_fetch_options, load_timeout), KB_FETCH_REASON);
    if (fault.text != NULL) {
        return fault;
    }
    if (options->wait_ms < 0) {
        return kapasite_invalid("wait_ms: must not be negative");
    }
    if (options->refresh_window < 0) {
        return kapasite_invalid("refresh_window: must not be negative");
    }
    if (options->load_timeout < 0) {
        return kapasite_invalid("load_timeout: must not be negative");
    }
    return KAPASITE_NO_FAULT;
}

/* From when a value is to be reloaded. */
static int64_t reload_time(kb_lifetime lifetime, int64_t window) {
    int64_t time = KB_TTL_FOREVER;
    if (lifetime.fresh_until != KB_TTL_FOREVER &&
        __builtin_sub_overflow(lifetime.fresh_until, window, &time)) {
        return INT64_MIN;
    }
    return time;
}

static bool is_due_for_reload(const kb_cache *cache, kb_lifetime lifetime, int64_t window) {
    const int64_t time = reload_time(lifetime, window);
    return time != lifetime.deadline && !kb_is_before(cache, time);
}

static KAPASITE_NOINLINE kapasite_status pin_thoroughly(kb_cache *cache, kb_key key, int64_t window,
                                                        kb_pin **pin) {
    kb_reading reading;
    kapasite_status status = kb_read(cache, &reading, key, KB_READ_AS_GET | KB_READ_TO_PIN);
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_lifetime lifetime = kb_lifetime_of(reading.seen.record);
    kb_hold *hold = &reading.seen.hold;
    if (window >= 0 && is_due_for_reload(cache, lifetime, window)) {
        kb_let_go(cache, hold);
        return KAPASITE_AGAIN;
    }
    if (hold->spill == NULL) {
        const kb_pair pair = kb_seen_pair(&reading.seen);
        *pin = kb_pin_copy(cache, key.hash, lifetime, (kb_bytes){pair.value, pair.value_size});
    } else if ((*pin = kb_make_pin(cache, key.hash, lifetime, 0)) != NULL) {
        kb_pin_take_hold(*pin, hold);
    } else {
        kb_let_go(cache, hold);
    }
    return *pin != NULL ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
}

/* The pin is no one's until it has proved good, so the value is copied straight into it. */
static kb_pin *pin_glimpse(kb_cache *cache, const kb_glimpse *glimpse, uint64_t hash, int64_t time,
                           int64_t window) {
    const kb_header header = {.word = glimpse->header};
    kb_lifetime lifetime = {KB_NOT_KEPT, glimpse->deadline, glimpse->deadline};
    if (header.has_times) {
        kb_times times;
        const unsigned char *trailer = glimpse->value.data + kb_padded(glimpse->value.size);
        kb_bytes_load(
            (unsigned char *)&times,
            (kb_bytes){trailer + kb_trailer_size(header.has_charge, false), sizeof times});
        lifetime.stored_at = times.stored_at;
        lifetime.fresh_until =
            times.fresh_until < lifetime.deadline ? times.fresh_until : lifetime.deadline;
    }
    kb_pin *pin = NULL;
    if ((window >= 0 ? reload_time(lifetime, window) : lifetime.deadline) > time) {
        pin = kb_make_pin(cache, hash, lifetime, glimpse->value.size);
    }
    if (pin != NULL) {
        kb_bytes_load(kb_pin_room(pin), glimpse->value);
    }
    if (pin != NULL && !kb_view_holds(&glimpse->view, KB_CHECK_COPY)) {
        kb_pin_release(pin);
        return NULL;
    }
    return pin;
}

/* A guard cannot stay up while the allocator runs, so a cache with guards takes the long way. */
KAPASITE_INLINE_CALLEES kapasite_status kb_get_pinned(kb_cache *cache, kb_key key, int64_t window,
                                                      kb_pin **pin) {
    const int64_t time = kb_time_at_most(cache);
    kb_shard *shard = kb_shard_of(cache, key.hash);
    kb_reader *reader = kb_known_reader(cache);
    kb_glimpse glimpse;
    if (reader != NULL && !cache->is_guarded &&
        kb_take_glimpse(cache, shard, key, &glimpse) == KAPASITE_OK &&
        (*pin = pin_glimpse(cache, &glimpse, key.hash, time, window)) != NULL) {
        kb_count_hit_of(cache, shard, reader, key.hash, (kb_header){.word = glimpse.header});
        return KAPASITE_OK;
    }
    return pin_thoroughly(cache, key, window, pin);
}

static int64_t takeover_time(const kb_waiter *fetch, const kb_load_note *load) {
    const int64_t timeout = fetch->options.load_timeout;
    return timeout != 0 ? kb_time_after(load->began, timeout) : KB_TTL_FOREVER;
}

/* Whether a load that runs, or a failure, keeps this fetch from beginning one. */
static bool is_in_the_way(const kb_waiter *fetch, const kb_load_note *load, int64_t now) {
    return load != NULL &&
           now < (load->note.member != 0 ? takeover_time(fetch, load) : load->retry_at);
}

static kapasite_status fetch_hit(kb_shard *shard, kb_waiter *fetch, kb_record *record) {
    kb_cache *cache = fetch->cache;
    const int64_t now = shard->store.now;
    fetch->value = kb_pin_record(cache, shard, fetch->key.hash, record);
    if (fetch->value == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    shard->loads.shared += fetch->generation != 0 && kb_is_shared(cache);
    const kb_lifetime lifetime = fetch->value->lifetime;
    if (now >= reload_time(lifetime, fetch->options.refresh_window) && now < lifetime.deadline &&
        !is_in_the_way(fetch, kb_load_note_of(kb_find_load(cache, shard, fetch->key)), now)) {
        fetch->load = kb_begin_load(cache, shard, fetch->key);
        shard->loads.refreshes += fetch->load != NULL;
    }
    return KAPASITE_OK;
}

/* The value that another process could not keep, or else the reason for a failure. */
static kapasite_status take_payload(kb_shard *shard, kb_waiter *fetch, kb_noted noted) {
    const kb_load_note *load = kb_load_note_of(noted);
    const int64_t end = load->has_value ? load->fresh_until : load->retry_at;
    if (load->has_value || (fetch->options.flags & KB_FETCH_REASON)) {
        fetch->value = kb_pin_copy(fetch->cache, load->has_value ? fetch->key.hash : 0,
                                   (kb_lifetime){KB_NOT_KEPT, end, end}, kb_load_payload(noted));
        if (fetch->value == NULL) {
            return KAPASITE_ERR_NO_MEMORY;
        }
    }
    shard->loads.shared += load->has_value;
    shard->loads.turned_away += !load->has_value;
    return load->has_value ? KAPASITE_OK : KAPASITE_NOT_APPLIED;
}

static bool waits_without_end(const kb_waiter *fetch) {
    return fetch->queue == NULL && fetch->options.wait_ms == KB_TTL_FOREVER;
}

/* Unless it has a timeout, only the end of a load can end such a wait. */
static bool could_deadlock(const kb_waiter *fetch) {
    return waits_without_end(fetch) && fetch->options.load_timeout == 0;
}

static int64_t ms_to_next_look(const kb_waiter *fetch, const kb_load_note *load, int64_t now) {
    const kb_cache *cache = fetch->cache;
    uint64_t ms = (uint64_t)kb_time_left(takeover_time(fetch, load), now);
    if (cache->clock != KB_DEFAULT_CLOCK && fetch->options.load_timeout != 0) {
        ms = AT_CALLERS_CLOCK;
    }
    if (kb_is_shared(cache)) {
        ms = kapasite_min(ms, load->note.member == cache->member ? AT_OWN_MEMBER : AT_OTHER_MEMBER);
    }
    return (int64_t)(could_deadlock(fetch) ? kapasite_min(ms, FOR_DEADLOCK) : ms);
}

/* `wait_ms` runs on through every new start. It starts from the next millisecond, as this one may
 * be nearly over. */
static kapasite_status plan_wait(kb_shard *shard, kb_waiter *fetch, const kb_load_note *load) {
    const kb_cache *cache = fetch->cache;
    if (waits_without_end(fetch) && load->note.member == cache->member &&
        load->thread == kapasite_thread_id()) {
        return KAPASITE_ERR_REENTRY;
    }
    const int64_t time = kb_real_time(cache);
    if (fetch->generation == 0) {
        fetch->wait_ends =
            fetch->options.wait_ms != 0 ? kb_time_after(time + 1, fetch->options.wait_ms) : time;
    }
    if (time >= fetch->wait_ends) {
        shard->loads.timed_out++;
        return KAPASITE_AGAIN;
    }
    const int64_t next_look = kb_time_after(time, ms_to_next_look(fetch, load, shard->store.now));
    fetch->look_again_at = next_look < fetch->wait_ends ? next_look : fetch->wait_ends;
    return KB_MUST_WAIT;
}

/* A wait begins only when the key has no value, so any that a waiter finds has come during its
 * call. It takes that one, whichever load made it and even if it has died since. */
kapasite_status kb_try_fetch(kb_shard *shard, kb_waiter *fetch, kb_load_note **load) {
    kb_cache *cache = fetch->cache;
    const bool has_waited = fetch->generation != 0;
    kb_record *record = has_waited ? kb_find(&shard->store, fetch->key).record
                                   : kb_find_live(&shard->store, fetch->key).record;
    if (record != NULL) {
        return fetch_hit(shard, fetch, record);
    }
    if (cache->is_closing) {
        return KAPASITE_ERR_LIMIT;
    }
    const kb_noted noted = kb_find_load(cache, shard, fetch->key);
    *load = kb_load_note_of(noted);
    if (*load != NULL && (*load)->has_value && has_waited) {
        return take_payload(shard, fetch, noted);
    }
    if (is_in_the_way(fetch, *load, shard->store.now)) {
        return noted.note->member != 0 ? plan_wait(shard, fetch, *load)
                                       : take_payload(shard, fetch, noted);
    }
    fetch->load = kb_begin_load(cache, shard, fetch->key);
    return fetch->load != NULL ? KAPASITE_NOT_FOUND : KAPASITE_ERR_NO_MEMORY;
}

static bool has_answer(const kb_waiter *waiter) {
    return atomic_load(&waiter->is_ready) && waiter->status != KAPASITE_DONE;
}

/* With `gives_up` it does not wait again. */
static kapasite_status look_again(kb_waiter *waiter, bool gives_up) {
    kb_cache *cache = waiter->cache;
    kb_shard *shard = kb_enter_home(cache, waiter->key.hash);
    kb_stop_waiting(shard, waiter);
    const uint64_t awaited = waiter->generation;
    kb_load_note *load = NULL;
    kapasite_status status =
        has_answer(waiter) ? waiter->status : kb_try_fetch(shard, waiter, &load);
    if (status == KB_MUST_WAIT && gives_up && load->generation == awaited) {
        status = KAPASITE_ERR_REENTRY;
    } else if (status == KB_MUST_WAIT) {
        kb_begin_waiting(shard, waiter, load);
    }
    kb_leave_shard(cache, shard);
    return status;
}

kapasite_status kb_resume_fetch(kb_waiter *waiter) {
    return has_answer(waiter) ? waiter->status : look_again(waiter, false);
}

/* ## Deadlock
 *
 * A thread that has long been waiting notes which load it waits for, and a load's note names its
 * thread. Each such thread follows those notes now and then. If they lead back to it, and it is the
 * highest in the cycle, it gives up. */

typedef struct thread_name {
    uint32_t member;
    uint64_t thread;
} thread_name;

static kb_key name_blocked(const kb_cache *cache, kb_note_name *name, thread_name who) {
    return kb_name_note(cache, name, KB_NOTE_BLOCKED, who.member, who.thread);
}

/* Adds the calling thread's note, or with NULL removes it. */
static void note_blocked(kb_cache *cache, const kb_waiter *waiter) {
    kb_note_name name;
    const kb_key key =
        name_blocked(cache, &name, (thread_name){cache->member, kapasite_thread_id()});
    kb_shard *shard = kb_lock_home(cache, key.hash);
    if (waiter != NULL) {
        const kb_blocked_note note = {
            {KB_NOTE_BLOCKED, cache->member, key.hash, 1}, waiter->key.hash, waiter->generation};
        kb_put_note(cache, shard, key, kb_bytes_from(&note, sizeof note), false);
    } else {
        const kb_noted noted = kb_find_note(cache, shard, key, KB_NOTE_BLOCKED);
        if (noted.note != NULL) {
            kb_remove_note(cache, shard, noted);
        }
    }
    kb_unlock(cache, shard);
}

/* Its member is 0 if the load has ended. */
static thread_name find_loader(kb_cache *cache, const kb_blocked_note *wait) {
    kb_shard *shard = kb_lock_home(cache, wait->awaited_hash);
    const kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    thread_name loader = {0};
    for (uint32_t skipped = 0; ledger != NULL; skipped++) {
        const kb_noted noted =
            kb_noted_at(ledger, kb_index_find_hash(&ledger->table.index, &ledger->table.slabs,
                                                   wait->awaited_hash, skipped));
        if (noted.note == NULL) {
            break;
        }
        if (noted.note->kind == KB_NOTE_LOAD &&
            kb_load_note_of(noted)->generation == wait->awaited_generation) {
            loader = (thread_name){noted.note->member, kb_load_note_of(noted)->thread};
        }
    }
    kb_unlock(cache, shard);
    return loader;
}

static bool find_wait(kb_cache *cache, thread_name who, kb_blocked_note *wait) {
    kb_note_name name;
    const kb_key key = name_blocked(cache, &name, who);
    kb_shard *shard = kb_lock_home(cache, key.hash);
    const kb_note *note = kb_find_note(cache, shard, key, KB_NOTE_BLOCKED).note;
    const bool is_waiting = note != NULL && kb_is_alive(cache, note->member);
    if (is_waiting) {
        memcpy(wait, note, sizeof *wait);
    }
    kb_unlock(cache, shard);
    return is_waiting;
}

static bool is_highest_in_cycle(const kb_waiter *waiter) {
    kb_cache *cache = waiter->cache;
    const thread_name own = {cache->member, kapasite_thread_id()};
    kb_blocked_note wait = {.awaited_hash = waiter->key.hash,
                            .awaited_generation = waiter->generation};
    for (int hops = 0; hops < LONGEST_CYCLE; hops++) {
        const thread_name next = find_loader(cache, &wait);
        if (next.member == own.member && next.thread == own.thread) {
            return true;
        }
        const bool is_higher =
            next.member != own.member ? next.member > own.member : next.thread > own.thread;
        if (next.member == 0 || is_higher || !find_wait(cache, next, &wait)) {
            return false;
        }
    }
    return false;
}

/* The notes are not read at one moment. A cycle that is there twice over is real. */
static bool is_deadlocked(const kb_waiter *waiter) {
    note_blocked(waiter->cache, waiter);
    bool is_so = true;
    for (int walks = 0; walks < 2 && is_so; walks++) {
        is_so = is_highest_in_cycle(waiter);
    }
    return is_so;
}

static void sleep_until_next_look(const kb_waiter *waiter) {
    _Atomic uint32_t *wakeups = kb_wakeups_for(waiter->cache, waiter->key.hash);
    for (;;) {
        const uint32_t seen = atomic_load(wakeups);
        const int64_t left = kb_time_left(waiter->look_again_at, kb_real_time(waiter->cache));
        if (left == 0 || atomic_load(&waiter->is_ready) || kb_may_have_news(waiter)) {
            return;
        }
        kapasite_futex_wait(wakeups, seen, left);
    }
}

kapasite_status kb_await_answer(kb_waiter *waiter) {
    kb_cache *cache = waiter->cache;
    int64_t next_check = kb_real_time(cache) + FOR_DEADLOCK;
    bool has_noted = false;
    kapasite_status status = KB_MUST_WAIT;
    while (status == KB_MUST_WAIT) {
        sleep_until_next_look(waiter);
        if (!atomic_load(&waiter->is_ready) && could_deadlock(waiter) &&
            kb_real_time(cache) >= next_check) {
            next_check = kb_real_time(cache) + FOR_DEADLOCK;
            has_noted = true;
            status = look_again(waiter, is_deadlocked(waiter));
        } else {
            status = kb_resume_fetch(waiter);
        }
    }
    if (has_noted) {
        note_blocked(cache, NULL);
    }
    return status;
}
