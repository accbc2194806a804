#include "read/cache_traces/step.h"

#include <stdlib.h>

enum {
    MOST_SKIPPED_NAMES = 200,
    MOST_NAME_BYTES = 40,
    MOST_LATENESS = 2000 /* milliseconds */
};

static void count_skipped(traffic *counts, const trace_step *step) {
    char capitals[MOST_NAME_BYTES];
    size_t size = 0;
    for (; size < step->skipped.size && size < sizeof capitals; size++) {
        char c = step->skipped.data[size];
        capitals[size] = (char)(is_small_letter(c) ? c - 'a' + 'A' : c);
    }
    char *name = printable((slice){capitals, size});
    if (step->is_invalid) {
        append(&name, " (invalid)");
    }
    json_t *names = counts->skipped_by_name ? counts->skipped_by_name : json_object();
    const char *key = json_object_get(names, name) || json_object_size(names) < MOST_SKIPPED_NAMES
                          ? name
                          : "(others)";
    json_int_t count = json_integer_value(json_object_get(names, key)) + (json_int_t)step->skips;
    json_object_set_new(names, key, json_integer(count));
    counts->skipped_by_name = names;
    counts->skipped += step->skips;
    free(name);
}

void traffic_count(traffic *counts, const trace_step *step) {
    if (!counts->has_started) {
        counts->origin = step->time;
        counts->has_started = true;
    }
    int64_t now = step->time - counts->origin;
    counts->steps++;
    counts->late_steps += now < counts->now - MOST_LATENESS;
    counts->backward_times += now < counts->now;
    counts->now = now > counts->now ? now : counts->now;
    if (step->skips) {
        count_skipped(counts, step);
    }
    for (size_t i = 0; i < step->count; i++) {
        counts->by_kind[step->operations[i].kind] += step->operations[i].repeats;
    }
}
