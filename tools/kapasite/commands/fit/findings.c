#include "commands/fit/findings.h"

#include <math.h>
#include <stdlib.h>

enum {
    ENOUGH_REQUESTS = 100,
    MOST_TABLE_ROWS = 40,
    MOST_NAMED_DOUBTS = 5
};

#define NOTABLE_SHARE 0.01
#define NOTABLE_LOAD 0.05

static double known_or_nan(double value) {
    return value > 0 ? value : (double)NAN;
}

static void record_traffic(json_t *record, const fitted_model *model) {
    const kk_fit_summary *summary = &model->summary;
    record_set_count(record, "requests", summary->requests);
    record_set_count(record, "failed", summary->failed);
    record_set_real(record, "duration_s", summary->length);
    record_set_real(record, "rate_per_s", known_or_nan(summary->rate * model->scale));
    record_set_real(record, "dispersion", known_or_nan(summary->dispersion));
    record_set(record, "bursty", json_boolean(summary->flags & KK_FIT_SUMMARY_BURSTY));
    record_set(record, "level", json_boolean(!(summary->flags & KK_FIT_SUMMARY_UNEVEN)));
    record_set(record, "busiest", summary->busiest_length > 0 ? json_object() : json_null());
    if (summary->busiest_length > 0) {
        record_set_real(record, "busiest.from_s", summary->busiest_from);
        record_set_real(record, "busiest.until_s", summary->busiest_from + summary->busiest_length);
        record_set_real(record, "busiest.rate_per_s", summary->busiest_rate * model->scale);
    }
    record_set_count(record, "spans", summary->spans);
}

static void describe_traffic(report *found, const fitted_model *model) {
    const kk_fit_summary *summary = &model->summary;
    char *line = formatted("%s", show_counted((double)summary->requests, "request").text);
    if (summary->rate > 0) {
        append(&line, " in %s, at %s", show(AS_SECONDS, summary->length).text,
               show(AS_RATE, summary->rate).text);
    }
    if (summary->rate > 0 && model->scale != 1) {
        append(&line, ", which stand for %s", show(AS_RATE, summary->rate * model->scale).text);
    }
    report_fact(found, "Traffic", "%s; %s failed", line,
                summary->failed ? show(AS_COUNT, (double)summary->failed).text : "none");
    free(line);
    if (summary->overhead > 0) {
        report_fact(found, "Overhead", "by the log, a worker is held %s longer than its root span",
                    show(AS_SECONDS, summary->overhead).text);
    }
}

static void describe_outsiders(report *found, const fitted_model *model) {
    char *names = NULL;
    for (uint32_t id = 1; id <= model->summary.operations; id++) {
        if (!model->operations[id].facts.pool) {
            append(&names, "%s%s", names ? ", " : "", model->operations[id].name);
        }
    }
    if (names) {
        report_fact(found, "No pool", "%s: answered without a worker, as a proxy's own files are",
                    names);
    }
    free(names);
}

static void add_count(char **line, uint64_t count, const char *words) {
    if (count) {
        append(line, "; %s %s", show(AS_COUNT, (double)count).text, words);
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
    double lost = (double)(summary->stray_spans + summary->untimed_spans) / (double)summary->spans;
    if (lost > NOTABLE_SHARE) {
        report_warn(found,
                    "%s of the spans lack a parent or a duration, so the model may lack some calls",
                    show(AS_SHARE, lost).text);
    }
}

static double mean_request_time(const fitted_model *model) {
    double mean = 0;
    for (uint32_t id = 1; id <= model->summary.operations; id++) {
        mean += model->operations[id].facts.share * model->operations[id].facts.measured_mean;
    }
    return mean;
}

static void warn_of_failures(report *found, const fitted_model *model) {
    const kk_fit_summary *summary = &model->summary;
    double failed = (double)summary->failed / (double)summary->requests;
    double mean = mean_request_time(model);
    bool are_slow = failed * (summary->failed_mean - mean) > NOTABLE_LOAD * mean;
    char *cost = NULL;
    if (are_slow) {
        append(&cost,
               " They are about %s of its load: if they held no worker, or were a passing "
               "incident, fit without them",
               show(AS_SHARE, fmin(1, failed * summary->failed_mean / mean)).text);
    }
    if (failed >= NOTABLE_SHARE || are_slow) {
        report_warn(found,
                    "%s of the requests failed, after %s on average. All count in the rate. Any "
                    "that took over three times its route's mean counts in the times too, and "
                    "succeeds in the model.%s",
                    show(AS_SHARE, failed).text, show(AS_SECONDS, summary->failed_mean).text,
                    cost ? cost : " The times may not be the service's usual ones");
    }
    free(cost);
}

static void warn_of_requests(report *found, const kk_fit_summary *summary) {
    if (summary->requests - summary->failed < ENOUGH_REQUESTS) {
        report_warn(found, "the times are of only %s, too few to show the slow tail",
                    show_counted((double)(summary->requests - summary->failed), "request").text);
    }
    if (summary->out_of_order) {
        report_warn(found,
                    "%s came too far out of order for the wait to be known; give the log's parts "
                    "oldest first, and of one server",
                    show_counted((double)summary->out_of_order, "request").text);
    }
    if (summary->flags & KK_FIT_SUMMARY_LOG_DIFFERS) {
        report_warn(found, "the log was not used: its routes or times are unlike those of the "
                           "traces. It must be of the same run, and needs --workers N if requests "
                           "waited for a worker");
    }
}

static void warn_of_arrivals(report *found, const fitted_model *model) {
    const kk_fit_summary *summary = &model->summary;
    if (summary->rate == 0) {
        report_warn(found, "the rate is not known, for want of requests with different start "
                           "times; the model has 1/s until you set observed.rate");
    }
    if (summary->flags & KK_FIT_SUMMARY_BURSTY) {
        report_warn(found,
                    "arrivals are burstier than Poisson: their count in a second has %s times the "
                    "variance. The model's random arrivals will queue less; to replay the real "
                    "ones, put 'arrivals: file:LOG' in place of its rate",
                    show(AS_NUMBER, summary->dispersion).text);
    }
    if (summary->flags & KK_FIT_SUMMARY_UNEVEN) {
        double rate = summary->busiest_rate * model->scale;
        report_warn(found,
                    "the rate is not level: it is %s in the busiest %s, against a mean of %s. Size "
                    "for that with --set observed.rate=%.*g/s, or fit that period alone with "
                    "--from %.0fs --until %.0fs",
                    show(AS_RATE, rate).text, show(AS_SECONDS, summary->busiest_length).text,
                    show(AS_RATE, summary->rate * model->scale).text, rate < 1000 ? 3 : 7, rate,
                    model->from + summary->busiest_from,
                    model->from + summary->busiest_from + summary->busiest_length);
    }
}

static void warn_of_queueing(report *found, const fitted_pool *pool, bool is_log) {
    const kk_fit_pool *facts = &pool->facts;
    char *advice = NULL;
    if (facts->workers) {
        append(&advice,
               "That is left after the wait for %s is out: there were fewer, or they had "
               "several queues, or requests wait further down. Fit a lighter run%s",
               show_counted((double)facts->workers, "worker").text, is_log ? ", or traces" : "");
    } else if (pool->workers) {
        append(&advice, "Fit a lighter run");
    } else {
        append(&advice, "Take the wait out with --workers %s%sN", is_log ? "" : pool->name,
               is_log ? "" : "=");
        if (facts->least_workers > 1) {
            append(&advice, " (it had at least %llu)", (unsigned long long)facts->least_workers);
        }
        append(&advice, ", or fit a lighter run");
    }
    report_warn(found,
                "the times of %s rise with the requests in flight, from %s among few to %s among "
                "many, so they include queueing and the model will ask for too many workers. %s",
                pool->name, show(AS_SECONDS, facts->quiet_mean).text,
                show(AS_SECONDS, facts->crowded_mean).text, advice);
    free(advice);
}

static void warn_of_pool(report *found, const fitted_pool *pool, bool is_log) {
    if (pool->facts.flags & KK_FIT_POOL_TOO_FEW_WORKERS) {
        char *least = NULL;
        if (pool->facts.least_workers > pool->workers) {
            append(&least, " (at least %llu)", (unsigned long long)pool->facts.least_workers);
        }
        report_warn(found,
                    "%s served more requests at once than its %s could%s, so the "
                    "model's times are wrong. Give --workers the threads of all its processes; if "
                    "each of several servers has its own queue, fit one server's requests; and "
                    "check --timestamps",
                    pool->name, show_counted((double)pool->workers, "worker").text,
                    least ? least : "");
        free(least);
    } else if (pool->facts.flags & KK_FIT_POOL_QUEUED) {
        warn_of_queueing(found, pool, is_log);
    }
    if (pool->workers && !pool->facts.workers) {
        report_warn(found,
                    "the wait for the workers of %s was not taken out, since that needs each "
                    "request's timestamp to the millisecond, such as nginx's $msec. If the log is "
                    "the workers' own, as gunicorn's is, its times have no such wait",
                    pool->name);
    }
}

static void warn_of_operations(report *found, const fitted_model *model) {
    size_t named = 0;
    for (uint32_t id = 1; id <= model->summary.operations && named < MOST_NAMED_DOUBTS; id++) {
        const fitted_operation *operation = &model->operations[id];
        named += (operation->facts.flags &
                  (KK_FIT_OPERATION_IRREGULAR | KK_FIT_OPERATION_DEPENDENT)) != 0;
        if (operation->facts.flags & KK_FIT_OPERATION_IRREGULAR) {
            report_warn(found,
                        "the calls of %s are too irregular for their order to be kept; their load "
                        "is right, but its latency is rough",
                        operation->name);
        } else if (operation->facts.flags & KK_FIT_OPERATION_DEPENDENT) {
            report_warn(found,
                        "the steps of %s are not independent: its time has a standard deviation of "
                        "%s, but %s in the model, so its percentiles will be off",
                        operation->name, show(AS_SECONDS, operation->facts.deviation).text,
                        show(AS_SECONDS, operation->facts.modelled_deviation).text);
        }
    }
}

/* Such as "COMMIT", or "pg.query:COMMIT shop". */
static bool is_commit(slice name) {
    slice word;
    slice before;
    slice_split(name, " ", &word, &name);
    return slice_is(slice_split(word, ":", &before, &name) ? name : word, "commit");
}

static void warn_of_transactions(report *found, const fitted_model *model) {
    for (uint32_t id = 1; id <= model->summary.operations; id++) {
        const kk_fit_operation *facts = &model->operations[id].facts;
        if (facts->pool && facts->share == 0 && is_commit(span_of_text(facts->name))) {
            report_warn(found,
                        "a transaction keeps its connection between its statements, but the model "
                        "gives it back, and so may ask for too few in %s. Move the steps from its "
                        "start to %s into one operation with that pool, and take the pool off the "
                        "statements",
                        model->pools[facts->pool].name, model->operations[id].name);
            return;
        }
    }
}

static json_t *pool_record(const fitted_model *model, const fitted_pool *pool) {
    const kk_fit_pool *facts = &pool->facts;
    json_t *record = json_pack("{ss}", "name", pool->name);
    record_set(record, "workers",
               pool->workers ? json_integer((json_int_t)pool->workers) : json_null());
    record_set_count(record, "least_workers", facts->least_workers);
    record_set_real(record, "busy_workers", known_or_nan(facts->busy_workers * model->scale));
    record_set_real(record, "wait_removed_ms", facts->mean_wait * 1000);
    record_set(record, "queueing", json_boolean(facts->flags & KK_FIT_POOL_QUEUED));
    return record;
}

static json_t *operation_record(const fitted_model *model, const fitted_operation *operation) {
    const kk_fit_operation *facts = &operation->facts;
    json_t *record = json_pack("{ss}", "name", operation->name);
    record_set(record, "route", safe_string(span_of_text(facts->name)));
    record_set(record, "pool",
               facts->pool ? json_string(model->pools[facts->pool].name) : json_null());
    record_set_count(record, "count", facts->count);
    record_set_real(record, "share", known_or_nan(facts->share));
    record_set_real(record, "measured_mean_ms", facts->measured_mean * 1000);
    record_set_real(record, "mean_ms", facts->mean * 1000);
    return record;
}

static void report_pools(report *found, const fitted_model *model) {
    static const figure figures[] = {
        {"workers", "Workers", AS_COUNT, FIGURE_UNLESS_ZERO},
        {"busy_workers", "Busy on average", AS_NUMBER, 0},
        {"wait_removed_ms", "Wait taken out", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
        {0}};
    json_t *by_name = json_object();
    json_t *rows = json_array();
    for (uint32_t id = 1; id <= model->summary.pools; id++) {
        json_t *record = pool_record(model, &model->pools[id]);
        json_object_set_new(by_name, record_name(record), record);
        json_array_append(rows, record);
        warn_of_pool(found, &model->pools[id], model->summary.spans == 0);
    }
    record_set(found->document, "pools", by_name);
    report_row_each(found, "Pool", rows, figures);
    json_decref(rows);
}

static void report_operations(report *found, const fitted_model *model) {
    static const figure figures[] = {{"count", "Count", AS_COUNT, 0},
                                     {"share", "Of traffic", AS_SHARE, 0},
                                     {"measured_mean_ms", "Mean as measured", AS_MILLISECONDS, 0},
                                     {"mean_ms", "In the model", AS_MILLISECONDS, 0},
                                     {0}};
    json_t *by_name = json_object();
    json_t *rows = json_array();
    bar_chart *bars = report_add_bars(found, "Mean time", AS_MILLISECONDS, BARS_PAIRED);
    for (uint32_t id = 1; id <= model->summary.operations; id++) {
        const fitted_operation *operation = &model->operations[id];
        if (operation->facts.flags & KK_FIT_OPERATION_PART) {
            continue;
        }
        json_t *record = operation_record(model, operation);
        json_object_set_new(by_name, operation->name, record);
        json_array_append(found->rows, record);
        if (json_array_size(rows) < MOST_TABLE_ROWS) {
            json_array_append(rows, record);
            bars_add_row(bars, operation->name);
            bars_add(bars, "as measured", operation->facts.measured_mean * 1000);
            bars_add(bars, "in the model", operation->facts.mean * 1000);
        }
    }
    record_set(found->document, "operations", by_name);
    report_row_each(found, "Operation", rows, figures);
    json_decref(rows);
}

void report_fitted(report *found, const fitted_model *model) {
    record_traffic(found->document, model);
    describe_traffic(found, model);
    if (model->summary.spans) {
        describe_spans(found, &model->summary);
    } else {
        describe_outsiders(found, model);
    }
    report_operations(found, model);
    report_pools(found, model);
    warn_of_failures(found, model);
    warn_of_requests(found, &model->summary);
    warn_of_arrivals(found, model);
    warn_of_operations(found, model);
    warn_of_transactions(found, model);
}

void conclude_fit(report *found, const fitted_model *model, const char *path, size_t sample_files) {
    record_set(found->document, "model", path ? safe_string(slice_of(path)) : json_null());
    if (!path) {
        report_say(found, "Nothing was written; add --output MODEL.yaml to keep this model.");
        return;
    }
    report_say(found, "Wrote %s", path);
    if (sample_files) {
        report_say(found, ", and %s beside it",
                   show_counted((double)sample_files, "sample file").text);
    }
    uint32_t id = 1;
    while (id <= model->summary.pools && model->pools[id].workers) {
        id++;
    }
    if (id <= model->summary.pools) {
        report_say(found, ". A pool is unlimited until you set it, as in --set %s.workers=8",
                   model->pools[id].name);
    }
    report_say(found, ". Next, 'service size' says how many workers it takes, and 'service check' "
                      "how well the model predicts a log.");
}
