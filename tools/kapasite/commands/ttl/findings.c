#include "commands/ttl/findings.h"

#include <math.h>
#include <stdlib.h>

static const figure figures[] = {
    {"hits", "Hits", AS_COUNT, 0},
    {"misses", "Misses", AS_COUNT, 0},
    {"hit_share", "Hit ratio", AS_SHARE, 0},
    {"inferred_hit_share", "Hit ratio, inferred", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"recorded_hit_share", "Hit ratio, recorded", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"held_entries", "Entries held at the end", AS_COUNT, 0},
    {"dead_entries", "Dead entries at the end", AS_COUNT, 0},
    {"held_bytes", "Memory held at the end", AS_BYTES, 0},
    {"dead_bytes", "Dead memory at the end", AS_BYTES, 0},
    {"peak_held_bytes", "Peak memory held", AS_BYTES, 0},
    {"peak_dead_bytes", "Peak dead memory", AS_BYTES, 0},
    {"expired", "Dead entries reclaimed", AS_COUNT, 0},
    {"reclaim_lag_ms.mean", "Reclaim lag, mean", AS_MILLISECONDS, 0},
    {"reclaim_lag_ms.max", "Reclaim lag, longest", AS_MILLISECONDS, 0},
    {"sweep_examined", "Entries that sweeps examined", AS_COUNT, 0},
    {"evicted", "Live entries evicted", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"refused", "Writes too large to fit", AS_COUNT, FIGURE_UNLESS_ZERO},
    {"refills", "Entries refilled", AS_COUNT, FIGURE_UNLESS_ZERO},
    {0},
};

static double ratio(double part, double whole) {
    return whole > 0 ? part / whole : (double)NAN;
}

static void set_reclaiming(json_t *record, const kb_replay_stats *stats) {
    record_set_count(record, "expired", stats->expired);
    record_set_count(record, "expired_by_sweep", stats->expired_by_sweep);
    record_set_real(record, "reclaim_lag_ms.mean",
                    ratio((double)stats->lag_sum, (double)stats->expired));
    record_set_real(record, "reclaim_lag_ms.max",
                    stats->expired ? (double)stats->lag_max : (double)NAN);
    record_set_count(record, "sweep_examined", stats->sweep_examined);
    record_set_count(record, "evicted", stats->evicted);
    record_set_count(record, "refused", stats->refused);
    record_set_count(record, "refills", stats->refills);
}

static json_t *policy_record(const trial *run, size_t policy) {
    kb_replay_stats stats = trial_stats(run, policy);
    double reads = (double)(stats.hits + stats.misses);
    json_t *record = json_pack("{ss}", "name", run->policies.names[policy]);
    record_set_count(record, "hits", stats.hits);
    record_set_count(record, "misses", stats.misses);
    record_set_real(record, "hit_share", ratio((double)stats.hits, reads));
    record_set_count(record, "held_entries", stats.held_entries);
    record_set_count(record, "held_bytes", stats.held_bytes);
    record_set_count(record, "dead_entries", stats.dead_entries);
    record_set_count(record, "dead_bytes", stats.dead_bytes);
    record_set_count(record, "peak_held_bytes", stats.peak_held_bytes);
    record_set_count(record, "peak_dead_bytes", stats.peak_dead_bytes);
    set_reclaiming(record, &stats);
    return record;
}

/* Added last, so that the columns of --format csv keep their places. */
static void set_inferred(json_t *record, const trial *run, size_t policy) {
    kb_replay_stats stats = trial_stats(run, policy);
    double reads = run->config.flags & KB_REPLAY_INFER ? (double)(stats.hits + stats.misses) : 0;
    record_set_real(record, "inferred_hit_share", ratio((double)stats.inferred_hits, reads));
    record_set_count(record, "inferred_keys", stats.inferred_keys);
}

static void describe_cache(report *found, const trial *run) {
    char *line = describe_config(&run->config, run->settings);
    bool has_redis = has_redis_policy(&run->policies);
    bool has_others = !has_redis || run->policies.count > 1;
    report_fact(found, "Cache", "swept every %s%s; %s%s",
                show(AS_SECONDS, has_others ? real_or(run->settings->sweep_every, 1) : 0.1).text,
                has_redis && has_others ? ", or every 100 ms under redis" : "", line,
                run->config.flags & KB_REPLAY_REFILL ? "; a miss that this causes is refilled"
                                                     : "");
    free(line);
}

/* The first record with the greatest value of `sign` times the figure. */
static const json_t *extreme(const json_t *policies, const char *path, int sign) {
    const json_t *best = json_array_get(policies, 0);
    for (size_t i = 1; i < json_array_size(policies); i++) {
        const json_t *other = json_array_get(policies, i);
        best = sign * record_number(other, path) > sign * record_number(best, path) ? other : best;
    }
    return best;
}

static void conclude_on_memory(report *found, const json_t *policies) {
    const json_t *worst = extreme(policies, "peak_dead_bytes", 1);
    const json_t *best = extreme(policies, "peak_dead_bytes", -1);
    if (record_number(worst, "peak_dead_bytes") == 0) {
        bool any_expired = record_number(worst, "expired") > 0;
        report_say(found, "%s, so no memory was dead.",
                   any_expired ? "Every entry was reclaimed as it expired" : "Nothing expired");
        return;
    }
    report_say(found, "Under %s expiry, dead entries held up to %s", record_name(worst),
               record_show(worst, "peak_dead_bytes", AS_BYTES).text);
    if (record_number(worst, "dead_bytes") > 0) {
        report_say(
            found, ", and were %s of the memory at the end",
            show(AS_SHARE, record_number(worst, "dead_bytes") / record_number(worst, "held_bytes"))
                .text);
    }
    if (best != worst && record_number(best, "peak_dead_bytes") == 0) {
        report_say(found, "; %s expiry left none", record_name(best));
    } else if (best != worst) {
        report_say(found, "; %s expiry kept them to %s", record_name(best),
                   record_show(best, "peak_dead_bytes", AS_BYTES).text);
    }
    report_say(found, ".");
}

static void conclude_on_hits(report *found, const json_t *policies) {
    const json_t *best = extreme(policies, "hits", 1);
    const json_t *worst = extreme(policies, "hits", -1);
    if (isnan(record_number(best, "hit_share"))) {
        return;
    }
    report_say(found, " The hit ratio was %s", record_show(best, "hit_share", AS_SHARE).text);
    if (best == worst) {
        report_say(found, "%s.", json_array_size(policies) > 1 ? " under every policy" : "");
    } else {
        report_say(found, " under %s expiry and %s under %s.", record_name(best),
                   record_show(worst, "hit_share", AS_SHARE).text, record_name(worst));
    }
}

static void conclude_on_warmth(report *found, const json_t *policies) {
    const json_t *best = extreme(policies, "hits", 1);
    if (record_number(best, "inferred_keys") > 0) {
        report_say(
            found,
            " That is from an empty start; with the keys inferred to be there already, it was %s.",
            record_show(best, "inferred_hit_share", AS_SHARE).text);
    }
    if (!isnan(record_number(found->document, "recorded_hit_share"))) {
        report_say(found, " The trace's own cache, which need not have started empty, had %s.",
                   record_show(found->document, "recorded_hit_share", AS_SHARE).text);
    }
}

static json_t *add_records(report *found, const trial *run, json_t *operations) {
    json_t *policies = json_array();
    for (size_t i = 0; i < run->policies.count; i++) {
        json_t *record = policy_record(run, i);
        json_t *row = json_copy(record);
        json_object_update(row, operations);
        set_inferred(record, run, i);
        set_inferred(row, run, i);
        json_array_append_new(policies, record);
        json_array_append_new(found->rows, row);
        history_add_track(&run->histories[i], record_name(record), &found->over_time);
    }
    json_object_set_new(found->document, "policies", policies);
    return policies;
}

/* The records as the table shows them: an inferred ratio only if it says something new. */
static json_t *table_records(const report *found, const json_t *policies) {
    json_t *records = json_deep_copy(policies);
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        record_set_real(record, "recorded_hit_share",
                        record_number(found->document, "recorded_hit_share"));
        if (record_number(record, "inferred_keys") == 0) {
            json_object_del(record, "inferred_hit_share");
        }
    }
    return records;
}

void add_findings(report *found, trial *run) {
    trial_finish(run);
    json_t *operations = describe_traffic(found, run->counts);
    const json_t *policies = add_records(found, run, operations);
    json_t *records = table_records(found, policies);
    describe_cache(found, run);
    report_column_each(found, records, figures);
    conclude_on_memory(found, policies);
    conclude_on_hits(found, policies);
    conclude_on_warmth(found, policies);
    json_decref(records);
    json_decref(operations);
}
