#include "commands/fit/findings.h"

#include "base/memory.h"
#include "commands/fit/comparison.h"
#include "read/model_file/parts.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_TABLE_ROWS = 40,
    MOST_DOUBTS_OF_A_KIND = 5
};

kk_fit_pool fitted_pool(const fitted_model *fitted, uint32_t id) {
    kk_fit_pool facts = {0};
    kk_fit_get_pool(fitted->fit, id, &facts, sizeof facts);
    return facts;
}

kk_fit_operation fitted_operation(const fitted_model *fitted, uint32_t id) {
    kk_fit_operation facts = {0};
    kk_fit_get_operation(fitted->fit, id, &facts, sizeof facts);
    return facts;
}

static double known_or_nan(double value) {
    return value > 0 ? value : (double)NAN;
}

/* ---- Traffic ---- */

static void record_traffic(json_t *record, const fitted_model *fitted) {
    const kk_fit_summary *summary = &fitted->summary;
    record_set_count(record, "requests", summary->requests);
    record_set_count(record, "failed", summary->failed);
    record_set_real(record, "duration_s", summary->length);
    record_set_real(record, "rate_per_s", known_or_nan(summary->rate));
    record_set_real(record, "dispersion", known_or_nan(summary->dispersion));
    record_set(record, "bursty", json_boolean(summary->flags & KK_FIT_SUMMARY_BURSTY));
    record_set(record, "level", json_boolean(!(summary->flags & KK_FIT_SUMMARY_UNEVEN)));
    record_set(record, "busiest", summary->busiest_length > 0 ? json_object() : json_null());
    if (summary->busiest_length > 0) {
        record_set_real(record, "busiest.from_s", summary->busiest_from);
        record_set_real(record, "busiest.until_s", summary->busiest_from + summary->busiest_length);
        record_set_real(record, "busiest.rate_per_s", summary->busiest_rate);
    }
    record_set_count(record, "spans", summary->spans);
    record_set_count(record, "probes", summary->probes);
    record_set_count(record, "excluded", summary->excluded);
    record_set_count(record, "slow_spells", kk_service_count(fitted->model, KK_PART_CHANGE));
}

static void add_count(char **line, uint64_t count, const char *words) {
    if (count) {
        append(line, "; %s %s", show(AS_COUNT, (double)count).text, words);
    }
}

static void describe_traffic(report *found, const kk_fit_summary *summary) {
    char *line = formatted("%s", show_counted((double)summary->requests, "request").text);
    if (summary->rate > 0) {
        append(&line, " in %s, %s %s", show(AS_SECONDS, summary->length).text,
               summary->scale > 1.001 ? "a sample that stands for" : "at",
               show(AS_RATE, summary->rate).text);
    }
    if (summary->breaks > 0) {
        append(&line, ", without a break of %s", show(AS_SECONDS, summary->breaks).text);
    }
    append(&line, "; %s failed",
           summary->failed ? show(AS_COUNT, (double)summary->failed).text : "none");
    add_count(&line, summary->probes, "more were probes, which do not grow with the rest");
    add_count(&line, summary->excluded, "more were excluded");
    report_fact(found, "Traffic", "%s", line);
    free(line);
    if (summary->background_rate > 0) {
        report_fact(found, "Background", "%s of work that no request waits for",
                    show(AS_RATE, summary->background_rate).text);
    }
    if (summary->overhead > 0) {
        report_fact(found, "Overhead", "by the log, a worker is held %s longer than its root span",
                    show(AS_SECONDS, summary->overhead).text);
    }
}

static void describe_arrivals(report *found, const fitted_model *fitted) {
    const kk_fit_summary *summary = &fitted->summary;
    size_t steps = traffic_of(fitted->model, 1).curve_count / 2;
    char *line = steps ? formatted("the model's rate follows theirs, in %s",
                                   show_counted((double)steps, "step").text)
                       : formatted("at a level rate");
    if (summary->flags & KK_FIT_SUMMARY_UNEVEN) {
        append(&line, "; it is %s in the busiest %s, from %s",
               show(AS_RATE, summary->busiest_rate).text,
               show(AS_SECONDS, summary->busiest_length).text,
               show(AS_SECONDS, summary->busiest_from).text);
    }
    if (summary->flags & KK_FIT_SUMMARY_BURSTY) {
        append(&line, "; they come in bursts, with %s times the variance of random ones",
               show(AS_NUMBER, summary->dispersion).text);
    } else if (summary->dispersion > 0 && summary->dispersion < 0.3) {
        append(&line, "; they are evenly spaced, as a load generator's are, but the model's are "
                      "random, as users' are");
    }
    if (summary->rate > 0) {
        report_fact(found, "Arrivals", "%s", line);
    }
    free(line);
    uint32_t spells = kk_service_count(fitted->model, KK_PART_CHANGE);
    if (spells) {
        report_fact(
            found, "Slow spells",
            "%s in which the times were clearly not the usual ones, kept as the model's changes",
            show_counted(spells, "period").text);
    }
}

static void describe_spans(report *found, const kk_fit_summary *summary) {
    char *line = formatted("%s read", show(AS_COUNT, (double)summary->spans).text);
    add_count(&line, summary->repeated_spans, "left out as copies");
    add_count(&line, summary->untimed_spans, "left out for want of a duration");
    add_count(&line, summary->stray_spans, "left out for want of a parent, or as too deep");
    add_count(&line, summary->skewed_spans, "moved, since the clocks disagree");
    report_fact(found, "Spans", "%s", line);
    free(line);
}

/* ---- Parts ---- */

static json_t *name_or_null(const kk_service *model, uint32_t pool) {
    return pool ? json_string(kk_service_name(model, KK_PART_POOL, pool)) : json_null();
}

static json_t *pool_record(const fitted_model *fitted, uint32_t id) {
    kk_fit_pool facts = fitted_pool(fitted, id);
    double workers = value_of(fitted->model, KK_PART_POOL, id, "workers");
    json_t *record = json_pack("{so}", "name", name_or_null(fitted->model, id));
    record_set(record, "workers",
               isfinite(workers) ? json_integer((json_int_t)workers) : json_null());
    record_set_count(record, "least_workers", facts.least_workers);
    record_set_real(record, "busy_workers", known_or_nan(facts.busy_workers));
    record_set_real(record, "wait_removed_ms", facts.mean_wait * 1000);
    record_set(record, "queueing", json_boolean(facts.flags & KK_FIT_POOL_QUEUED));
    record_set_count(record, "replicas",
                     (uint64_t)value_of(fitted->model, KK_PART_POOL, id, "replicas"));
    record_set(
        record, "per",
        name_or_null(fitted->model, (uint32_t)value_of(fitted->model, KK_PART_POOL, id, "per")));
    return record;
}

static void report_pools(report *found, const fitted_model *fitted) {
    static const figure figures[] = {
        {"workers", "Workers", AS_COUNT, FIGURE_UNLESS_ZERO},
        {"copies", "Replicas", AS_COUNT, FIGURE_UNLESS_ZERO},
        {"per", "In each replica of", AS_COUNT, FIGURE_UNLESS_ZERO},
        {"busy_workers", "Busy on average", AS_NUMBER, 0},
        {"wait_removed_ms", "Wait taken out", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
        {0}};
    json_t *by_name = json_object();
    json_t *rows = json_array();
    for (uint32_t id = 1; id <= fitted->summary.pools; id++) {
        json_t *record = pool_record(fitted, id);
        json_t *row = json_copy(record);
        double replicas = value_of(fitted->model, KK_PART_POOL, id, "replicas");
        record_set_real(row, "copies", replicas > 1 ? replicas : (double)NAN);
        json_object_set_new(by_name, record_name(record), record);
        json_array_append_new(rows, row);
        kk_fit_pool facts = fitted_pool(fitted, id);
        if (facts.flags & KK_FIT_POOL_WORKERS_SHOWN) {
            report_fact(found, "Workers", "the times show that %s had %s", record_name(record),
                        show(AS_COUNT, (double)facts.workers).text);
        }
    }
    record_set(found->document, "pools", by_name);
    report_row_each(found, "Pool", rows, figures);
    json_decref(rows);
}

static void report_caches(report *found, const kk_service *model) {
    json_t *by_name = json_object();
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_CACHE); id++) {
        const char *name = kk_service_name(model, KK_PART_CACHE, id);
        double keys = value_of(model, KK_PART_CACHE, id, "keys");
        double zipf = value_of(model, KK_PART_CACHE, id, "zipf");
        double ttl = value_of(model, KK_PART_CACHE, id, "ttl") / second_of(model);
        json_object_set_new(by_name, name,
                            json_pack("{sssIsfsf}", "name", name, "keys", (json_int_t)keys, "zipf",
                                      zipf, "ttl_s", ttl));
        report_fact(found, "Cache", "%s: about %s with a skew of %s, each kept for %s", name,
                    show_counted(keys, "key").text, show(AS_NUMBER, zipf).text,
                    show(AS_SECONDS, ttl).text);
    }
    record_set(found->document, "caches", by_name);
}

static json_t *operation_record(const kk_service *model, uint32_t id,
                                const kk_fit_operation *facts) {
    json_t *record = json_pack("{ss}", "name", kk_service_name(model, KK_PART_OPERATION, id));
    record_set(record, "route", safe_string((slice){facts->name.data, facts->name.size}));
    record_set(record, "pool", name_or_null(model, facts->pool));
    record_set_count(record, "count", facts->count);
    record_set_real(record, "share", known_or_nan(facts->share));
    record_set_real(record, "measured_mean_ms", facts->measured_mean * 1000);
    record_set_real(record, "mean_ms", facts->mean * 1000);
    record_set_real(record, "failed_share", facts->failed_share);
    return record;
}

static void report_operations(report *found, const fitted_model *fitted) {
    static const figure figures[] = {{"count", "Count", AS_COUNT, 0},
                                     {"share", "Of traffic", AS_SHARE, 0},
                                     {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
                                     {"measured_mean_ms", "Mean as measured", AS_MILLISECONDS, 0},
                                     {"mean_ms", "Without waits", AS_MILLISECONDS, 0},
                                     {0}};
    json_t *by_name = json_object();
    json_t *rows = json_array();
    char *outsiders = NULL;
    for (uint32_t id = 1; id <= fitted->summary.operations; id++) {
        kk_fit_operation facts = fitted_operation(fitted, id);
        if (facts.flags & KK_FIT_OPERATION_PART) {
            continue;
        }
        json_t *record = operation_record(fitted->model, id, &facts);
        json_object_set_new(by_name, record_name(record), record);
        json_array_append(found->rows, record);
        if (json_array_size(rows) < MOST_TABLE_ROWS) {
            json_array_append(rows, record);
        }
        if (!facts.pool && !fitted->summary.spans) {
            append(&outsiders, "%s%s", outsiders ? ", " : "", record_name(record));
        }
    }
    if (outsiders) {
        report_fact(found, "No pool", "%s: answered without a worker, as a proxy's own files are",
                    outsiders);
    }
    record_set(found->document, "operations", by_name);
    report_row_each(found, "Operation", rows, figures);
    json_decref(rows);
    free(outsiders);
}

static void report_self_check(report *found, const fitted_model *fitted) {
    const kk_fit_summary *summary = &fitted->summary;
    bool has_passed = summary->flags & KK_FIT_SUMMARY_REPRODUCED;
    bool is_recorded = summary->flags & KK_FIT_SUMMARY_RECORDED;
    comparison_list list = list_comparisons(fitted->model, NULL, fitted->fit);
    json_t *record = json_pack("{sbsb}", "passed", has_passed, "recorded", is_recorded);
    record_comparisons(record, NULL, list);
    record_set_real(record, "replayed_workers", known_or_nan((double)summary->replayed_workers));
    record_set_real(record, "modelled_workers", known_or_nan((double)summary->modelled_workers));
    record_set(found->document, "self_check", record);
    show_comparisons(found, list);
    report_fact(found, "Self-check", "%s%s",
                has_passed ? "passed: with nothing waiting, the model gives each endpoint's mean, "
                             "median and p99 within 5%, or within the sample's own error"
                           : "failed",
                is_recorded ? "; it keeps whole recorded requests for that" : "");
    free(list.items);
}

/* ---- Doubts ---- */

static char *doubt_of_queueing(const fitted_model *fitted, const kk_fit_doubt *doubt) {
    kk_fit_pool facts = fitted_pool(fitted, doubt->id);
    const char *name = kk_service_name(fitted->model, KK_PART_POOL, doubt->id);
    bool is_log = fitted->summary.spans == 0;
    char *text = formatted(
        "the times of %s rise with the requests in flight, from %s among few to %s among many, so "
        "they include queueing, and ask for too many workers. ",
        name, show(AS_SECONDS, facts.quiet_mean).text, show(AS_SECONDS, facts.crowded_mean).text);
    if (facts.workers) {
        append(&text,
               "That is left after the wait for %s is out: there were fewer, or they had several "
               "queues, or requests wait further down. Fit a lighter run%s",
               show_counted((double)facts.workers, "worker").text, is_log ? ", or traces" : "");
    } else if (isfinite(value_of(fitted->model, KK_PART_POOL, doubt->id, "workers"))) {
        append(&text, "Fit a lighter run");
    } else {
        append(&text, "Take the wait out by fitting with --workers %s%sN", is_log ? "" : name,
               is_log ? "" : "=");
        if (facts.least_workers > 1) {
            append(&text, " (at least %llu, if all shared one queue)",
                   (unsigned long long)facts.least_workers);
        }
        append(&text, ", or fit a lighter run");
    }
    return text;
}

static char *doubt_of_pool(const fitted_model *fitted, const kk_fit_doubt *doubt) {
    const char *name = kk_service_name(fitted->model, KK_PART_POOL, doubt->id);
    kk_fit_pool facts = fitted_pool(fitted, doubt->id);
    switch (doubt->kind) {
    case KK_FIT_DOUBT_TOO_FEW_WORKERS:
        return formatted(
            "%s served more requests at once than its %s could (at least %llu), so the model's "
            "times are wrong. Give --workers the threads of all of a replica's processes; if "
            "several servers each have a queue and the log does not name them, fit one server's "
            "requests; and check --timestamps",
            name,
            show_counted(value_of(fitted->model, KK_PART_POOL, doubt->id, "workers"), "worker")
                .text,
            (unsigned long long)facts.least_workers);
    case KK_FIT_DOUBT_ROUGH_STARTS:
        return formatted("the wait for the workers of %s was not taken out, since that needs each "
                         "request's timestamp to the millisecond, such as nginx's $msec. If the "
                         "log is the workers' own, as gunicorn's is, its times have no such wait",
                         name);
    case KK_FIT_DOUBT_SAMPLED_WAITS:
        return formatted("a sample leaves out requests that held the workers of %s, so little of "
                         "its wait can be taken out; fit a light run",
                         name);
    case KK_FIT_DOUBT_FIXED_MISSES:
        return formatted("the share of misses at %s is held fixed, at %s, though a real cache "
                         "misses less under more load. To fit the cache, the spans must show each "
                         "key read, loaded and written by itself, in a run that is not sampled "
                         "and is a few TTLs long",
                         name, show(AS_SHARE, doubt->value).text);
    case KK_FIT_DOUBT_UNSEEN_TTL:
        return formatted("no key at %s was seen to expire, so its TTL of %s is only the one that "
                         "gives the measured share of misses. Trace a run that is a few TTLs long "
                         "to be sure of its misses under load",
                         name, show(AS_SECONDS, doubt->value).text);
    default:
        return doubt_of_queueing(fitted, doubt);
    }
}

/* The caller frees it. It is also read later, beside answers from the model. */
static char *doubt_in_words(const fitted_model *fitted, const kk_fit_doubt *doubt) {
    const kk_fit_summary *summary = &fitted->summary;
    const char *operation = kk_service_name(fitted->model, KK_PART_OPERATION, doubt->id);
    switch (doubt->kind) {
    case KK_FIT_DOUBT_FEW_REQUESTS:
        return formatted("the times are of only %s, too few to show the slow tail",
                         show_counted(doubt->value, "request").text);
    case KK_FIT_DOUBT_NO_RATE:
        return formatted("the rate is not known, for want of requests with different start times; "
                         "the model has 1/s until you set observed.rate");
    case KK_FIT_DOUBT_OUT_OF_ORDER:
        return formatted("%s came too far out of order for the wait to be known; fit the log's "
                         "parts oldest first",
                         show_counted(doubt->value, "request").text);
    case KK_FIT_DOUBT_LOG_DIFFERS:
        return formatted(
            "the log was not used: its routes or times are unlike those of the traces. It must be "
            "of the same run, and needs --workers N if requests waited for a worker");
    case KK_FIT_DOUBT_LOST_SPANS:
        return formatted(
            "%s of the spans lack a parent or a duration, so the model may lack some calls",
            show(AS_SHARE, doubt->value).text);
    case KK_FIT_DOUBT_ARRIVALS:
        return formatted(
            "the measured requests crowd together more than the model's, and may need more "
            "workers; to replay them, put 'arrivals: file:LOG' in place of the rate");
    case KK_FIT_DOUBT_SPELLS:
        return formatted("the times had slow spells, which the model spreads evenly; the worst of "
                         "them may need more workers. Fit it alone, with --from and --until. If "
                         "requests queued in them, it needs fewer: fit a lighter run");
    case KK_FIT_DOUBT_BACKGROUND:
        return formatted("no request is seen to start the traffic 'background', which is %s of all "
                         "work. If it grows with the requests, set background.rate too",
                         show(AS_SHARE, doubt->value).text);
    case KK_FIT_DOUBT_FAILURES:
        return formatted(
            "%s of the requests failed, after %s on average, and they fail in the model at any "
            "size. Allow for that with --max-failed, or turn off each route's, as in --set "
            "%s%s.fails=0",
            show(AS_SHARE, (double)summary->failed / (double)summary->requests).text,
            show(AS_SECONDS, summary->failed_mean).text, operation,
            value_of(fitted->model, KK_PART_OPERATION, doubt->id, "fails") > 0 ? "" : "-failure");
    case KK_FIT_DOUBT_NOT_REPRODUCED:
        return formatted("the model does not reproduce the measured times of %s: it is off by %s",
                         operation, show(AS_GAIN, doubt->value).text);
    default:
        return doubt_of_pool(fitted, doubt);
    }
}

static bool report_doubts(report *found, const fitted_model *fitted, problem *why) {
    size_t said[KK_FIT_DOUBT_UNSEEN_TTL + 1] = {0};
    kk_fit_doubt doubt;
    bool is_answerable = true;
    for (uint64_t i = 0; kk_fit_get_doubt(fitted->fit, i, &doubt, sizeof doubt) == KAPASITE_OK;
         i++) {
        size_t most = doubt.kind == KK_FIT_DOUBT_FAILURES ? 1 : MOST_DOUBTS_OF_A_KIND;
        if (doubt.kind >= COUNT_OF(said) || said[doubt.kind]++ >= most) {
            continue;
        }
        char *text = doubt_in_words(fitted, &doubt);
        if (doubt.flags & KK_FIT_DOUBT_IS_QUESTION) {
            is_answerable = FAIL(
                why, "%s or traces; or keep the times as they are, with --workers unlimited", text);
        }
        report_warn(found, "%s", text);
        free(text);
    }
    return is_answerable;
}

bool report_fitted(report *found, const fitted_model *fitted, problem *why) {
    record_traffic(found->document, fitted);
    describe_traffic(found, &fitted->summary);
    describe_arrivals(found, fitted);
    if (fitted->summary.spans) {
        describe_spans(found, &fitted->summary);
    }
    report_operations(found, fitted);
    report_pools(found, fitted);
    report_caches(found, fitted->model);
    report_self_check(found, fitted);
    return report_doubts(found, fitted, why);
}

void conclude_fit(report *found, const fitted_model *fitted, const char *path, size_t data_files) {
    record_set(found->document, "model", path ? safe_string(slice_of(path)) : json_null());
    if (!path) {
        report_say(found, "Nothing was written; add --output MODEL.yaml to keep this model.");
        return;
    }
    report_say(found, "Wrote %s", path);
    if (data_files) {
        report_say(found, ", and %s of measurements beside it",
                   show_counted((double)data_files, "file").text);
    }
    for (uint32_t id = 1; id <= fitted->summary.pools; id++) {
        if (isinf(value_of(fitted->model, KK_PART_POOL, id, "workers"))) {
            report_say(found, ". A pool is unlimited until you set it, as in --set %s.workers=8",
                       kk_service_name(fitted->model, KK_PART_POOL, id));
            break;
        }
    }
    report_say(found, ". Next, 'service size' says how many workers it takes, and 'service check' "
                      "how well the model predicts a log.");
}
