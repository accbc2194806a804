/* Generated traffic, a row of turns at a time. */
#include "ttl/calls/guard.h"
#include "ttl/get.h"
#include "ttl/put.h"
#include "ttl/room.h"

#include <kapasite/ttl_workload.h>

enum {
    KNOWN_FLAGS = KB_WORKLOAD_CENSUS | KB_WORKLOAD_CHARGE_ONLY,
    MAX_CLASSES = 256,
    MAX_PREFIX_SIZE = 200,
    MAX_KEY_DIGITS = 20,
};

static bool read_class(const kb_workload_config *workload, size_t i, kb_key_class *key_class) {
    const size_t size = (size_t)workload->class_size;
    const unsigned char *given = (const unsigned char *)workload->classes + i * size;
    const bool known = kapasite_copy_known(key_class, sizeof *key_class, given, size);
    key_class->prefix = key_class->prefix != NULL ? key_class->prefix : "";
    return known && key_class->reserved == NULL;
}

/* Class `i` of a checked workload, with a prefix that is not NULL. */
static kb_key_class class_at(const kb_workload_config *workload, size_t i) {
    kb_key_class key_class;
    read_class(workload, i, &key_class);
    return key_class;
}

static bool is_within(double value, double most) {
    return value >= 0 && value <= most;
}

static kapasite_fault check_each_class(const kb_workload_config *workload) {
    double shares = 0;
    for (size_t i = 0; i < workload->class_count; i++) {
        kb_key_class key_class;
        if (!read_class(workload, i, &key_class)) {
            return kapasite_unsupported("classes: a field is set that needs a newer library");
        }
        if (strlen(key_class.prefix) > MAX_PREFIX_SIZE) {
            return kapasite_invalid("classes: a prefix is longer than 200 bytes");
        }
        if (key_class.ttl <= 0) {
            return kapasite_invalid("classes: a ttl must be at least 1, or KB_TTL_FOREVER");
        }
        if (!is_within(key_class.share, 1)) {
            return kapasite_invalid("classes: a share must be a number from 0 to 1");
        }
        shares += key_class.share;
    }
    return shares > 1 - 1e-6 && shares < 1 + 1e-6
               ? KAPASITE_NO_FAULT
               : kapasite_invalid("classes: the shares must add up to 1");
}

static kapasite_fault check_classes(const kb_workload_config *workload) {
    if (workload->classes == NULL) {
        return kapasite_invalid("classes: at least one is required");
    }
    if (workload->class_count == 0 || workload->class_count > MAX_CLASSES) {
        return kapasite_invalid("class_count: must be from 1 to 256");
    }
    if (workload->class_size < KAPASITE_SIZE_THROUGH(kb_key_class, share) ||
        workload->class_size > KAPASITE_MAX_STRUCT_SIZE) {
        return kapasite_invalid("class_size: must be set to sizeof(kb_key_class)");
    }
    return check_each_class(workload);
}

static kapasite_fault check(const kb_workload_config *workload) {
    if (workload->turns == 0 || workload->turns > UINT64_C(1) << 40) {
        return kapasite_invalid("turns: must be from 1 to 2^40");
    }
    if (!is_within(workload->puts_per_turn * (double)workload->turns, 0x1p31)) {
        return kapasite_invalid("puts_per_turn: must be 0 or more, for at most 2^31 puts in all");
    }
    if (!is_within(workload->gets_per_turn * (double)workload->turns, 0x1p48)) {
        return kapasite_invalid("gets_per_turn: must be 0 or more, for at most 2^48 gets in all");
    }
    if (workload->key_digits > MAX_KEY_DIGITS) {
        return kapasite_invalid("key_digits: must be at most 20");
    }
    if (workload->value_size > KB_MAX_VALUE_SIZE) {
        return kapasite_invalid("value_size: must be at most 1 GiB");
    }
    if (!is_within(workload->hot_share, 1)) {
        return kapasite_invalid("hot_share: must be a number from 0 to 1");
    }
    if (workload->hot_share > 0 && workload->hot_window == 0) {
        return kapasite_invalid("hot_window: must be at least 1 when hot_share is set");
    }
    return check_classes(workload);
}

/* Copies and checks `given`. The classes stay where the caller has them. */
static kapasite_fault read_workload(kb_workload_config *workload, const kb_workload_config *given) {
    const kapasite_fault fault =
        kapasite_struct_in(workload, sizeof *workload, given,
                           KAPASITE_SIZE_THROUGH(kb_workload_config, class_size), KNOWN_FLAGS);
    return fault.text != NULL ? fault : check(workload);
}

const char *kb_workload_config_check(const kb_workload_config *workload) {
    kb_workload_config copy;
    return read_workload(&copy, workload).text;
}

enum {
    FIRST_HISTORY_SIZE = 4096
};

typedef struct key_kind {
    double share_so_far; /* with those of the classes before it */
    int64_t ttl;
    size_t prefix_size;
    unsigned char key[MAX_PREFIX_SIZE + MAX_KEY_DIGITS]; /* the prefix, and room for a number */
} key_kind;

struct kb_turn_iter {
    kb_iterator base;
    kb_workload_config workload;
    kapasite_random random;
    kapasite_status failure;
    uint64_t turns_per_row, turn, puts, gets;
    uint8_t *history; /* the class of each key so far, which a get needs to spell it */
    size_t history_size;
    kb_bytes value;
    key_kind kinds[]; /* followed by the value's bytes */
};

static const kapasite_allocator *allocator_of(const kb_turn_iter *iter) {
    return &iter->base.store->table.memory.allocator;
}

static kb_bytes spell_key(kb_turn_iter *iter, uint64_t number) {
    key_kind *kind = &iter->kinds[iter->history[number]];
    size_t digits = 1;
    for (uint64_t power = 10; power <= number; power *= 10) {
        digits++;
    }
    const size_t size = kind->prefix_size + (size_t)kapasite_max(digits, iter->workload.key_digits);
    for (size_t at = size; at > kind->prefix_size; number /= 10) {
        kind->key[--at] = (unsigned char)('0' + number % 10);
    }
    return (kb_bytes){kind->key, size};
}

static void release_history(kb_iterator *base) {
    const kb_turn_iter *iter = (kb_turn_iter *)base;
    kapasite_release(allocator_of(iter), iter->history, iter->history_size);
}

static bool grow_history(kb_turn_iter *iter) {
    const size_t size = iter->history_size == 0 ? FIRST_HISTORY_SIZE : iter->history_size * 2;
    uint8_t *history = kapasite_allocate(allocator_of(iter), size);
    if (history == NULL) {
        return false;
    }
    if (iter->history != NULL) {
        memcpy(history, iter->history, iter->history_size);
    }
    release_history(&iter->base);
    iter->history = history;
    iter->history_size = size;
    return true;
}

static size_t draw_class(kb_turn_iter *iter) {
    const double draw = kapasite_random_unit(&iter->random);
    size_t chosen = 0;
    while (chosen + 1 < iter->workload.class_count && draw >= iter->kinds[chosen].share_so_far) {
        chosen++;
    }
    return chosen;
}

static kapasite_status make_put(kb_turn_iter *iter) {
    kb_ttl_store *store = iter->base.store;
    if (iter->puts == iter->history_size && !grow_history(iter)) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    const size_t chosen = draw_class(iter);
    iter->history[iter->puts] = (uint8_t)chosen;
    const kb_bytes key = spell_key(iter, iter->puts++);
    kb_put_options options = {.ttl = iter->kinds[chosen].ttl};
    if (iter->workload.flags & KB_WORKLOAD_CHARGE_ONLY) {
        options.flags = KB_PUT_CHARGE;
        options.charge = kb_plain_charge(key.size, (size_t)iter->workload.value_size,
                                         store->config.entry_overhead);
    }
    const kapasite_status status =
        kb_put(store, kb_key_in(store, key.data, key.size), iter->value, &options, NULL);
    return status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

static void make_get(kb_turn_iter *iter) {
    const bool hot = kapasite_random_unit(&iter->random) < iter->workload.hot_share;
    const uint64_t window = hot ? kapasite_min(iter->workload.hot_window, iter->puts) : iter->puts;
    const uint64_t drawn = kapasite_random_below(&iter->random, window);
    const kb_bytes key = spell_key(iter, hot ? iter->puts - 1 - drawn : drawn);
    kb_get(iter->base.store, kb_key_in(iter->base.store, key.data, key.size));
}

static uint64_t due_by_now(const kb_turn_iter *iter, double per_turn) {
    return (uint64_t)((double)iter->turn * per_turn);
}

static kapasite_status run_turn(kb_turn_iter *iter) {
    kb_ttl_store *store = iter->base.store;
    const kb_workload_config *workload = &iter->workload;
    iter->turn++;
    kb_advance_time(store, store->now + 1);
    for (const uint64_t due = due_by_now(iter, workload->puts_per_turn); iter->puts < due;) {
        const kapasite_status status = make_put(iter);
        if (status != KAPASITE_OK) {
            return status;
        }
    }
    const uint64_t gets_due = due_by_now(iter, workload->gets_per_turn);
    for (; iter->puts > 0 && iter->gets < gets_due; iter->gets++) {
        make_get(iter);
    }
    iter->gets = gets_due;
    uint64_t budget = workload->sweep_budget != 0 ? workload->sweep_budget : KB_TTL_NO_BUDGET;
    kb_sweep(store, &budget);
    return KAPASITE_OK;
}

static kb_turn_stats row_between(const kb_ttl_stats *before, const kb_ttl_stats *after) {
    return (kb_turn_stats){
        .puts = after->puts - before->puts,
        .refused = after->refused - before->refused,
        .hits = after->hits - before->hits,
        .misses = after->misses - before->misses,
        .evicted = after->evicted - before->evicted,
        .expired_on_access = after->expired_on_access - before->expired_on_access,
        .expired_by_sweep = after->expired_by_sweep - before->expired_by_sweep,
        .expired_at_limit = after->expired_at_limit - before->expired_at_limit,
        .lag_sum = kapasite_add_saturating(
            kapasite_add_saturating(after->access_lag_sum - before->access_lag_sum,
                                    after->sweep_lag_sum - before->sweep_lag_sum),
            after->limit_lag_sum - before->limit_lag_sum),
        .sweep_examined = after->sweep_examined - before->sweep_examined,
        .sweep_rounds = after->sweep_rounds - before->sweep_rounds,
        .held_entries = after->held_entries,
        .held_bytes = after->held_bytes,
        .allocated_bytes = after->allocated_bytes,
    };
}

static kapasite_status run_row(kb_turn_iter *iter, kb_turn_stats *out, size_t out_size) {
    const kb_ttl_store *store = iter->base.store;
    const uint64_t turns = kapasite_min(iter->turns_per_row, iter->workload.turns - iter->turn);
    const kb_ttl_stats before = kb_stats(store);
    for (uint64_t i = 0; i < turns && iter->failure == KAPASITE_OK; i++) {
        iter->failure = run_turn(iter);
    }
    if (iter->failure != KAPASITE_OK || turns == 0) {
        return iter->failure != KAPASITE_OK ? iter->failure : KAPASITE_DONE;
    }
    const kb_ttl_stats after = kb_stats(store);
    kb_turn_stats row = row_between(&before, &after);
    row.turn = iter->turn;
    row.turns = turns;
    if (iter->workload.flags & KB_WORKLOAD_CENSUS) {
        const kb_ttl_census census = kb_census(store, 0);
        row.dead_entries = census.dead_entries;
        row.dead_bytes = census.dead_bytes;
    }
    kapasite_struct_out(out, out_size, &row, sizeof row);
    return KAPASITE_OK;
}

static void copy_classes(kb_turn_iter *iter) {
    double share_so_far = 0;
    for (size_t i = 0; i < iter->workload.class_count; i++) {
        const kb_key_class given = class_at(&iter->workload, i);
        key_kind *kind = &iter->kinds[i];
        share_so_far += given.share;
        *kind = (key_kind){share_so_far, given.ttl, .prefix_size = strlen(given.prefix)};
        memcpy(kind->key, given.prefix, kind->prefix_size);
    }
    iter->workload.classes = NULL;
}

static kapasite_status create(kb_ttl_store *store, const kb_workload_config *workload,
                              uint64_t turns_per_row, kb_turn_iter **out) {
    if (store->clock != KB_MANUAL_CLOCK || turns_per_row == 0) {
        return KAPASITE_ERR_INVALID;
    }
    const size_t value_size =
        workload->flags & KB_WORKLOAD_CHARGE_ONLY ? 0 : (size_t)workload->value_size;
    const size_t size =
        sizeof(kb_turn_iter) + workload->class_count * sizeof(key_kind) + value_size;
    kb_turn_iter *iter = kb_iterator_create(store, size, release_history);
    if (iter == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    iter->workload = *workload;
    iter->random = kapasite_random_start(workload->seed, workload->rng, workload->rng_context);
    iter->turns_per_row = turns_per_row;
    iter->value = kb_bytes_from(iter->kinds + workload->class_count, value_size);
    copy_classes(iter);
    *out = iter;
    return KAPASITE_OK;
}

kapasite_status kb_turn_iter_create(kb_ttl_store *store, const kb_workload_config *workload,
                                    uint64_t turns_per_row, kb_turn_iter **out) {
    if (out == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    *out = NULL;
    kb_workload_config checked;
    kapasite_status status = read_workload(&checked, workload).status;
    if (status == KAPASITE_OK) {
        status = kb_enter(store);
    }
    return status == KAPASITE_OK ? kb_leave(store, create(store, &checked, turns_per_row, out))
                                 : status;
}

kapasite_status kb_turn_iter_next(kb_turn_iter *iter, kb_turn_stats *row, size_t row_size) {
    const kapasite_status status = kb_iterator_enter((kb_iterator *)iter, row, row_size);
    return status == KAPASITE_OK ? kb_iterator_leave(&iter->base, run_row(iter, row, row_size))
                                 : status;
}

void kb_turn_iter_destroy(kb_turn_iter *iter) {
    kb_iterator_destroy((kb_iterator *)iter);
}
