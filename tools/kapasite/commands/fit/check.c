/* kapasite service check */
#include "base/memory.h"
#include "commands/fit/comparison.h"
#include "commands/fit/family.h"
#include "commands/fit/sources.h"
#include "commands/service/source.h"
#include "commands/service/tables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_ROWS = 100
};

#define CLOSE_ERROR 0.1
#define FAIR_ERROR 0.2
#define NOTABLE_FAILURES 0.01
#define NOTABLE_SLOW_FAILURES 0.001

/* What the exit status goes by, once the report is out. */
typedef struct check_verdict {
    bool is_missed;
    shown error;
} check_verdict;

typedef struct check_settings {
    service_settings service;
    const char *log_path;
    route_list excluded;
    optional_real max_error;
    check_verdict *verdict;
} check_settings;

/* ---- The log ---- */

typedef struct checked_log {
    kk_check *check;
    const route_list *excluded;
    uint64_t added, untimed;
    char *unmatched_example;
    kk_check_summary summary;
} checked_log;

static bool is_excluded(const route_list *excluded, kk_text text) {
    char route[KK_FIT_MAX_NAME + 1];
    char pattern[KK_FIT_MAX_NAME + 1];
    for (size_t i = 0; i < excluded->count; i++) {
        kk_route_fold(text.data, text.size, route, sizeof route);
        kk_route_fold(excluded->patterns[i], strlen(excluded->patterns[i]), pattern,
                      sizeof pattern);
        if (kk_route_match(pattern, route)) {
            return true;
        }
    }
    return false;
}

static bool add_request(const kk_fit_request *taken, void *context, problem *why) {
    checked_log *log = context;
    log->untimed += (taken->flags & KK_FIT_INPUT_NO_START) != 0;
    if ((taken->flags & KK_FIT_INPUT_NO_START) || is_excluded(log->excluded, taken->route)) {
        return true;
    }
    char *route = printable((slice){taken->route.data, taken->route.size}); /* as in the model */
    kk_fit_request added = *taken;
    added.route = (kk_text){route, strlen(route)};
    kapasite_status status = kk_check_add(log->check, &added);
    free(route);
    log->added++;
    if (status == KAPASITE_NOT_FOUND && !log->unmatched_example) {
        log->unmatched_example = formatted("%.*s", EXCERPT(taken->route));
    }
    if (status == KAPASITE_ERR_LIMIT) {
        return FAIL(why, "past the limit of 20,000,000 arrivals; the busiest hours will do");
    }
    return status == KAPASITE_NOT_FOUND || succeeded(status) ||
           FAIL(why, "the timestamp is out of range");
}

static bool read_log(const check_settings *given, checked_log *log, report *found, problem *why) {
    source_reader reader = {
        .hints = given->service.files, .take = add_request, .context = log, .found = found};
    succeeded(kk_fit_create(NULL, &reader.fit));
    bool good = read_sources(&reader, &given->log_path, 1, why);
    kk_fit_request root;
    for (uint64_t cursor = 0;
         good && succeeded(kk_fit_next_root(reader.fit, &cursor, &root, sizeof root));) {
        good = add_request(&root, log, why);
    }
    kk_fit_destroy(reader.fit);
    json_object_set(found->document, "log", json_array_get(reader.inputs, 0));
    json_decref(reader.inputs);
    if (good && !log->added) {
        return FAIL(why, "%s: has no %s, so it cannot be replayed", given->log_path,
                    log->untimed ? "timestamps" : "request");
    }
    if (log->untimed) {
        report_warn(found, "left out %s with no timestamp",
                    show_counted((double)log->untimed, "request").text);
    }
    if (reader.start_resolution >= 1) {
        report_warn(found,
                    "the log's clock steps by %s, so arrivals are spread at random within each "
                    "step, and shorter bursts are lost",
                    show(AS_SECONDS, reader.start_resolution).text);
    }
    return good;
}

static void describe_replay(report *found, const checked_log *log, const kk_service *original) {
    const kk_check_summary *summary = &log->summary;
    const kk_service *model = kk_check_model(log->check);
    char *names[2] = {NULL, NULL}; /* of the traffics that were kept, and those replaced */
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_TRAFFIC); id++) {
        kk_service_traffic now = traffic_of(model, id);
        kk_service_traffic before = traffic_of(original, id);
        char **list =
            &names[id == summary->traffic || now.rate != before.rate || now.kind != before.kind];
        append(list, "%s%s", *list ? ", " : "", kk_service_name(model, KK_PART_TRAFFIC, id));
    }
    size_t arrivals = traffic_of(model, summary->traffic).arrival_count;
    report_fact(found, "Traffic", "the log's %s in %s%s, in place of %s%s%s",
                show_counted((double)summary->requests, "arrival").text,
                show(AS_SECONDS, summary->length).text,
                arrivals != summary->requests
                    ? ", as random ones at the rate that this sample stands for"
                    : "",
                names[1], names[0] ? ", and beside " : "", names[0] ? names[0] : "");
    free(names[0]);
    free(names[1]);
    describe_changes(found, model);
    record_set_count(found->document, "unmatched", summary->unmatched);
    if (summary->early) {
        report_warn(found, "left out %s from up to %s before the log began",
                    show_counted((double)summary->early, "request").text,
                    show(AS_SECONDS, summary->lead).text);
    }
    if (summary->unmatched >= log->added - summary->early) {
        report_warn(found,
                    "no operation stands for the log's routes, so the model's own mix was used, "
                    "and only all requests together are compared; give the operations 'routes'");
    } else if (summary->unmatched) {
        report_warn(found,
                    "left out %s that no operation stands for, such as '%s'; give an operation "
                    "'routes' that fit them, or \"*\" for all others",
                    show_counted((double)summary->unmatched, "request").text,
                    log->unmatched_example);
    }
}

/* ---- The answer ---- */

static void report_pools(report *found, const kk_check *check) {
    static const struct {
        uint32_t figure;
        figure shown;
    } figures[] = {
        {KK_FIGURE_BUSY_WORKERS, {"busy_workers", "Busy on average", AS_NUMBER, 0}},
        {KK_FIGURE_REPLICAS_MEAN, {"replicas_mean", "Replicas", AS_NUMBER, 0}},
        {KK_FIGURE_REPLICAS_PEAK, {"replicas_peak", "At most", AS_NUMBER, 0}},
        {KK_FIGURE_REPLICA_TURNS, {"replica_seconds", "Replica-seconds", AS_COUNT, 0}},
        {KK_FIGURE_THROTTLED_SHARE, {"throttled_share", "Throttled", AS_SHARE, FIGURE_UNLESS_ZERO}},
        {KK_FIGURE_COST_PER_MONTH,
         {"cost_per_month", "Cost a month", AS_NUMBER, FIGURE_UNLESS_ZERO}}};
    const kk_service *model = kk_check_model(check);
    figure columns[COUNT_OF(figures) + 1] = {{0}};
    json_t *pools = json_object();
    bool has_fleet = false;
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_POOL); id++) {
        json_t *record = json_pack("{ss}", "name", kk_service_name(model, KK_PART_POOL, id));
        for (size_t i = 0; i < COUNT_OF(figures); i++) {
            kk_interval value = {0};
            kk_service_report_figure(kk_check_report(check), KK_PART_POOL, id, figures[i].figure,
                                     &value);
            double scale = figures[i].figure == KK_FIGURE_REPLICA_TURNS ? second_of(model) : 1;
            record_set_real(record, figures[i].shown.path, value.mean / scale);
            columns[i] = figures[i].shown;
            has_fleet |= i > 1 && figures[i].figure != KK_FIGURE_REPLICA_TURNS && value.mean != 0 &&
                         value.mean != 1;
        }
        json_object_set_new(pools, record_name(record), record);
    }
    kk_interval cost = {0};
    kk_service_report_figure(kk_check_report(check), KK_PART_SERVICE, 0, KK_FIGURE_COST_PER_MONTH,
                             &cost);
    record_set(found->document, "pools", pools);
    record_set_real(found->document, "cost_per_month", cost.mean);
    if (has_fleet) {
        json_t *rows = records_in(pools);
        report_row_each(found, "Pool", rows, columns);
        json_decref(rows);
    }
}

static void warn_of_failures(report *found, const kk_comparison *all) {
    double measured = all->measured_failed_share;
    double slow = (double)all->slow_failures;
    if (fmax(measured, all->predicted_failed_share) >= NOTABLE_FAILURES ||
        (slow > 0 && slow >= NOTABLE_SLOW_FAILURES * (double)all->requests)) {
        report_warn(found,
                    "%s of the log's requests failed, and %s of the model's. All were replayed, "
                    "but the latencies are of successes%s%s%s",
                    show(AS_SHARE, measured).text, show(AS_SHARE, all->predicted_failed_share).text,
                    slow > 0 ? " and of " : " alone",
                    slow > 0 ? show_counted(slow, "slow failure").text : "",
                    slow > 0 ? ", which this model can only have among its times" : "");
    }
}

static bool has_a_limit(const kk_service *model) {
    bool is_limited = false;
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_POOL); id++) {
        is_limited |= isfinite(value_of(model, KK_PART_POOL, id, "workers")) ||
                      isfinite(value_of(model, KK_PART_POOL, id, "cores")) ||
                      isfinite(value_of(model, KK_PART_POOL, id, "rate"));
    }
    return is_limited;
}

static const char *reason_for(uint32_t cause, const kk_service *model) {
    switch (cause) {
    case KK_CHECK_CHANCE:
        return "That could be chance; a longer log would tell.";
    case KK_CHECK_MODEL_WAITS:
        return "Its requests wait for workers, so its pools may be smaller than the real ones, or "
               "its times longer.";
    case KK_CHECK_LOG_WAITS:
        return has_a_limit(model) ? "The log shows queueing, so the model may lack a limit that "
                                    "the real service has."
                                  : "No pool has a limit, but the log shows queueing: give each "
                                    "its real size, with --set POOL.workers=N.";
    default:
        return "Its steps take other times than the log's requests did.";
    }
}

/* A route that is far off is named even if chance could explain it, since the table shows it. */
static void say_how_close(report *found, const kk_check_summary *summary, comparison_list list,
                          const kk_service *model) {
    const compared_operation *worst = list.items;
    for (const compared_operation *each = list.items; each < list.items + list.count; each++) {
        if (summary->error > CLOSE_ERROR
                ? each->id == summary->operation
                : error_worth_saying(each) > fmax(CLOSE_ERROR, error_worth_saying(worst))) {
            worst = each;
        }
    }
    if (summary->error > CLOSE_ERROR) {
        report_say(found, "The model is %s the log: %s%s %s. %s",
                   summary->error <= FAIR_ERROR ? "only roughly like" : "far from",
                   worst->id ? worst->name : "its", worst->id ? "'s" : "",
                   show_error(&worst->figures, summary->statistic).text,
                   reason_for(summary->cause, model));
    } else if (worst->id) {
        uint32_t statistic = worst_statistic(worst);
        double gap = worst->figures.predicted[statistic].mean - worst->figures.measured[statistic];
        report_say(found, "The model is like the log as a whole, but %s's %s. %s", worst->name,
                   show_error(&worst->figures, statistic).text,
                   fabs(gap) <= 0.002 ? "That is under 2 ms." : reason_for(KK_CHECK_CHANCE, model));
    } else {
        report_say(found, "The model is within %s of the log's mean, median and p99.",
                   show(AS_SHARE, ceil(error_worth_saying(worst) * 100) / 100).text);
    }
}

static void conclude(report *found, const checked_log *log, comparison_list list) {
    switch (log->summary.cause) {
    case KK_CHECK_DEADLOCK:
        report_say(found,
                   "The model deadlocks under these arrivals; 'service run' names the pools.");
        break;
    case KK_CHECK_OVERLOAD:
        report_say(found, "The model cannot keep up with these arrivals: many were still waiting "
                          "when its runs ended, and its figures are of the others alone.");
        break;
    case KK_CHECK_UNKNOWN:
        report_say(found, "There is nothing to compare: no request both succeeded and took time.");
        break;
    default:
        say_how_close(found, &log->summary, list, kk_check_model(log->check));
    }
}

static bool compare_over_time(series *rows, const checked_log *log, double length,
                              optional_real interval, problem *why) {
    static const char *const columns[] = {"time_s", "goodput_per_s", "latency_mean_ms"};
    static const chart charts[] = {{"Mean latency", AS_MILLISECONDS, {{2, "mean"}}},
                                   {"Successes", AS_RATE, {{1, "successes"}}},
                                   {0}};
    static const series_layout layout = {"source", columns, COUNT_OF(columns), charts};
    double seconds = real_or(interval, length / USUAL_ROWS);
    if (length / seconds > MOST_SERIES_ROWS) {
        return MISUSE(why, "the series is past the limit of 100,000 rows; lengthen --interval");
    }
    size_t count = (size_t)fmax(1, floor(length / seconds + 1e-9));
    kk_check_row *found = allocate(count, sizeof *found);
    bool good = study_succeeded(kk_check_over_time(log->check, seconds, found, count), why);
    rows->layout = &layout;
    series_add_track(rows, "measured");
    for (size_t i = 0; i < count; i++) {
        series_add_row(rows, (double[]){(double)(i + 1) * seconds, found[i].measured_rate,
                                        1000 * found[i].measured_mean});
    }
    series_add_track(rows, "predicted");
    for (size_t i = 0; i < count && !isnan(found[i].predicted_rate); i++) {
        series_add_row(rows, (double[]){(double)(i + 1) * seconds, found[i].predicted_rate,
                                        1000 * found[i].predicted_mean});
    }
    free(found);
    return good;
}

static bool replay_log(service_study *asked, checked_log *log, problem *why) {
    const check_settings *given = (const check_settings *)asked->settings;
    const timing_settings *length = &given->service.study.length;
    const kk_service *model = asked->plan.service;
    report *found = &asked->base.found;
    kk_service_config config = asked->plan.config;
    config.turns = (uint64_t)ceil(turns_of(model, length->duration.value));
    config.warmup_turns = (uint64_t)turns_of(model, length->warmup.value);
    asked->base.options.runs = length->runs.value;
    asked->base.options.max_requests = 0;
    if (!study_succeeded(kk_check_run(log->check, &config, &asked->base.options, &log->summary,
                                      sizeof log->summary),
                         why)) {
        return false;
    }
    describe_replay(found, log, model);
    report_fact(found, "Simulated", "%s; seed %llu",
                show_counted((double)log->summary.runs, "run").text,
                (unsigned long long)config.seed);
    comparison_list list = list_comparisons(model, log->check, NULL);
    record_comparisons(found->document, found->rows, list);
    show_comparisons(found, list);
    report_pools(found, log->check);
    warn_of_failures(found, &list.items[0].figures);
    conclude(found, log, list);
    free(list.items);
    double error = log->summary.error;
    record_set_real(found->document, "largest_error", isinf(error) ? (double)NAN : error);
    *given->verdict =
        (check_verdict){given->max_error.given && error > given->max_error.value,
                        isinf(error) ? (shown){"beyond measure"} : show(AS_SHARE, error)};
    double seconds =
        fmax(fmin(log->summary.length, real_or(length->duration, (double)INFINITY)), 1e-3);
    return !wants_series(&given->service.study.output) ||
           compare_over_time(&found->over_time, log, seconds, given->service.study.output.interval,
                             why);
}

/* The options for files are about the log, and not about the model's samples. */
static bool answer(service_study *asked, problem *why) {
    static const file_hints no_hints;
    const check_settings *given = (const check_settings *)asked->settings;
    checked_log log = {.excluded = &given->excluded};
    asked->files.hints = &no_hints;
    asked->is_traffic_unused = true;
    bool good = check_source(given->log_path, &given->service.study.output, why) &&
                load_service(asked, 0, why) &&
                succeeded(kk_check_create(asked->plan.service, &log.check)) &&
                read_log(given, &log, &asked->base.found, why) && replay_log(asked, &log, why);
    kk_check_destroy(log.check);
    free(log.unmatched_example);
    return good;
}

static bool run_check(const void *given, const char *path, problem *why) {
    check_verdict verdict = {0};
    check_settings settings = *(const check_settings *)given;
    settings.verdict = &verdict;
    if (strcmp(path, "-") == 0 && strcmp(settings.log_path, "-") == 0) {
        return MISUSE(why, "the model and the log cannot both be standard input");
    }
    if (!study_models(&settings.service, path, "A model beside a log", NULL, answer, why)) {
        return false;
    }
    if (verdict.is_missed) {
        problem_set(why, STATUS_MISSED,
                    "the model's largest error is %s, which is past --max-error",
                    verdict.error.text);
    }
    return !verdict.is_missed;
}

static const option_spec check_options[] = {
    {"max-error", "SHARE", read_share, offsetof(check_settings, max_error),
     "exit with status 3 if the mean, median or p99 is further off than this, as in 20%: of all "
     "requests, or of one operation where chance cannot explain it"},
    {"exclude", "ROUTE", read_route, offsetof(check_settings, excluded),
     "leave out the requests for a route, such as /admin/**; repeatable"},
    {0},
};

static const option_group groups[] = {{"The check", check_options, 0}, SERVICE_OPTION_GROUPS};

const command service_check_command = {
    .family = "service",
    .name = "check",
    .operand = "MODEL",
    .second_operand = "LOG",
    .second_offset = offsetof(check_settings, log_path),
    .summary = "Replay a log through a model, and show predicted beside measured",
    .details = "LOG is an access log, a load tester's results or traces. Each of its requests "
               "arrives when it really did, at the operation whose routes or name fit it. Give the "
               "pools the sizes that they had then, with --set. The runs cover the whole log, with "
               "no warm-up, unless --duration or --warmup say otherwise.",
    .examples = "  kapasite service check web.yaml examples/access.log --html check.html\n",
    .groups = groups,
    .settings_size = sizeof(check_settings),
    .run = run_check,
};
