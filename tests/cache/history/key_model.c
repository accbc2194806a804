#include "key_model.h"

#include <string.h>

static bool is_live(const key_model *key) {
    return key->held.size != 0;
}

static bool shows_held(const key_model *key, const call *made) {
    return made->seen.size == key->held.size && made->seen.number == key->held.number;
}

static kapasite_status status_of_lookup(const key_model *key) {
    return is_live(key) ? KAPASITE_OK : KAPASITE_NOT_FOUND;
}

static size_t place_of_load(const key_model *key, int64_t load) {
    size_t place = 0;
    while (place < MOST_THREADS - 1 && key->running[place] > load) {
        place++;
    }
    return place;
}

static bool is_running(const key_model *key, int64_t load) {
    return key->running[place_of_load(key, load)] == load;
}

static void set_running(key_model *key, int64_t load, bool runs) {
    const size_t place = place_of_load(key, load);
    int64_t *at = &key->running[place];
    memmove(at + runs, at + !runs, (MOST_THREADS - 1 - place) * sizeof *at);
    *(runs ? at : &key->running[MOST_THREADS - 1]) = runs ? load : 0;
}

/* Every write overtakes the key's loads. */
static bool overwrite(key_model *key, value stored, int64_t deadline) {
    key->held = stored;
    key->deadline = deadline;
    key->load = key->load_began = 0;
    memset(key->running, 0, sizeof key->running);
    key->written_since_failure = key->failure_ends != 0;
    return true;
}

static bool store_given(key_model *key, const call *made) {
    return made->status == KAPASITE_OK && overwrite(key, made->given, key->now + made->ticks);
}

static bool erase(key_model *key) {
    return overwrite(key, (value){0}, 0);
}

static bool add(key_model *key, const call *made) {
    if (is_live(key) && key->held.size != 8) {
        return made->status == KAPASITE_ERR_INVALID;
    }
    const value sum = {key->held.number + made->given.number, 8};
    overwrite(key, sum, is_live(key) ? key->deadline : key->now + made->ticks);
    return made->status == KAPASITE_OK && shows_held(key, made);
}

static bool begin_load(key_model *key, const call *made) {
    const bool takes_over =
        made->load_timeout != 0 && key->now - key->load_began >= made->load_timeout;
    if ((key->load != 0 && !takes_over) || (key->failure_ends && !key->written_since_failure)) {
        return false;
    }
    key->load = made->load;
    set_running(key, made->load, true);
    key->load_began = key->now;
    key->failure_ends = key->written_since_failure = 0;
    return true;
}

/* A fetch that waited takes effect when its wait ends. */
static bool fetch(key_model *key, const call *made) {
    if (!shows_held(key, made) || is_live(key) != (made->status == KAPASITE_OK)) {
        return false;
    }
    switch (made->status) {
    case KAPASITE_OK:
        return !made->load || (key->deadline - key->now <= made->ticks && begin_load(key, made));
    case KAPASITE_NOT_FOUND:
        return made->load && begin_load(key, made);
    case KAPASITE_AGAIN:
        return !made->load && key->load;
    case KAPASITE_NOT_APPLIED:
        return !made->load && key->failure_ends;
    default:
        return false;
    }
}

static bool fail_load(key_model *key, const call *made) {
    if (is_running(key, made->load)) {
        set_running(key, made->load, false);
    }
    if (key->load == made->load) {
        key->load = key->load_began = 0;
        key->failure_ends = made->ticks > 0 ? key->now + made->ticks : 0;
    }
    return true;
}

static void move_to(key_model *key, int64_t now) {
    key->now = now;
    if (now >= key->deadline) {
        key->held = (value){0};
        key->deadline = 0;
    }
    if (now >= key->failure_ends) {
        key->failure_ends = key->written_since_failure = 0;
    }
}

bool model_call(key_model *key, const call *made, int64_t now) {
    move_to(key, now);
    const bool found_as_held = made->status == status_of_lookup(key);
    const bool not_applied = made->status == KAPASITE_NOT_APPLIED;
    switch (made->kind) {
    case CALL_GET:
    case CALL_PIN:
        return found_as_held && shows_held(key, made);
    case CALL_PUT:
        return store_given(key, made);
    case CALL_PUT_IF_ABSENT:
        return is_live(key) ? not_applied : store_given(key, made);
    case CALL_REMOVE:
        return found_as_held && erase(key);
    case CALL_CLEAR:
        key->failure_ends = 0;
        return made->status == KAPASITE_OK && erase(key);
    case CALL_OVERTAKE:
        key->failure_ends = 0;
        return overwrite(key, key->held, key->deadline);
    case CALL_REMOVE_PREFIX:
    case CALL_REMOVE_IF:
        return made->status == KAPASITE_OK && made->seen.number == is_live(key) &&
               (!is_live(key) || erase(key));
    case CALL_SET_TTL:
        return found_as_held && (!is_live(key) || overwrite(key, key->held, now + made->ticks));
    case CALL_TIME_LEFT:
        return found_as_held && made->seen.number == (is_live(key) ? key->deadline - now : 0);
    case CALL_ADD:
        return add(key, made);
    case CALL_SWAP:
        return shows_held(key, made) && store_given(key, made);
    case CALL_TAKE:
        return shows_held(key, made) && (is_live(key) ? found_as_held && erase(key) : not_applied);
    case CALL_FETCH:
        return fetch(key, made);
    case CALL_FINISH:
        return is_running(key, made->load) ? store_given(key, made) : not_applied;
    default:
        return fail_load(key, made);
    }
}
