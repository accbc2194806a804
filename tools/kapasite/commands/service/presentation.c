#include "commands/service/presentation.h"

#include "commands/service/outcome.h"
#include "commands/service/picture.h"
#include "commands/study/findings.h"

#include <math.h>
#include <stdlib.h>

enum {
    FEW_REQUESTS = 1000,
    MOST_CHANGES_SHOWN = 12
};

static const figure traffic_figures[] = {
    {"goodput_per_s", "Goodput", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, 0},
    {"retries_per_s", "Retries", AS_RATE, FIGURE_UNLESS_ZERO},
    {"latency_ms.mean", "Mean", AS_MILLISECONDS, 0},
    {"latency_ms.p50", "p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {0},
};

static const figure operation_figures[] = {
    {"attempts_per_s", "Calls", AS_RATE, 0},
    {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"timed_out_share", "Timed out", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"queue_wait_ms.mean", "Wait", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
    {"latency_ms.p50", "p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
    {0},
};

static const figure pool_figures[] = {
    {"size", "Size", AS_COUNT, 0},
    {"load", "Load", AS_SHARE, 0},
    {"worker_utilization", "Held", AS_SHARE, 0},
    {"core_utilization", "Cores", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"queued.mean", "Queued", AS_NUMBER, 0},
    {"queue_wait_ms.p99", "p99 wait", AS_MILLISECONDS, 0},
    {"rejected_share", "Rejected", AS_SHARE, FIGURE_UNLESS_ZERO},
    {0},
};

static const figure cache_figures[] = {
    {"gets_per_s", "Reads", AS_RATE, 0},
    {"hit_share", "Hits", AS_SHARE, 0},
    {"misses_per_s", "Misses", AS_RATE, 0},
    {"loads_per_s", "Loads", AS_RATE, 0},
    {"evictions_per_s", "Evictions", AS_RATE, FIGURE_UNLESS_ZERO},
    {"entries", "Entries", AS_COUNT, 0},
    {0},
};

static double rarity_if_endpoint(const json_t *operation) {
    return -requests_if_endpoint(operation);
}

static void warn_of_few_requests(report *found, const char *name, const json_t *record) {
    json_t *rarest = highest_records(record, KK_PART_OPERATION, rarity_if_endpoint, 1);
    const json_t *endpoint = json_array_get(rarest, 0);
    if (record_number(record, "requests") < FEW_REQUESTS) {
        report_warn(found, "%s saw only %s after the warm-up; lengthen --duration", name,
                    show_counted(record_number(record, "requests"), "request").text);
    } else if (record_number(endpoint, "requests") < FEW_REQUESTS) {
        report_warn(found, "%s: its rarest endpoint, %s, saw only %s, too few for a sure p99", name,
                    record_name(endpoint),
                    show_counted(record_number(endpoint, "requests"), "request").text);
    }
    json_decref(rarest);
}

bool take_result(service_inquiry *asked, service_plan *plan, const char *scenario, json_t *record,
                 problem *why) {
    const output_settings *output = &asked->settings->output;
    const char *name = scenario ? scenario : "the service";
    uint32_t flags = findings_of(asked->result).flags;
    if (flags & KK_REPORT_CACHES_TOO_LARGE) {
        return FAIL(why,
                    "%s: the caches would pass the limit of 16,777,216 entries; dividing their "
                    "keys, ttl and max-entries by one factor keeps about the same hit share",
                    asked->source.path);
    }
    kk_findings measured = {0};
    kk_service_report_measurement(asked->result, &measured, sizeof measured);
    adopt_length(&plan->chosen, measured.turns, measured.warmup_turns);
    plan->chosen.runs = measured.runs;
    plan->config.turns = measured.turns;
    plan->config.warmup_turns = measured.warmup_turns;
    record_service(record, plan, asked->result);
    bool is_cut_short = json_is_true(json_object_get(record, "cut_short"));
    if (is_cut_short && !is_deadlocked(record)) {
        report_warn(&asked->found, "%s had a run that ended early, at the simulator's limits",
                    name);
    } else if (!is_cut_short) {
        warn_of_findings(&asked->found, name, &measured, &plan->chosen);
        warn_of_few_requests(&asked->found, name, record);
    }
    if ((flags & KK_REPORT_CIRCULAR_WAIT) && !is_deadlocked(record)) {
        report_warn(&asked->found,
                    "%s has pools that can wait for themselves; no run deadlocked, but runs cannot "
                    "rule it out, as a max-wait or a timeout would",
                    name);
    }
    return !wants_series(output) ||
           add_track(&asked->rows, &asked->found.over_time, scenario ? scenario : "service", plan,
                     output->interval, why);
}

void describe_changes(report *found, const kk_service *model) {
    char *line = NULL;
    uint32_t count = kk_service_count(model, KK_PART_CHANGE);
    for (uint32_t id = 1; id <= count && id <= MOST_CHANGES_SHOWN; id++) {
        kk_service_change change = change_of(model, id);
        char *words = change_in_words(model, &change);
        append(&line, "%s%s %s %s", line ? "; " : "", words, change.until ? "from" : "at",
               show(AS_SECONDS, (double)change.time / second_of(model)).text);
        if (change.until) {
            append(&line, " for %s",
                   show(AS_SECONDS, (double)(change.until - change.time) / second_of(model)).text);
        }
        free(words);
    }
    if (count > MOST_CHANGES_SHOWN) {
        append(&line, "; and %u more", count - MOST_CHANGES_SHOWN);
    }
    if (line) {
        report_fact(found, "Changes", "%s", line);
    }
    free(line);
}

static void add_table(report *found, enum kk_part kind, const char *corner, const figure *figures) {
    json_t *records = part_records(found->document, kind);
    for (size_t i = 0; kind == KK_PART_POOL && i < json_array_size(records); i++) {
        json_t *pool = json_copy(json_array_get(records, i));
        record_set(pool, "size", json_string(show_workers(pool).text));
        json_array_set_new(records, i, pool);
    }
    if (json_array_size(records)) {
        report_row_each(found, corner, records, figures);
    }
    json_decref(records);
}

static void add_csv_rows(report *found) {
    json_t *whole = json_pack("{ssss}", "kind", "service", "name", "");
    json_object_update(whole, found->document);
    json_array_append_new(found->rows, whole);
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        json_t *records = part_records(found->document, kind);
        json_array_extend(found->rows, records);
        json_decref(records);
        json_object_del(whole, words_for[kind].section);
    }
}

bool present_result(service_inquiry *asked, problem *why) {
    report *found = &asked->found;
    if (!take_result(asked, &asked->plan, NULL, found->document, why)) {
        return false;
    }
    describe_changes(found, asked->plan.service);
    describe_timing(found, &asked->plan.chosen);
    if (!isnan(record_number(found->document, "goodput_per_s"))) {
        add_table(found, KK_PART_TRAFFIC, "Traffic", traffic_figures);
        add_table(found, KK_PART_OPERATION, "Operation", operation_figures);
    }
    add_table(found, KK_PART_POOL, "Pool", pool_figures);
    add_table(found, KK_PART_CACHE, "Cache", cache_figures);
    add_csv_rows(found);
    if (wants_series(&asked->settings->output)) {
        choose_charts(&asked->rows, &found->over_time, asked->plan.service);
        draw_service(found, asked->plan.service, found->document);
    }
    if (!is_deadlocked(found->document)) {
        report_recovery(found, found->document);
    }
    return true;
}
