/* kapasite ttl replay */
#include "commands/ttl/comparison.h"
#include "commands/ttl/family.h"
#include "commands/ttl/source.h"

#include <math.h>

typedef struct replay_settings {
    trace_hints trace;
    cache_settings cache;
    output_settings output;
} replay_settings;

static bool has_what_if(const kb_replay_config *config) {
    return config->max_bytes || config->max_entries || config->fixed_ttl || config->max_ttl;
}

static bool check_refills(const policy_comparison *run, const trace_source *source, problem *why) {
    const cache_settings *cache = run->settings;
    const uint64_t traits = run->stats->traits;
    const uint64_t *counts = source->reader.counts.by_kind;
    bool has_writes = counts[KB_OP_WRITE] || counts[KB_OP_APPEND] || counts[KB_OP_INCREMENT];
    return !cache->refill || has_writes || (traits & KB_TRACE_WARM) ||
           FAIL(why,
                "%s: the trace has no writes, so --refill has nothing to store again; add --warm "
                "if every read hit, or use 'ttl size', where each miss stores its key",
                source->lines.name);
}

static void describe_refills(report *found, const policy_comparison *run) {
    bool refills = run->settings->refill ||
                   (!run->settings->no_refill && (run->stats->traits & KB_TRACE_FILLS));
    record_set(found->document, "refill", json_boolean(refills));
    if (!has_what_if(&run->config)) {
        return;
    }
    if (refills) {
        report_fact(found, "Refill", "a miss that the trace did not have stores the entry again%s",
                    run->settings->refill ? "" : ", as its own misses do; see --no-refill");
    } else {
        report_fact(found, "Refill", "only the trace's own writes store an entry; see --refill");
    }
}

static bool report_replay(const policy_comparison *run, const trace_source *source,
                          const replay_settings *settings, problem *why) {
    const trace_reader *trace = &source->reader;
    const kb_replay_stats *stats = run->stats;
    report found = report_new("Expiry policies on a trace", &cache_series);
    describe_source(&found, source, &settings->cache);
    describe_policies(&found, run, &trace->counts);
    describe_refills(&found, run);
    describe_traits(&found, source, stats->traits, stats->inferred_keys, stats->absent_keys);
    double reads = (double)(stats->hits + stats->misses);
    bool infers = reads > 0 && !settings->cache.no_warm;
    record_set_real(found.document, "traced_hit_share",
                    infers ? (double)stats->traced_hits / reads : (double)NAN);
    if (trace_has_column(trace, FIELD_HITS) && reads > 0) {
        report_say(&found, " The traced cache itself had %s hits.",
                   show(AS_SHARE, (double)trace->fields.recorded_hits / reads).text);
    } else if (infers && (stats->traits & KB_TRACE_EVICTS)) {
        report_say(&found, " The traced cache itself, which was evicting, had about %s hits.",
                   show(AS_SHARE, (double)stats->traced_hits / reads).text);
    } else if (infers && !stats->inferred_hits && !trace->counts.by_kind[KB_OP_WRITE]) {
        report_say(&found,
                   " The trace has no writes. If that is because every read hit, add --warm.");
    }
    if (has_what_if(&run->config)) {
        conclude_on_refills(&found, &settings->cache, stats->traits);
    }
    conclude_on_traits(&found, &settings->cache, stats->traits);
    if (trace->format == TRACE_MONITOR && !has_redis_policy(&run->policies)) {
        report_say(&found, " Redis has not expired keys as sampled does since version 5; for a "
                           "current server's dead keys, use --expiry redis.");
    }
    bool done = deliver(&settings->output, &found, why);
    report_free(&found);
    return done;
}

static bool replay_source(trace_source *source, const replay_settings *settings, problem *why) {
    const cache_settings *cache = &settings->cache;
    kb_replay_config config = config_of(cache, source->reader.server, KB_FOOTPRINT_PLAIN);
    config.flags = source->reader.format == TRACE_MONITOR ? KB_REPLAY_DATABASES : 0;
    if (!cache->no_refill) {
        config.flags |= cache->refill ? KB_REPLAY_REFILL : KB_REPLAY_REFILL_IF_SHOWN;
    }
    if (!cache->no_warm) {
        config.flags |= cache->warm ? KB_REPLAY_INFER : KB_REPLAY_INFER_IF_SHOWN;
    }
    config.flags |= cache->absent ? KB_REPLAY_HAD_ABSENT_KEYS : 0;
    config.flags |= cache->evicting ? KB_REPLAY_WAS_EVICTING : 0;
    policy_comparison run;
    bool done = open_policies(&run, config, cache, &settings->output, why) &&
                source_play(source, step_policies, &run, why);
    if (done) {
        finish_policies(&run);
        done = check_traits(source, run.stats->traits, why) && check_refills(&run, source, why) &&
               report_replay(&run, source, settings, why);
    }
    close_policies(&run);
    return done;
}

static bool run_replay(const void *parsed, const char *path, problem *why) {
    const replay_settings *settings = parsed;
    trace_source source = {0};
    bool done = check_inference_options(&settings->cache, why) &&
                source_open(&source, path, &settings->trace, &settings->output, why) &&
                replay_source(&source, settings, why);
    source_close(&source);
    return done;
}

static const option_group groups[] = {
    {"Expiry and limits", expiry_options, offsetof(replay_settings, cache)},
    {"The cache", cache_options, offsetof(replay_settings, cache)},
    {"What if", what_if_options, offsetof(replay_settings, cache)},
    {"Misses", inference_options, offsetof(replay_settings, cache)},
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
                "  kapasite ttl replay trace.csv.gz --max-memory 64MiB --max-ttl 5m\n"
                "  kapasite ttl replay - --html report.html < capture.log\n",
    .groups = groups,
    .settings_size = sizeof(replay_settings),
    .run = run_replay,
};
