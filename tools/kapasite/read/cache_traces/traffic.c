#include "read/cache_traces/traffic.h"

#include <stdlib.h>

enum {
    MOST_SKIPPED_NAMES = 200,
    MOST_NAME_BYTES = 40,
    MOST_NAMES_SHOWN = 12
};

void traffic_free(traffic *counts) {
    json_decref(counts->skipped_by_name);
}

static void count_skipped(traffic *counts, const trace_step *step) {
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

bool traffic_count(traffic *counts, const trace_step *step, problem *why) {
    counts->origin = counts->has_started ? counts->origin : step->time;
    counts->has_started = true;
    int64_t now = step->time - counts->origin;
    counts->backward_times += now < counts->now;
    counts->now = now > counts->now ? now : counts->now;
    if (step->skips) {
        count_skipped(counts, step);
    }
    for (size_t i = 0; i < step->count; i++) {
        if (step->operations[i].key_size > KB_MAX_KEY_SIZE) {
            return FAIL(why, "a key is longer than the limit of 64 KiB");
        }
        counts->by_kind[step->operations[i].kind] += step->operations[i].repeats;
    }
    return true;
}

uint64_t traffic_writes(const traffic *counts) {
    const uint64_t *of = counts->by_kind;
    return of[KB_OP_WRITE] + of[KB_OP_APPEND] + of[KB_OP_INCREMENT];
}

static json_t *traffic_record(const traffic *counts) {
    const uint64_t *of = counts->by_kind;
    json_t *record = json_object();
    record_set_real(record, "duration_s", (double)counts->now / 1000);
    record_set_count(record, "reads", of[KB_OP_READ]);
    record_set_count(record, "writes", traffic_writes(counts));
    record_set_count(record, "deletes", of[KB_OP_DELETE]);
    record_set_count(record, "ttl_changes", of[KB_OP_SET_TTL]);
    record_set_count(record, "flushes", of[KB_OP_FLUSH_DATABASE] + of[KB_OP_FLUSH_ALL]);
    record_set_count(record, "skipped", counts->skipped);
    record_set_count(record, "backward_times", counts->backward_times);
    return record;
}

static void append_counted(char **line, double count, const char *noun) {
    if (count > 0) {
        append(line, ", %s", show_counted(count, noun).text);
    }
}

static void describe_operations(report *found, const json_t *record, int64_t duration) {
    char *line = formatted("%s, %s", show_counted(record_number(record, "reads"), "read").text,
                           show_counted(record_number(record, "writes"), "write").text);
    append_counted(&line, record_number(record, "deletes"), "delete");
    append_counted(&line, record_number(record, "ttl_changes"), "TTL change");
    append_counted(&line, record_number(record, "flushes"), "flush command");
    report_fact(found, "Traffic", "%s over %s", line, show(AS_MILLISECONDS, (double)duration).text);
    free(line);
}

static void describe_skipped(report *found, json_t *names) {
    char *line = NULL;
    size_t listed = 0;
    for (void *at = json_object_iter(names); at && listed++ < MOST_NAMES_SHOWN;
         at = json_object_iter_next(names, at)) {
        append(&line, "%s%s %s", line ? ", " : "",
               show(AS_COUNT, json_number_value(json_object_iter_value(at))).text,
               json_object_iter_key(at));
    }
    if (line) {
        report_fact(found, "Skipped", "%s%s", line,
                    json_object_size(names) > MOST_NAMES_SHOWN
                        ? ", and more that --format json lists"
                        : "");
    }
    free(line);
}

json_t *describe_traffic(report *found, const traffic *counts) {
    json_t *record = traffic_record(counts);
    json_t *names = counts->skipped_by_name;
    describe_operations(found, record, counts->now);
    describe_skipped(found, names);
    json_object_update(found->document, record);
    json_object_set_new(found->document, "skipped_by_name",
                        names ? json_incref(names) : json_object());
    return record;
}
