#include "ttl/trial.h"

#include <stdlib.h>

enum {
    MOST_AUTOMATIC_ROWS = 600,
    MOST_SKIPPED_NAMES = 200,
    MOST_NAME_BYTES = 40
};

void trial_open(trial *run, const cache_settings *settings, const output_settings *output,
                bool has_databases) {
    policy_list policies = policies_of(settings);
    *run = (trial){.settings = settings, .count = policies.count, .skipped_by_name = json_object()};
    for (size_t i = 0; i < run->count; i++) {
        run->caches[i] = cache_new(settings, policies.items[i], has_databases);
    }
    if (settings->refill) {
        cache_settings untouched = {.entry_overhead = settings->entry_overhead};
        run->original = cache_new(&untouched, (policy){.expiry = KB_EXPIRY_ORDERED}, has_databases);
    }
    run->row_length = ticks_of(real_or(output->interval, 1));
    run->row_end = wants_series(output) ? run->row_length : KB_TTL_FOREVER;
    run->rows_may_grow = !output->interval.given;
}

void trial_close(trial *run) {
    for (size_t i = 0; i < run->count; i++) {
        cache_free(run->caches[i]);
        free(run->histories[i].rows);
    }
    cache_free(run->original);
    json_decref(run->skipped_by_name);
}

static bool advance_caches(trial *run, int64_t now, problem *why) {
    for (size_t i = 0; i < run->count; i++) {
        if (!cache_advance(run->caches[i], now, why)) {
            return false;
        }
    }
    run->now = now;
    return !run->original || cache_advance(run->original, now, why);
}

/* A trace's length is not known ahead, so rows double in length whenever they get too many. */
static bool end_row(trial *run, problem *why) {
    if (!advance_caches(run, run->row_end, why)) {
        return false;
    }
    size_t rows = run->histories[0].count + 1;
    bool must_grow = run->rows_may_grow && rows == MOST_AUTOMATIC_ROWS;
    for (size_t i = 0; i < run->count; i++) {
        history_record(&run->histories[i], run->caches[i]);
        if (must_grow) {
            history_halve(&run->histories[i]);
        }
    }
    run->row_length *= must_grow ? 2 : 1;
    run->row_end += run->row_length;
    return rows < MOST_SERIES_ROWS ||
           FAIL(why, "the series is past the limit of 100,000 rows; lengthen --interval");
}

bool trial_advance(trial *run, int64_t time, problem *why) {
    run->origin = run->has_started ? run->origin : time;
    run->has_started = true;
    int64_t now = time - run->origin;
    if (now <= run->now) {
        run->traffic.backward_times += now < run->now;
        return true;
    }
    while (run->row_end < now) {
        if (!end_row(run, why)) {
            return false;
        }
    }
    return advance_caches(run, now, why);
}

static void count_skipped(trial *run, const trace_step *step) {
    char capitals[MOST_NAME_BYTES];
    size_t size = 0;
    for (; size < step->skipped.size && size < sizeof capitals; size++) {
        char c = step->skipped.data[size];
        capitals[size] = (char)(is_small_letter(c) ? c - 'a' + 'A' : c);
    }
    char *name = printable((span){capitals, size});
    if (step->is_invalid) {
        append(&name, " (invalid)");
    }
    json_t *names = run->skipped_by_name;
    const char *key = json_object_get(names, name) || json_object_size(names) < MOST_SKIPPED_NAMES
                          ? name
                          : "(others)";
    json_int_t count = json_integer_value(json_object_get(names, key)) + (json_int_t)step->repeats;
    json_object_set_new(names, key, json_integer(count));
    run->traffic.skipped += step->repeats;
    free(name);
}

static uint64_t *counter_of(traffic_counts *traffic, operation_kind kind) {
    switch (kind) {
    case OP_READ:
        return &traffic->reads;
    case OP_SET_TTL:
        return &traffic->ttl_changes;
    case OP_DELETE:
        return &traffic->deletes;
    case OP_FLUSH_DATABASE:
    case OP_FLUSH_ALL:
        return &traffic->flushes;
    default:
        return &traffic->writes;
    }
}

bool trial_apply(trial *run, const trace_step *step, problem *why) {
    if (!trial_advance(run, step->time, why)) {
        return false;
    }
    if (step->is_skipped) {
        count_skipped(run, step);
    }
    for (size_t index = 0; index < step->count && step->repeats; index++) {
        const operation *applied = &step->operations[index];
        if (applied->key.size > KB_MAX_KEY_SIZE) {
            return FAIL(why, "a key is longer than the limit of 64 KiB");
        }
        *counter_of(&run->traffic, applied->kind) += step->repeats;
        for (size_t i = 0; i < run->count; i++) {
            cache_apply(run->caches[i], applied, step->repeats, run->original);
        }
        if (run->original) {
            cache_apply(run->original, applied, step->repeats, NULL);
        }
    }
    return true;
}

void trial_finish(trial *run) {
    for (size_t i = 0; i < run->count; i++) {
        cache_finish(run->caches[i]);
        history_record(&run->histories[i], run->caches[i]);
    }
}
