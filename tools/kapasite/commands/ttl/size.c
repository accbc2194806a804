/* kapasite ttl size */
#include "commands/ttl/curve.h"
#include "commands/ttl/family.h"
#include "commands/ttl/source.h"

#include <stdlib.h>

typedef struct size_settings {
    hit_goal goal;
    optional_real warmup;
    optional_count value_size, sample_after;
    trace_hints trace;
    cache_settings cache;
    output_settings output;
} size_settings;

static bool read_sample_after(span value, void *field, problem *why) {
    return read_count_within(value, 1000, KB_MAX_SAMPLE_AFTER, field, why);
}

static bool read_value_size(span value, void *field, problem *why) {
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
    return (kb_sizer_config){
        .struct_size = sizeof(kb_sizer_config),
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
static bool record_step(void *sizer, const trace_step *step, problem *why) {
    (void)why;
    checked(
        kb_sizer_step(sizer, step->time, step->operations, step->count, sizeof *step->operations));
    return true;
}

static bool explain_no_reads(const trace_source *source, problem *why) {
    if (source->counts.by_kind[KB_OP_READ] == 0) {
        return FAIL(why, "%s: the trace has no reads, so it has no hit ratio to size for",
                    source->lines.name);
    }
    return FAIL(why, "%s: the trace lasts %s, and has no reads after the warm-up; shorten --warmup",
                source->lines.name, show(AS_MILLISECONDS, (double)source->counts.now).text);
}

static bool measure(kb_sizer *sizer, const trace_source *source, size_curve *curve, problem *why) {
    if (checked(kb_sizer_summarize(sizer, &curve->summary, sizeof curve->summary)) != KAPASITE_OK) {
        return explain_no_reads(source, why);
    }
    if (curve->goal->is_rate && curve->summary.duration == 0) {
        return FAIL(why, "%s: the trace takes no time, so it has no misses a second",
                    source->lines.name);
    }
    checked(
        kb_sizer_curve(sizer, curve->points, CURVE_POINTS, sizeof *curve->points, &curve->count));
    curve->answer = curve->points[curve->count - 1];
    double share = least_hit_share(curve->goal, &curve->summary);
    curve->is_met =
        curve->goal->text.size && share <= 1 &&
        checked(kb_sizer_solve(sizer, share, &curve->answer, sizeof curve->answer)) == KAPASITE_OK;
    return true;
}

static bool report_size(const trace_source *source, const size_settings *settings,
                        const kb_replay_config *cache, const size_curve *curve, problem *why) {
    report found = report_new("A cache's hit ratio against its memory", NULL);
    describe_source(&found, source, &settings->cache);
    json_decref(describe_traffic(&found, &source->counts));
    char *line = describe_config(cache, &settings->cache);
    report_fact(&found, "Cache", "%s", line);
    free(line);
    record_set(found.document, "eviction", json_string(eviction_names[cache->eviction]));
    record_set(found.document, "counted_as", json_string(footprint_names[cache->footprint]));
    add_curve(&found, curve);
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
    kb_replay_config cache =
        config_of(&settings->cache, server_footprint(source), KB_FOOTPRINT_STORE);
    kb_sizer_config config = sizer_config_of(settings, cache);
    size_curve curve = {.trace_name = source->lines.name,
                        .goal = &settings->goal,
                        .warmup = config.warmup,
                        .fixed_bytes = kb_footprint_fixed_bytes(config.footprint),
                        .has_value_size = settings->value_size.given};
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
    trace_source source;
    bool done = source_open(&source, path, &settings->trace, &settings->output, why) &&
                size_source(&source, settings, why);
    source_close(&source);
    return done;
}

static const option_group groups[] = {
    {"The question", size_options, 0},
    {"The cache", cache_options, offsetof(size_settings, cache)},
    {"What if", what_if_options, offsetof(size_settings, cache)},
    {"The trace", trace_options, offsetof(size_settings, trace)},
    {"Output", page_options, offsetof(size_settings, output)},
    {0},
};

const command ttl_size_command = {
    .family = "ttl",
    .name = "size",
    .operand = "TRACE",
    .summary = "Find the memory that a cache needs for a hit ratio",
    .details = "TRACE is read once, as for replay. The cache starts empty, a miss stores its key, "
               "and the trace's TTLs are in force. It gives the hit ratio against memory, and the "
               "least memory that meets the target, or else the ceiling and its cause.",
    .examples = "  kapasite ttl size capture.log --target 'hits>90%' --eviction lru\n"
                "  kapasite ttl size trace.csv.gz --target 'misses<200/s' --html report.html\n",
    .groups = groups,
    .settings_size = sizeof(size_settings),
    .run = run_size,
};
