#include "commands/ttl/curve.h"

#include <math.h>

enum {
    FEWEST_READS = 1000,
    FEWEST_SAMPLED_ENTRIES = 200
};

#define MOST_BYTES_ERROR 0.05
#define NOTABLE_UNSIZED_SHARE 0.05

static const figure figures[] = {
    {"entries", "Entries", AS_COUNT, 0},
    {"hit_share", "Hit ratio", AS_SHARE, 0},
    {"misses_per_s", "Misses", AS_RATE, 0},
    {"filled_after_s", "Full after", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {0},
};

static double miss_rate(const size_curve *curve, const kb_size_point *point) {
    return curve->summary.duration ? point->misses * 1000 / (double)curve->summary.duration
                                   : (double)NAN;
}

static shown show_share_of_reads(const size_curve *curve, double count) {
    return show(AS_SHARE, count / (double)curve->summary.reads);
}

/* Three figures would not tell apart the sizes just above a fixed cost. */
static shown show_memory(const size_curve *curve, double bytes) {
    double fixed = (double)curve->fixed_bytes;
    shown words = show(AS_BYTES, bytes);
    if (bytes < 1.125 * fixed) {
        snprintf(words.text, sizeof words.text, "%.40s + %.40s", show(AS_BYTES, fixed).text,
                 show(AS_BYTES, bytes - fixed).text);
    }
    return words;
}

static json_t *point_record(const size_curve *curve, const kb_size_point *point) {
    json_t *record = json_object();
    record_set_count(record, "memory_bytes", point->memory_bytes);
    record_set_count(record, "entries", point->entries);
    record_set_real(record, "hit_share", point->hit_share);
    record_set_real(record, "misses_per_s", miss_rate(curve, point));
    record_set_real(record, "filled_after_s",
                    point->filled_at != KB_TTL_FOREVER ? (double)point->filled_at / 1000
                                                       : (double)NAN);
    return record;
}

/* The points and the answer, in rising order. */
static void add_rows(report *found, const size_curve *curve) {
    uint64_t answer = curve->answer.memory_bytes;
    for (size_t i = 0; i < curve->count; i++) {
        const kb_size_point *point = &curve->points[i];
        if (answer < point->memory_bytes && (i == 0 || answer > point[-1].memory_bytes)) {
            json_array_append_new(found->rows, point_record(curve, &curve->answer));
        }
        json_array_append_new(found->rows, point_record(curve, point));
    }
}

static void add_table(report *found, const size_curve *curve) {
    json_t *records = json_deep_copy(found->rows);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        double memory = record_number(record, "memory_bytes");
        bool is_answer = curve->is_met && memory == (double)curve->answer.memory_bytes;
        record_set(
            record, "name",
            json_sprintf("%s%s", show_memory(curve, memory).text, is_answer ? " (target)" : ""));
    }
    report_row_each(found, "Memory", records, figures);
    json_decref(records);
}

static void add_chart(report *found, const size_curve *curve, const char *title,
                      const figure *drawn) {
    plot *picture = report_add_plot(found, title, (axis_style){AS_BYTES, true, "Memory"},
                                    (axis_style){.kind = drawn->kind});
    plot_add_line(picture, drawn->label);
    for (size_t i = 0; i < json_array_size(found->rows); i++) {
        const json_t *record = json_array_get(found->rows, i);
        plot_add_point(picture, record_number(record, "memory_bytes"),
                       record_number(record, drawn->path));
    }
    if (curve->is_met) {
        double memory = (double)curve->answer.memory_bytes;
        marks_add(&picture->marks, memory, memory, "the least for the target");
    }
}

static void add_keys(report *found, const size_curve *curve) {
    const kb_sizer_summary *summary = &curve->summary;
    json_t *document = found->document;
    json_t *answer = point_record(curve, &curve->answer);
    for (void *at = json_object_iter(answer); at; at = json_object_iter_next(answer, at)) {
        json_object_set(document, json_object_iter_key(at),
                        curve->is_met ? json_object_iter_value(at) : json_null());
    }
    json_decref(answer);
    double reads = (double)summary->reads;
    record_set(document, "target",
               curve->goal->text.size ? safe_string(curve->goal->text) : json_null());
    record_set_real(document, "best_hit_share", summary->best_hit_share);
    record_set_count(document, "peak_bytes", summary->peak_bytes);
    record_set_real(document, "unavoidable_miss_share.first_read", summary->first_misses / reads);
    record_set_real(document, "unavoidable_miss_share.expired", summary->expired_misses / reads);
    record_set_real(document, "unavoidable_miss_share.removed", summary->removed_misses / reads);
    record_set_real(document, "warmup_s", (double)curve->warmup / 1000);
    record_set_real(document, "sampled_share", summary->sampled_share);
    json_object_set(document, "curve", found->rows);
}

static double unsized_share(const kb_sizer_summary *summary) {
    return (double)summary->unsized_keys / (double)(summary->unsized_keys + summary->sized_keys);
}

static void describe_method(report *found, const size_curve *curve) {
    const kb_sizer_summary *summary = &curve->summary;
    if (curve->warmup) {
        report_fact(found, "Start", "empty; a miss stores its key; the first %s is not counted",
                    show(AS_MILLISECONDS, (double)curve->warmup).text);
    } else {
        report_fact(found, "Start", "empty; a miss stores its key, and first reads are misses");
    }
    if (summary->sampled_share < 1) {
        report_fact(found, "Sample", "%s, %s of them all, chosen by hash; figures are scaled up",
                    show_counted((double)summary->sampled_keys, "key").text,
                    show(AS_SHARE, summary->sampled_share).text);
    }
    if (summary->unsized_keys && (summary->sized_keys || curve->has_value_size)) {
        report_fact(found, "Values", "the trace tells no size for %s of the keys, which get %s",
                    show(AS_SHARE, unsized_share(summary)).text,
                    curve->has_value_size ? "--value-size" : "the others' mean");
    }
}

/* Filling an empty cache costs up to a miss for each entry, which a running one does not pay. */
static void warn_of_cold_start(report *found, const size_curve *curve) {
    const kb_size_point *answer = &curve->answer;
    double cold = fmin((double)answer->entries, curve->summary.first_misses);
    bool matters = curve->goal->text.size || cold > 0.01 * (double)curve->summary.reads;
    if (!matters || answer->filled_at <= curve->warmup || cold <= answer->misses / 4) {
        return;
    }
    report_warn(found,
                "%s: the trace is too short to be fair to %s: filling it from empty takes up to "
                "%s of its misses, so a warm cache may do better; record for longer, or give %s "
                "--warmup",
                curve->trace_name, show_memory(curve, (double)answer->memory_bytes).text,
                show(AS_SHARE, fmin(cold / answer->misses, 1)).text,
                curve->warmup ? "a longer" : "a");
}

static void warn_of_doubts(report *found, const size_curve *curve) {
    const kb_sizer_summary *summary = &curve->summary;
    if (summary->reads < FEWEST_READS) {
        report_warn(found, "%s: with %s, the trace is too short to say much of a real cache",
                    curve->trace_name, show_counted((double)summary->reads, "read").text);
    } else {
        warn_of_cold_start(found, curve);
    }
    if (summary->sized_keys == 0 && !curve->has_value_size) {
        report_warn(found,
                    "%s: the trace tells no value's size, so values are left out of the memory; "
                    "give their mean size with --value-size",
                    curve->trace_name);
    }
    if (curve->is_met && summary->sampled_share < 1 &&
        (double)curve->answer.entries * summary->sampled_share < FEWEST_SAMPLED_ENTRIES) {
        report_warn(found,
                    "%s: so small a cache holds few of the sampled keys, and its size is rough; "
                    "raise --sample-after",
                    curve->trace_name);
    }
    if (summary->sampled_bytes_error > MOST_BYTES_ERROR) {
        report_warn(found,
                    "%s: a few large values hold much of the sample's memory, so the sizes may be "
                    "off by %s or more; raise --sample-after",
                    curve->trace_name, show(AS_SHARE, 2 * summary->sampled_bytes_error).text);
    }
}

static void conclude_on_ceiling(report *found, const size_curve *curve) {
    const kb_sizer_summary *summary = &curve->summary;
    report_say(found, "The ceiling is %s hits, from %s on",
               show(AS_SHARE, summary->best_hit_share).text,
               show_memory(curve, (double)summary->peak_bytes).text);
    const struct {
        double misses;
        const char *words;
    } causes[] = {{summary->first_misses, "are a key's first read"},
                  {summary->expired_misses, "come after its TTL has expired"},
                  {summary->removed_misses, "come after it was deleted"}};
    bool is_first = true;
    for (size_t i = 0; i < sizeof causes / sizeof causes[0]; i++) {
        if (causes[i].misses > 0) {
            report_say(found, "%s %s %s", is_first ? ": of the reads," : ";",
                       show_share_of_reads(curve, causes[i].misses).text, causes[i].words);
            is_first = false;
        }
    }
    report_say(found, ".");
    if (!curve->is_met && summary->expired_misses > summary->first_misses) {
        report_say(found, " Longer TTLs would raise it; try them with --ttl.");
    }
}

static void conclude(report *found, const size_curve *curve) {
    const kb_size_point *answer = &curve->answer;
    if (curve->is_met) {
        report_say(found, "%s meets %.*s: it holds %s, and %s of reads hit. ",
                   show_memory(curve, (double)answer->memory_bytes).text,
                   EXCERPT(curve->goal->text), show_counted((double)answer->entries, "key").text,
                   show(AS_SHARE, answer->hit_share).text);
    } else if (curve->goal->text.size) {
        report_say(found, "No size meets %.*s. ", EXCERPT(curve->goal->text));
    }
    conclude_on_ceiling(found, curve);
    if (curve->summary.sized_keys && unsized_share(&curve->summary) >= NOTABLE_UNSIZED_SHARE) {
        report_say(found,
                   " The trace never stores %s of its keys; if those do not exist, and so always "
                   "miss, every hit ratio here is too high.",
                   show(AS_SHARE, unsized_share(&curve->summary)).text);
    }
}

void add_curve(report *found, const size_curve *curve) {
    describe_method(found, curve);
    add_rows(found, curve);
    add_keys(found, curve);
    add_table(found, curve);
    add_chart(found, curve, "Hit ratio against memory", &figures[1]);
    if (curve->summary.duration) {
        add_chart(found, curve, "Misses a second against memory", &figures[2]);
    }
    warn_of_doubts(found, curve);
    conclude(found, curve);
}
