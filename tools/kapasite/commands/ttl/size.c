/* kapasite ttl size */
#include "commands/ttl/family.h"
#include "commands/ttl/source.h"

#include <kapasite/replay_sizing.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    CURVE_POINTS = 13,
    FEWEST_READS = 1000
};

#define MOST_BYTES_ERROR 0.05
#define NOTABLE_UNSIZED_SHARE 0.05
#define HAIR                                                                                       \
    1e-13 /* above any rounding in a share, and below one read in a trace of any length            \
           */

/* What a cache must achieve, as typed: 'hits>90%', 'misses<=5%' or 'misses<200/s'. */
typedef struct hit_goal {
    slice text; /* empty if none was given */
    bool bounds_misses, is_rate, is_inclusive;
    double bound; /* a share, or misses a second */
} hit_goal;

typedef struct size_settings {
    hit_goal goal;
    optional_real warmup;
    optional_count value_size, sample_after;
    trace_hints trace;
    cache_settings cache;
    output_settings output;
} size_settings;

/* What the sizer found. */
typedef struct size_curve {
    const char *trace_name;
    const size_settings *settings;
    int64_t warmup;
    uint64_t fixed_bytes;
    kb_sizer_summary summary;
    kb_size_point points[CURVE_POINTS + 1]; /* with the answer; the last is the ceiling */
    size_t count;
    bool is_met;
    kb_size_point answer; /* unless the goal is met, the last point */
} size_curve;

static bool read_hit_goal(slice value, void *field, problem *why) {
    hit_goal *goal = field;
    slice name;
    slice bound;
    *goal = (hit_goal){.text = slice_trimmed(value), .bounds_misses = slice_has(value, "<")};
    bool is_split = slice_split(value, goal->bounds_misses ? "<" : ">", &name, &bound);
    const char *names =
        goal->bounds_misses ? "misses miss miss-ratio miss_share" : "hits hit hit-ratio hit_share";
    if (!is_split || !slice_is_any(slice_trimmed(name), names)) {
        return MISUSE(why,
                      "'%.*s' is not a target such as 'hits>90%%', 'misses<5%%' or "
                      "'misses<200/s'; a shell needs the quotes",
                      EXCERPT(value));
    }
    goal->is_inclusive = slice_skip(&bound, "=");
    goal->is_rate = goal->bounds_misses && slice_has(bound, "/");
    return (goal->is_rate ? parse_rate : parse_share)(slice_trimmed(bound), &goal->bound, why);
}

/* The least hit share that meets the goal on a trace. That may be above 1. */
static double least_hit_share(const hit_goal *goal, const kb_sizer_summary *trace) {
    double seconds = (double)trace->duration / 1000;
    double share = goal->is_rate ? goal->bound * seconds / (double)trace->reads : goal->bound;
    return fmax(0, (goal->bounds_misses ? 1 - share : share) + (goal->is_inclusive ? -HAIR : HAIR));
}

static bool read_sample_after(slice value, void *field, problem *why) {
    return read_count_within(value, 1000, KB_MAX_SAMPLE_AFTER, field, why);
}

static bool read_value_size(slice value, void *field, problem *why) {
    return read_size(value, field, why) && (((optional_count *)field)->value <= KB_MAX_ITEM_BYTES ||
                                            MISUSE(why, "is past the limit of 64GiB"));
}

static const option_spec size_options[] = {
    {"target", "TARGET", read_hit_goal, offsetof(size_settings, goal),
     "as in 'hits>90%', 'misses<5%' or 'misses<200/s' (default: none, for the curve alone)"},
    {"warmup", "TIME", read_time, offsetof(size_settings, warmup),
     "do not count the reads of this much of the trace's start (default: 0s)"},
    {"value-size", "SIZE", read_value_size, offsetof(size_settings, value_size),
     "the size of a value that the trace never tells (default: the others' mean)"},
    {"sample-after", "N", read_sample_after, offsetof(size_settings, sample_after),
     "sample the keys of a trace with more operations than this (default: 1M)"},
    {0},
};

static kb_sizer_config sizer_config_of(const size_settings *settings, kb_replay_config cache) {
    uint32_t start = settings->cache.warm ? KB_SIZER_WARM : KB_SIZER_INFER;
    start = settings->cache.no_warm ? KB_SIZER_EMPTY : start;
    uint32_t refill = settings->cache.refill ? 0 : KB_SIZER_REFILL_UNLESS_SHOWN;
    refill = settings->cache.no_refill ? KB_SIZER_NO_REFILL : refill;
    return (kb_sizer_config){
        .struct_size = sizeof(kb_sizer_config),
        .flags = start | refill | (settings->cache.absent ? KB_SIZER_HAD_ABSENT_KEYS : 0U) |
                 (settings->cache.evicting ? KB_SIZER_WAS_EVICTING : 0U),
        .eviction = cache.eviction,
        .footprint = cache.footprint,
        .entry_overhead = cache.entry_overhead,
        .fixed_ttl = cache.fixed_ttl,
        .max_ttl = cache.max_ttl,
        .warmup = settings->warmup.value > 0 ? ticks_of(settings->warmup.value) : 0,
        .value_bytes = settings->value_size.value,
        .sample_after = settings->sample_after.value,
        .seed = cache.seed,
    };
}

/* The readers keep to every limit. */
static bool record_step(void *sizer, int64_t time, const kb_operation *operations, size_t count,
                        problem *why) {
    (void)why;
    checked(kb_sizer_step(sizer, time, operations, count, sizeof *operations));
    return true;
}

static bool explain_no_reads(const trace_source *source, problem *why) {
    if (source->reader.counts.by_kind[KB_OP_READ] == 0) {
        return FAIL(why, "%s: the trace has no reads, so it has no hit ratio to size for",
                    source->lines.name);
    }
    return FAIL(why, "%s: the trace lasts %s, and has no reads after the warm-up; shorten --warmup",
                source->lines.name, show(AS_MILLISECONDS, (double)source->reader.counts.now).text);
}

/* Puts the answer in its place among the points. */
static void insert_answer(size_curve *curve) {
    size_t at = 0;
    while (curve->points[at].memory_bytes < curve->answer.memory_bytes) {
        at++;
    }
    if (curve->points[at].memory_bytes != curve->answer.memory_bytes) {
        memmove(&curve->points[at + 1], &curve->points[at],
                (curve->count++ - at) * sizeof *curve->points);
        curve->points[at] = curve->answer;
    }
}

static bool measure(kb_sizer *sizer, const trace_source *source, size_curve *curve, problem *why) {
    if (checked(kb_sizer_summarize(sizer, &curve->summary, sizeof curve->summary)) != KAPASITE_OK) {
        return explain_no_reads(source, why);
    }
    if (!check_traits(source, curve->summary.traits, why)) {
        return false;
    }
    if (curve->settings->goal.is_rate && curve->summary.duration == 0) {
        return FAIL(why, "%s: the trace takes no time, so it has no misses a second",
                    source->lines.name);
    }
    checked(
        kb_sizer_curve(sizer, curve->points, CURVE_POINTS, sizeof *curve->points, &curve->count));
    curve->answer = curve->points[curve->count - 1];
    double share = least_hit_share(&curve->settings->goal, &curve->summary);
    curve->is_met =
        curve->settings->goal.text.size && share <= 1 &&
        checked(kb_sizer_solve(sizer, share, &curve->answer, sizeof curve->answer)) == KAPASITE_OK;
    insert_answer(curve);
    return true;
}

static const figure figures[] = {
    {"entries", "Entries", AS_COUNT, 0},
    {"inferred_hit_share", "Hit ratio", AS_SHARE, 0},
    {"misses_per_s", "Misses", AS_RATE, 0},
    {"from_empty", "Hits if empty", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"filled_after_s", "Full after", AS_SECONDS, FIGURE_UNLESS_ZERO},
    {0},
};

static bool is_warm(const size_curve *curve) {
    return curve->summary.traits & KB_TRACE_WARM;
}

static double miss_rate(const size_curve *curve, const kb_size_point *point) {
    return curve->summary.duration ? point->misses * 1000 / (double)curve->summary.duration
                                   : (double)NAN;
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
    record_set_real(record, "inferred_hit_share", point->inferred_hit_share);
    return record;
}

static plot *add_chart(report *found, const size_curve *curve, const char *title,
                       const figure *drawn) {
    plot *picture = report_add_plot(found, title, (axis_style){AS_BYTES, true, "Memory"},
                                    (axis_style){.kind = drawn->kind});
    plot_add_line(picture, drawn->label);
    if (curve->is_met) {
        double memory = (double)curve->answer.memory_bytes;
        marks_add(&picture->marks, memory, memory, "the least for the target");
    }
    return picture;
}

static void add_points(report *found, const size_curve *curve) {
    plot *hits = add_chart(found, curve, "Hit ratio against memory", &figures[1]);
    plot *misses = curve->summary.duration
                       ? add_chart(found, curve, "Misses a second against memory", &figures[2])
                       : NULL;
    json_t *shown_rows = json_array();
    for (const kb_size_point *point = curve->points; point < curve->points + curve->count;
         point++) {
        double memory = (double)point->memory_bytes;
        bool is_answer = curve->is_met && point->memory_bytes == curve->answer.memory_bytes;
        json_t *row = point_record(curve, point);
        json_array_append_new(found->rows, json_copy(row));
        record_set(
            row, "name",
            json_sprintf("%s%s", show_memory(curve, memory).text, is_answer ? " (target)" : ""));
        record_set_real(row, "from_empty", is_warm(curve) ? point->hit_share : 0);
        json_array_append_new(shown_rows, row);
        plot_add_point(hits, memory, point->inferred_hit_share);
        if (misses) {
            plot_add_point(misses, memory, miss_rate(curve, point));
        }
    }
    report_row_each(found, "Memory", shown_rows, figures);
    json_decref(shown_rows);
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
               curve->settings->goal.text.size ? safe_string(curve->settings->goal.text)
                                               : json_null());
    record_set_real(document, "best_hit_share", summary->best_hit_share);
    record_set_count(document, "peak_bytes", summary->peak_bytes);
    record_set_real(document, "unavoidable_miss_share.first_read", summary->first_misses / reads);
    record_set_real(document, "unavoidable_miss_share.expired", summary->expired_misses / reads);
    record_set_real(document, "unavoidable_miss_share.removed", summary->removed_misses / reads);
    if (summary->absent_misses > 0) {
        record_set_real(document, "unavoidable_miss_share.never_stored",
                        summary->absent_misses / reads);
    }
    record_set_real(document, "warmup_s", (double)curve->warmup / 1000);
    record_set_real(document, "sampled_share", summary->sampled_share);
    json_object_set(document, "curve", found->rows);
}

static double unsized_share(const kb_sizer_summary *summary) {
    return (double)summary->unsized_keys / (double)(summary->unsized_keys + summary->sized_keys);
}

static const char *refills_in_words(const size_curve *curve) {
    const cache_settings *cache = &curve->settings->cache;
    bool is_unfilled = !cache->refill && (curve->summary.traits & KB_TRACE_UNFILLED);
    if (is_unfilled && !cache->no_refill && (curve->summary.traits & KB_TRACE_FILLS)) {
        return "a miss stores its key, where the service does so";
    }
    return cache->no_refill || is_unfilled ? "only the trace's writes store a key"
                                           : "a miss stores its key";
}

static void describe_method(report *found, const size_curve *curve) {
    const kb_sizer_summary *summary = &curve->summary;
    char *start = formatted("%s; %s",
                            is_warm(curve) ? "warm, with what a cache of each size would have held"
                                           : "empty, so first reads are misses",
                            refills_in_words(curve));
    if (curve->warmup) {
        append(&start, "; the first %s is not counted",
               show(AS_MILLISECONDS, (double)curve->warmup).text);
    }
    report_fact(found, "Start", "%s", start);
    free(start);
    if (summary->sampled_share < 1) {
        report_fact(found, "Sample", "%s, %s of them all, chosen by hash; figures are scaled up",
                    show_counted((double)summary->sampled_keys, "key").text,
                    show(AS_SHARE, summary->sampled_share).text);
    }
    if (summary->unsized_keys && (summary->sized_keys || curve->settings->value_size.given)) {
        report_fact(found, "Values", "the trace tells no size for %s of the keys, which get %s",
                    show(AS_SHARE, unsized_share(summary)).text,
                    curve->settings->value_size.given ? "--value-size" : "the others' mean");
    }
}

static void warn_of_doubts(report *found, const size_curve *curve) {
    const kb_sizer_summary *summary = &curve->summary;
    shown answer = show_memory(curve, (double)curve->answer.memory_bytes);
    bool start_matters =
        curve->settings->goal.text.size || summary->first_misses > 0.01 * (double)summary->reads;
    if (summary->reads < FEWEST_READS) {
        report_warn(found, "%s: with %s, the trace is too short to say much of a real cache",
                    curve->trace_name, show_counted((double)summary->reads, "read").text);
    } else if (start_matters && (curve->answer.doubts & KB_DOUBT_COLD_START)) {
        report_warn(found,
                    "%s: the trace is too short to be fair to %s: filling it from empty may take "
                    "over a quarter of its misses, so a warm cache may do better; record for "
                    "longer, or give %s --warmup",
                    curve->trace_name, answer.text, curve->warmup ? "a longer" : "a");
    } else if (curve->answer.doubts & KB_DOUBT_EXTRAPOLATED) {
        report_warn(found,
                    "%s: %s holds more keys than the trace has, so that size is an estimate from "
                    "how often new keys come up; record for longer to measure it",
                    curve->trace_name, answer.text);
    }
    if (summary->sized_keys == 0 && !curve->settings->value_size.given) {
        report_warn(found,
                    "%s: the trace tells no value's size, so values are left out of the memory; "
                    "give their mean size with --value-size",
                    curve->trace_name);
    }
    if (curve->is_met && (curve->answer.doubts & KB_DOUBT_SMALL_SAMPLE)) {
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
    } causes[] = {{summary->first_misses, is_warm(curve)
                                              ? "are the first of a key that was not there"
                                              : "are a key's first read"},
                  {summary->expired_misses, "come after its TTL has expired"},
                  {summary->removed_misses, "come after it was deleted"},
                  {summary->absent_misses, "are of keys that are never stored"}};
    bool is_first = true;
    for (size_t i = 0; i < COUNT_OF(causes); i++) {
        if (causes[i].misses > 0) {
            report_say(found, "%s %s %s", is_first ? ": of the reads," : ";",
                       show(AS_SHARE, causes[i].misses / (double)summary->reads).text,
                       causes[i].words);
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
        report_say(found, "%s meets %.*s: it holds %s, and %s of reads hit%s. ",
                   show_memory(curve, (double)answer->memory_bytes).text,
                   EXCERPT(curve->settings->goal.text),
                   show_counted((double)answer->entries, "key").text,
                   show(AS_SHARE, answer->inferred_hit_share).text,
                   is_warm(curve) ? " once it is warm" : "");
    } else if (curve->settings->goal.text.size) {
        report_say(found, "No size meets %.*s. ", EXCERPT(curve->settings->goal.text));
    }
    conclude_on_ceiling(found, curve);
    if (curve->summary.sized_keys && unsized_share(&curve->summary) >= NOTABLE_UNSIZED_SHARE) {
        report_say(found,
                   " The trace never stores %s of its keys; if those do not exist, and so always "
                   "miss, every hit ratio here is too high.",
                   show(AS_SHARE, unsized_share(&curve->summary)).text);
    }
}

static bool report_size(const trace_source *source, const size_settings *settings,
                        const kb_replay_config *cache, const size_curve *curve, problem *why) {
    report found = report_new("A cache's hit ratio against its memory", NULL);
    describe_source(&found, source, &settings->cache);
    json_decref(describe_traffic(&found, &source->reader.counts));
    describe_config(&found, "", cache, &settings->cache);
    describe_method(&found, curve);
    describe_traits(&found, source, curve->summary.traits, curve->summary.inferred_keys,
                    curve->summary.absent_keys);
    add_points(&found, curve);
    add_keys(&found, curve);
    warn_of_doubts(&found, curve);
    conclude(&found, curve);
    conclude_on_refills(&found, &settings->cache, curve->summary.traits);
    conclude_on_traits(&found, &settings->cache, curve->summary.traits);
    conclude_on_server(&found, cache, &settings->cache);
    if (curve->is_met && cache->footprint == KB_FOOTPRINT_STORE &&
        curve->answer.memory_bytes < KB_MIN_MAX_BYTES) {
        report_say(&found, " A store takes no max_bytes under 128 KiB, so set max_entries.");
    }
    if (source->reader.format == TRACE_MONITOR && !settings->cache.eviction.given) {
        report_say(&found,
                   " These sizes are for this library's store; for Redis, add --eviction lru.");
    }
    bool done = deliver(&settings->output, &found, why);
    report_free(&found);
    return done;
}

static bool size_source(trace_source *source, const size_settings *settings, problem *why) {
    kb_replay_config cache = config_of(&settings->cache, source->reader.server, KB_FOOTPRINT_STORE);
    kb_sizer_config config = sizer_config_of(settings, cache);
    size_curve curve = {.trace_name = source->lines.name,
                        .settings = settings,
                        .warmup = config.warmup,
                        .fixed_bytes = kb_footprint_fixed_bytes(config.footprint)};
    kb_sizer *sizer = NULL;
    bool done = (checked(kb_sizer_create(&config, &sizer)) == KAPASITE_OK ||
                 MISUSE(why, "%s", kb_sizer_config_check(&config))) &&
                source_play(source, record_step, sizer, why) &&
                measure(sizer, source, &curve, why) &&
                report_size(source, settings, &cache, &curve, why);
    kb_sizer_destroy(sizer);
    return done;
}

static bool run_size(const void *parsed, const char *path, problem *why) {
    const size_settings *settings = parsed;
    trace_source source = {0};
    bool done = check_inference_options(&settings->cache, why) &&
                source_open(&source, path, &settings->trace, &settings->output, why) &&
                size_source(&source, settings, why);
    source_close(&source);
    return done;
}

static const option_group groups[] = {
    {"The question", size_options, 0},
    {"The cache", cache_options, offsetof(size_settings, cache)},
    {"What if", what_if_options, offsetof(size_settings, cache)},
    {"Misses", inference_options, offsetof(size_settings, cache)},
    {"The trace", trace_options, offsetof(size_settings, trace)},
    {"Output", page_options, offsetof(size_settings, output)},
    {0},
};

const command ttl_size_command = {
    .family = "ttl",
    .name = "size",
    .operand = "TRACE",
    .summary = "Find the memory that a cache needs for a hit ratio",
    .details =
        "TRACE is read once, as for replay. A miss stores its key, the trace's TTLs are in "
        "force, and a warm start is inferred. It gives the hit ratio against memory, and the "
        "least memory that meets the target, or else the ceiling and its cause.",
    .examples = "  kapasite ttl size capture.log --target 'hits>90%' --eviction lru\n"
                "  kapasite ttl size trace.csv.gz --target 'misses<200/s' --html report.html\n",
    .groups = groups,
    .settings_size = sizeof(size_settings),
    .run = run_size,
};
