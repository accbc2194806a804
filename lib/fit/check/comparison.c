#include "fit/check/comparison.h"

#include "core/elementary.h"
#include "fit/measure/queue.h"
#include "fit/measure/spells.h"

enum {
    STATISTICS = KK_STATISTIC_MAX + 1,
    FEWEST_TO_KNOW_A_ROUTE = 5,
    MOST_TESTED_FOR_QUEUEING = 1 << 18
};

#define SLOW_FAILURE_RATIO 3 /* few failures that strike at random are as far above the mean */
#define FEWEST_BESIDE_FAILURES 10
#define STANDARD_ERRORS 3
#define MANY_UNFINISHED 0.1
#define NOTABLE_EXCESS 0.03

static const double quantiles[STATISTICS] = {0, 0.5, 0.9, 0.95, 0.99, 0.999, 1};

static kk_pool_estimates estimates_for(const kk_check *check, const kk_service_report *report,
                                       uint32_t operation) {
    kk_pool_estimates estimates = {.filled_size = 0};
    kk_service_report_estimates(report, operation != 0 ? KK_PART_OPERATION : KK_PART_TRAFFIC,
                                operation != 0 ? operation : check->summary.traffic, &estimates,
                                sizeof estimates);
    return estimates;
}

static bool has_failed(const kk_timed *request) {
    return (request->flags & KK_FIT_INPUT_FAILED) != 0;
}

bool kk_is_compared(const kk_check *check, const kk_timed *request) {
    return !has_failed(request) || request->duration > check->slow_failure_times[request->kind];
}

static bool find_slow_failure_times(kk_check *check, double predicted_share) {
    const size_t count = kk_checked_operations(check) + 1;
    const kk_timed *end = check->requests.items + check->requests.count;
    kapasite_moments *successes = kapasite_arena_take(&check->arena, count, sizeof *successes);
    double *limits = check->slow_failure_times =
        kapasite_arena_take(&check->arena, count, sizeof(double));
    if (limits == NULL) {
        return false;
    }
    kapasite_moments all = {0};
    for (const kk_timed *request = check->requests.items; request < end; request++) {
        if (!has_failed(request)) {
            kapasite_moments_add(&successes[request->kind], request->duration);
            kapasite_moments_add(&all, request->duration);
        }
    }
    for (size_t id = 0; id < count; id++) {
        const kapasite_moments *usual =
            successes[id].count >= FEWEST_TO_KNOW_A_ROUTE ? &successes[id] : &all;
        limits[id] = usual->count > 0 ? SLOW_FAILURE_RATIO * usual->mean : (double)INFINITY;
    }
    double slow = 0;
    for (const kk_timed *request = check->requests.items; request < end; request++) {
        slow += has_failed(request) && kk_is_compared(check, request);
    }
    const bool model_has_them =
        check->is_of_self || 2 * predicted_share * (double)check->requests.count >= slow;
    for (size_t id = 0; model_has_them && id < count; id++) {
        limits[id] = (double)INFINITY;
    }
    return true;
}

/* Whether the prediction lies further off than the sample's error, or than one of the model's own
 * runs would. `times` are sorted. */
static bool is_beyond_chance(const kk_check *check, const kk_times *times, uint32_t statistic,
                             const kk_comparison *comparison) {
    if (times->count < FEWEST_BESIDE_FAILURES && comparison->measured_failed_share > 0) {
        return false; /* which of them fail is chance */
    }
    const kk_interval predicted = comparison->predicted[statistic];
    const double measured = comparison->measured[statistic];
    double squared_weights = 0;
    for (size_t i = 0; i < times->list.count; i++) {
        squared_weights += times->list.items[i].weight * times->list.items[i].weight;
    }
    const double error = STANDARD_ERRORS * sqrt(squared_weights) / times->weight;
    double low = measured - error * sqrt(kk_times_variance(times));
    double high = measured + error * sqrt(kk_times_variance(times));
    if (statistic != KK_STATISTIC_MEAN) {
        const double share = quantiles[statistic];
        low = kk_times_quantile(times, share - error * sqrt(share * (1 - share)));
        high = kk_times_quantile(times, share + error * sqrt(share * (1 - share)));
        /* The true p99 may lie past a small sample's longest time, as in an exponential tail. */
        const double shortfall = fmax(1, error * error * share / (1 - share));
        high += sqrt(kk_times_variance(times)) * kapasite_log(shortfall);
    }
    const double runs = (double)check->summary.runs;
    const double reach = check->summary.runs >= KK_RUNS_FOR_A_SPREAD
                             ? (predicted.high - predicted.mean) * sqrt(runs + 1)
                             : 0;
    /* Another run's times may be rounded at both ends, and be a proxy's. */
    const double slack =
        check->clock_step * (check->is_of_self ? 0.5 : 2) + 1 / kk_second_of(check->model);
    return (predicted.mean < low - slack || predicted.mean > high + slack) &&
           fabs(predicted.mean - measured) > reach;
}

static void compare_times(const kk_check *check, const kk_times *times,
                          const kk_pool_estimates *estimates, kk_comparison *comparison) {
    const kk_interval turns[STATISTICS] = {estimates->latency_mean, estimates->latency_p50,
                                           estimates->latency_p90,  estimates->latency_p95,
                                           estimates->latency_p99,  estimates->latency_p999,
                                           estimates->latency_max};
    const double second = estimates->goodput.mean > 0 ? kk_second_of(check->model) : (double)NAN;
    comparison->predicted_failed_share = estimates->failed_share.mean;
    for (uint32_t i = 0; i < STATISTICS; i++) {
        double measured = (double)NAN;
        if (times->count > 0) {
            measured = i == KK_STATISTIC_MEAN ? kk_times_mean(times)
                                              : kk_times_quantile(times, quantiles[i]);
        }
        comparison->measured[i] = measured;
        comparison->predicted[i] =
            (kk_interval){turns[i].mean / second, turns[i].low / second, turns[i].high / second};
        comparison->error[i] =
            measured > 0 ? comparison->predicted[i].mean / measured - 1 : (double)NAN;
    }
    for (size_t i = 0; i < KK_JUDGED_STATISTICS; i++) {
        if (!isnan(comparison->error[kk_judged[i]]) &&
            is_beyond_chance(check, times, kk_judged[i], comparison)) {
            comparison->beyond_chance |= 1U << kk_judged[i];
        }
    }
}

/* What was measured at one operation. */
typedef struct measured_requests {
    kk_times times;
    double count, weight, failed;
} measured_requests;

static bool add_measured(kk_check *check, const kk_timed *request, measured_requests *into,
                         kk_comparison *comparison) {
    into->count += (request->flags & KK_FIT_INPUT_NO_START) != 0 ? (double)request->weight : 1;
    comparison->slow_failures += has_failed(request) && kk_is_compared(check, request);
    into->weight += (double)request->weight;
    into->failed += has_failed(request) ? (double)request->weight : 0;
    return !kk_is_compared(check, request) ||
           kk_times_append(&check->arena, &into->times, request->duration, (double)request->weight);
}

bool kk_compare_replay(kk_check *check, const kk_service_report *report) {
    const size_t count = kk_checked_operations(check) + 1;
    measured_requests *measured = kapasite_arena_take(&check->arena, count, sizeof *measured);
    kk_comparison *comparisons = kapasite_arena_take(&check->arena, count, sizeof *comparisons);
    bool good = find_slow_failure_times(check, estimates_for(check, report, 0).failed_share.mean);
    for (size_t i = 0; good && i < check->requests.count; i++) {
        const kk_timed *request = &check->requests.items[i];
        const uint64_t end = kk_checked_turns(check, request->start + request->duration);
        if (end >= check->config.warmup_turns && end <= check->config.turns) {
            good = add_measured(check, request, &measured[0], &comparisons[0]) &&
                   (request->kind == 0 || add_measured(check, request, &measured[request->kind],
                                                       &comparisons[request->kind]));
        }
    }
    for (uint32_t id = 0; good && id < count; id++) {
        const kk_pool_estimates estimates = estimates_for(check, report, id);
        good = KK_SORT_LIST(&check->arena, measured[id].times.list);
        comparisons[id].requests = (uint64_t)round(fmin(measured[id].count, 0x1p63));
        comparisons[id].measured_failed_share = measured[id].failed / measured[id].weight;
        compare_times(check, &measured[id].times, &estimates, &comparisons[id]);
        kk_times_free(&check->arena, &measured[id].times);
    }
    check->comparisons = good ? comparisons : NULL;
    return good;
}

/* ---- The verdict ---- */

static bool log_shows_queueing(kk_check *check) {
    const size_t count = (size_t)kapasite_min(check->requests.count, MOST_TESTED_FOR_QUEUEING);
    kk_call_batch batch = {check->requests.items + (check->requests.count - count) / 2, count,
                           kk_checked_operations(check) + 1, .history = NULL};
    kk_spells spells = {.count = 0};
    if (!kk_batch_open(&check->arena, &batch)) {
        return false;
    }
    kk_batch_compare(&batch);
    return kk_find_spells(&check->arena, &batch, 0, &spells) &&
           kk_looks_queued(&check->arena, &batch);
}

/* By Little's law, the time that an average request of the replay lost in queues. */
static double wait_in_model(const kk_check *check, const kk_service_report *report) {
    double queued = 0;
    for (uint32_t id = 1; id <= kk_count_of(check->model, KK_PART_POOL); id++) {
        kk_pool_estimates pool = {.filled_size = 0};
        kk_service_report_estimates(report, KK_PART_POOL, id, &pool, sizeof pool);
        queued += pool.mean_queued.mean;
    }
    return queued / estimates_for(check, report, 0).attempt_rate.mean / kk_second_of(check->model);
}

static void find_largest_error(kk_check *check) {
    kk_check_summary *summary = &check->summary;
    summary->error = -1;
    for (uint32_t id = 0; id <= kk_checked_operations(check); id++) {
        const kk_comparison *comparison = &check->comparisons[id];
        for (size_t i = 0; i < KK_JUDGED_STATISTICS; i++) {
            const double error = fabs(comparison->error[kk_judged[i]]);
            if (error > summary->error &&
                (id == 0 || (comparison->beyond_chance >> kk_judged[i] & 1) != 0)) {
                summary->error = error;
                summary->operation = id;
                summary->statistic = kk_judged[i];
            }
        }
    }
}

static uint32_t cause_of_error(kk_check *check, const kk_service_report *report) {
    const kk_check_summary *summary = &check->summary;
    const kk_comparison *worst = &check->comparisons[summary->operation];
    const kk_pool_estimates whole = estimates_for(check, report, 0);
    kk_service_findings findings = {.filled_size = 0};
    kk_service_report_findings(report, &findings, sizeof findings);
    if ((findings.flags & KK_REPORT_DEADLOCK) != 0) {
        return KK_CHECK_DEADLOCK;
    }
    if ((whole.flags & KK_STATS_CUT_SHORT) != 0 ||
        whole.backlog.mean >
            MANY_UNFINISHED *
                (double)kk_traffic_of(check->model, summary->traffic)->given.arrival_count) {
        return KK_CHECK_OVERLOAD;
    }
    if (summary->error < 0) {
        return KK_CHECK_UNKNOWN;
    }
    if ((worst->beyond_chance >> summary->statistic & 1) == 0) {
        return KK_CHECK_CHANCE;
    }
    if (worst->error[summary->statistic] < 0) {
        return log_shows_queueing(check) ? KK_CHECK_LOG_WAITS : KK_CHECK_STEPS;
    }
    const double excess =
        worst->predicted[KK_STATISTIC_MEAN].mean - worst->measured[KK_STATISTIC_MEAN];
    const double wait = wait_in_model(check, report);
    const bool waits_explain_it =
        worst->error[KK_STATISTIC_MEAN] > NOTABLE_EXCESS && wait > excess / 2;
    return waits_explain_it ? KK_CHECK_MODEL_WAITS : KK_CHECK_STEPS;
}

void kk_judge_replay(kk_check *check, const kk_service_report *report) {
    find_largest_error(check);
    check->summary.cause = cause_of_error(check, report);
    if (check->summary.cause <= KK_CHECK_OVERLOAD) {
        check->summary.error = (double)INFINITY;
    }
}
