#include "ttl/findings.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_NAMES_SHOWN = 12
};

static const figure figures[] = {
    {"hits", "Hits", AS_COUNT, 0},
    {"misses", "Misses", AS_COUNT, 0},
    {"hit_share", "Hit ratio", AS_SHARE, 0},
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

static void set_reclaiming(json_t *record, const cache *held, const kb_ttl_stats *stats) {
    double expired = (double)expired_in(stats);
    double lag_sum =
        (double)stats->access_lag_sum + (double)stats->sweep_lag_sum + (double)stats->limit_lag_sum;
    double lag_max = fmax((double)stats->access_lag_max,
                          fmax((double)stats->sweep_lag_max, (double)stats->limit_lag_max));
    record_set_count(record, "expired", expired_in(stats));
    record_set_count(record, "expired_by_sweep", stats->expired_by_sweep);
    record_set_real(record, "reclaim_lag_ms.mean", ratio(lag_sum, expired));
    record_set_real(record, "reclaim_lag_ms.max", expired > 0 ? lag_max : (double)NAN);
    record_set_count(record, "sweep_examined", stats->sweep_examined + held->idle_examined);
    record_set_count(record, "evicted", stats->evicted);
    record_set_count(record, "refused", stats->refused);
    record_set_count(record, "refills", held->refills);
}

static json_t *policy_record(const cache *held) {
    kb_ttl_stats stats = cache_stats(held);
    json_t *record = json_pack("{ss}", "name", held->expiry.name);
    record_set_count(record, "hits", held->hits);
    record_set_count(record, "misses", held->misses);
    record_set_real(record, "hit_share",
                    ratio((double)held->hits, (double)(held->hits + held->misses)));
    record_set_count(record, "held_entries", stats.held_entries);
    record_set_count(record, "held_bytes", stats.held_bytes);
    record_set_count(record, "dead_entries", held->book.dead.entries);
    record_set_count(record, "dead_bytes", held->book.dead.bytes);
    record_set_count(record, "peak_held_bytes", held->peak_held_bytes);
    record_set_count(record, "peak_dead_bytes", held->peak_dead_bytes);
    set_reclaiming(record, held, &stats);
    return record;
}

static json_t *traffic_record(const trial *run) {
    json_t *record = json_object();
    record_set_real(record, "duration_s", (double)run->now / 1000);
    record_set_count(record, "reads", run->traffic.reads);
    record_set_count(record, "writes", run->traffic.writes);
    record_set_count(record, "deletes", run->traffic.deletes);
    record_set_count(record, "ttl_changes", run->traffic.ttl_changes);
    record_set_count(record, "flushes", run->traffic.flushes);
    record_set_count(record, "skipped", run->traffic.skipped);
    record_set_count(record, "backward_times", run->traffic.backward_times);
    return record;
}

static void append_counted(char **line, uint64_t count, const char *noun) {
    if (count) {
        append(line, ", %s", show_counted((double)count, noun).text);
    }
}

static void describe_traffic(report *found, const trial *run) {
    const traffic_counts *traffic = &run->traffic;
    char *line = formatted("%s, %s", show_counted((double)traffic->reads, "read").text,
                           show_counted((double)traffic->writes, "write").text);
    append_counted(&line, traffic->deletes, "delete");
    append_counted(&line, traffic->ttl_changes, "TTL change");
    append_counted(&line, traffic->flushes, "flush command");
    report_fact(found, "Traffic", "%s over %s", line, show(AS_MILLISECONDS, (double)run->now).text);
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

static void describe_cache(report *found, const cache_settings *settings) {
    char *line = formatted("swept every %s; an entry is charged its key and value",
                           show(AS_SECONDS, real_or(settings->sweep_every, 1)).text);
    if (settings->entry_overhead.value) {
        append(&line, ", plus %s", show(AS_BYTES, (double)settings->entry_overhead.value).text);
    }
    if (settings->max_memory.given) {
        append(&line, "; at most %s", show(AS_BYTES, (double)settings->max_memory.value).text);
    }
    if (settings->max_entries.given) {
        append(&line, "; at most %s",
               show_counted((double)settings->max_entries.value, "key").text);
    }
    if (settings->ttl.given) {
        append(&line, "; every TTL is %s",
               isinf(settings->ttl.value) ? "endless" : show(AS_SECONDS, settings->ttl.value).text);
    }
    if (settings->max_ttl.given && !isinf(settings->max_ttl.value)) {
        append(&line, "; no TTL is over %s", show(AS_SECONDS, settings->max_ttl.value).text);
    }
    report_fact(found, "Cache", "%s%s", line,
                settings->refill ? "; a miss that this causes is refilled" : "");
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

static json_t *add_records(report *found, const trial *run) {
    json_t *traffic = traffic_record(run);
    json_t *policies = json_array();
    for (size_t i = 0; i < run->count; i++) {
        json_t *record = policy_record(run->caches[i]);
        json_t *row = json_copy(record);
        json_object_update(row, traffic);
        json_array_append_new(policies, record);
        json_array_append_new(found->rows, row);
        history_add_track(&run->histories[i], record_name(record), &found->over_time);
    }
    json_object_update_new(found->document, traffic);
    json_object_set(found->document, "skipped_by_name", run->skipped_by_name);
    json_object_set_new(found->document, "policies", policies);
    return policies;
}

bool deliver_trial(trial *run, report *found, const output_settings *output, problem *why) {
    trial_finish(run);
    const json_t *policies = add_records(found, run);
    describe_traffic(found, run);
    describe_skipped(found, run->skipped_by_name);
    describe_cache(found, run->settings);
    report_column_each(found, policies, figures);
    conclude_on_memory(found, policies);
    conclude_on_hits(found, policies);
    return deliver(output, found, why);
}
