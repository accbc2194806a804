/* kapasite ttl replay */
#include "commands/ttl/family.h"
#include "commands/ttl/findings.h"
#include "commands/ttl/source.h"

#include <math.h>

enum {
    ENOUGH_MISSES = 100 /* to tell a warm start from chance */
};

typedef struct replay_settings {
    trace_hints trace;
    cache_settings cache;
    output_settings output;
    bool refill, warm;
} replay_settings;

static const option_spec replay_options[] = {
    {"refill", NULL, read_switch, offsetof(replay_settings, refill),
     "when a limit or a shorter TTL causes a miss, store the entry again, as an application would"},
    {"warm", NULL, read_switch, offsetof(replay_settings, warm),
     "also infer the hits on keys that were there before the trace began (default: for a Redis "
     "capture)"},
    {0},
};

/* A service that stores what it misses has a write for each miss. */
static bool has_few_writes(const trace_source *source, kb_replay_stats stats) {
    return stats.misses >= ENOUGH_MISSES && stats.misses > 10 * traffic_writes(&source->counts) &&
           stats.evicted == 0;
}

static void explain_inference(report *found, const trace_source *source, kb_replay_stats stats) {
    double reads = (double)(stats.hits + stats.misses);
    double gain = ((double)stats.inferred_hits - (double)stats.hits) / reads;
    if (stats.inferred_keys && gain >= 0.01 && stats.misses >= ENOUGH_MISSES / 10) {
        report_warn(
            found,
            "%s: the cache looks to have been warm, and a replay starts empty: the inferred hit "
            "ratio takes %s, read with no write following, to have been there already, "
            "and is too high if they do not exist",
            source->lines.name, show_counted((double)stats.inferred_keys, "key").text);
    } else if (!stats.inferred_keys && has_few_writes(source, stats)) {
        report_warn(found,
                    "%s: few misses are followed by a write, even those that surely missed; if the "
                    "cache was warm, its hit ratio was higher than a replay can tell",
                    source->lines.name);
    } else if (!stats.inferred_keys && 2 * stats.known_fills < stats.known_misses) {
        report_fact(found, "Start",
                    "taken to be empty: a write followed only %s of the %s reads that surely "
                    "missed, so hits cannot be inferred from reads that none follows",
                    show(AS_COUNT, (double)stats.known_fills).text,
                    show(AS_COUNT, (double)stats.known_misses).text);
    }
}

static void suggest_warm(report *found, const trace_source *source, kb_replay_stats stats) {
    if (has_few_writes(source, stats) && isnan(record_number(found->document, "recorded_hits"))) {
        report_warn(found,
                    "%s: few misses are followed by a write, so the cache may have been warm, and "
                    "a replay starts empty; --warm infers what it held",
                    source->lines.name);
    }
}

static bool report_replay(trial *run, const trace_source *source, const replay_settings *settings,
                          problem *why) {
    report found = report_new("Expiry policies on a trace", &cache_series);
    describe_source(&found, source, &settings->cache);
    add_findings(&found, run);
    if (run->config.flags & KB_REPLAY_INFER) {
        explain_inference(&found, source, trial_stats(run, 0));
    } else {
        suggest_warm(&found, source, trial_stats(run, 0));
    }
    if (source->reader.format == TRACE_MONITOR && !has_redis_policy(&run->policies)) {
        report_say(&found, " Redis has not expired keys as sampled does since version 5; for a "
                           "current server's dead keys, use --expiry redis.");
    }
    bool done = deliver(&settings->output, &found, why);
    report_free(&found);
    return done;
}

static bool take_step(void *run, const trace_step *step, problem *why) {
    return trial_step(run, step, why);
}

static bool replay_source(trace_source *source, const replay_settings *settings, problem *why) {
    bool is_capture = source->reader.format == TRACE_MONITOR;
    kb_replay_config config =
        config_of(&settings->cache, server_footprint(source), KB_FOOTPRINT_PLAIN);
    config.flags = (settings->refill ? KB_REPLAY_REFILL : 0U) |
                   (is_capture ? KB_REPLAY_DATABASES : 0U) |
                   (is_capture || settings->warm ? KB_REPLAY_INFER : 0U);
    trial run;
    bool done =
        trial_open(&run, config, &settings->cache, &settings->output, &source->counts, why) &&
        source_play(source, take_step, &run, why) && report_replay(&run, source, settings, why);
    trial_close(&run);
    return done;
}

static bool run_replay(const void *parsed, const char *path, problem *why) {
    const replay_settings *settings = parsed;
    trace_source source;
    bool done = source_open(&source, path, &settings->trace, &settings->output, why) &&
                replay_source(&source, settings, why);
    source_close(&source);
    return done;
}

static const option_group groups[] = {
    {"Expiry and limits", expiry_options, offsetof(replay_settings, cache)},
    {"The cache", cache_options, offsetof(replay_settings, cache)},
    {"What if", what_if_options, offsetof(replay_settings, cache)},
    {"Misses", replay_options, 0},
    {"The trace", trace_options, offsetof(replay_settings, trace)},
    {"Output", output_options, offsetof(replay_settings, output)},
    {0},
};

const command ttl_replay_command = {
    .family = "ttl",
    .name = "replay",
    .operand = "TRACE",
    .summary = "Compare expiry policies on a recorded cache trace",
    .details =
        "TRACE is a capture from redis-cli monitor, one of Twitter's cache traces, or CSV with "
        "the columns time, op, key, size and ttl. It may be compressed, and - is standard "
        "input. It runs on its own clock through one real store for each policy.",
    .examples = "  kapasite ttl replay capture.log --expiry lazy,redis,ordered\n"
                "  kapasite ttl replay trace.csv.gz --max-memory 64MiB --max-ttl 5m --refill\n"
                "  kapasite ttl replay - --html report.html < capture.log\n",
    .groups = groups,
    .settings_size = sizeof(replay_settings),
    .run = run_replay,
};
