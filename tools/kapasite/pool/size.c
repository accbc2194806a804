/* kapasite pool size */
#include "base/memory.h"
#include "pool/family.h"
#include "pool/inquiry.h"
#include "study/target.h"

#include <kapasite/pool_sizing.h>

#include <math.h>
#include <stdlib.h>

typedef struct size_settings {
    pool_settings pool;
    target goal;
    optional_real max_failed;
    optional_count max_workers;
} size_settings;

static const option_spec target_options[] = {
    {"target", "TARGET", read_target, offsetof(size_settings, goal),
     "any percentile or the mean of the latency, as in 'p99<250ms', or of the queue wait, as in "
     "'wait-p99<10ms'; required"},
    {"max-failed", "SHARE", read_max_failed, offsetof(size_settings, max_failed),
     "the requests that may fail (default: 1%)"},
    {"max-workers", "N", read_max_workers, offsetof(size_settings, max_workers),
     "the most workers to try (default: 16,777,216)"},
    {0},
};

static const char *const obstacles[] = {
    [KK_OBSTACLE_SERVICE_TIME] = "the work and the call alone take too long",
    [KK_OBSTACLE_TIMEOUT] = "too many requests time out, even with no waiting",
    [KK_OBSTACLE_CORES] = "the cores are the limit, so raise --cores",
    [KK_OBSTACLE_DEPENDENCY_SLOTS] = "the dependency's slots are the limit, so raise --slots",
    [KK_OBSTACLE_DEPENDENCY_RATE] =
        "the dependency's rate is the limit, so raise --dependency-rate",
    [KK_OBSTACLE_OUTAGE] = "the outage alone breaks it",
    [KK_OBSTACLE_SEVERAL_LIMITS] = "several limits on the cores and the dependency are in the way",
    [KK_OBSTACLE_MAX_WORKERS] = "it takes more than --max-workers",
    [KK_OBSTACLE_BACKLOG_CAP] = "even with no waiting, a run outgrows the simulator's memory",
    [KK_OBSTACLE_NO_REQUESTS] = "no request ended after the warm-up, so lengthen --duration",
};

static void record_sizing(json_t *record, const kk_pool_sizing *sizing, const target *goal,
                          const timing *chosen) {
    bool is_met = sizing->obstacle == KK_OBSTACLE_NONE;
    bool one_fewer_can_settle = (double)sizing->workers - 1 > sizing->offered_load;
    record_set(record, "workers", is_met ? json_integer((json_int_t)sizing->workers) : json_null());
    record_set(record, "obstacle",
               is_met ? json_null() : json_string(kk_obstacle_name(sizing->obstacle)));
    record_set(record, "target", safe_string(goal->text));
    record_time(record, "achieved_ms", is_met ? &sizing->achieved : NULL, chosen);
    record_time(record, "with_one_fewer_ms",
                is_met && one_fewer_can_settle ? &sizing->with_one_fewer : NULL, chosen);
    record_time(record, "without_limits_ms", &sizing->without_limits, chosen);
    record_set_real(record, "overdue", sizing->overdue);
    record_set_real(record, "offered_load", sizing->offered_load);
    record_set_count(record, "searched_from", sizing->searched_from);
    record_set_count(record, "searched_to", sizing->searched_to);
}

static void conclude_on_success(report *found, const kk_pool_sizing *sizing, const target *goal,
                                const char *measured) {
    const json_t *record = found->document;
    double limit = goal->seconds * 1000;
    double one_fewer = record_number(record, "with_one_fewer_ms");
    report_say(found, "It takes %s to meet %.*s; the %s is then %s.",
               show_counted((double)sizing->workers, "worker").text, EXCERPT(goal->text), measured,
               record_show(record, "achieved_ms", AS_MILLISECONDS).text);
    if (one_fewer >= limit) {
        report_say(found, " One fewer gives %s.", show(AS_MILLISECONDS, one_fewer).text);
    } else if (sizing->workers > 1) {
        report_say(found, " One fewer cannot keep up.");
    }
    if (sizing->backlog >= 1 && sizing->overdue > sizing->backlog / 2) {
        report_say(found, " But some starve: a run ends with %s still waiting past that time.",
                   show_counted(round(sizing->overdue), "request").text);
    }
    if (record_interval_end(record, "achieved_ms", "high") >= limit ||
        (one_fewer >= limit && record_interval_end(record, "with_one_fewer_ms", "low") < limit)) {
        report_say(found,
                   " That is a close call, which more --runs or a longer --duration would settle.");
    }
}

static void conclude(report *found, const kk_pool_sizing *sizing, const target *goal) {
    char *measured = formatted("%.*s %s", EXCERPT(goal->statistic),
                               goal->measure == KK_MEASURE_WAIT ? "wait" : "latency");
    if (sizing->obstacle == KK_OBSTACLE_NONE) {
        conclude_on_success(found, sizing, goal, measured);
    } else {
        report_say(found, "No number of workers meets %.*s: %s.", EXCERPT(goal->text),
                   sizing->obstacle < COUNT_OF(obstacles) ? obstacles[sizing->obstacle]
                                                          : kk_obstacle_name(sizing->obstacle));
    }
    if (sizing->obstacle == KK_OBSTACLE_SERVICE_TIME) {
        report_say(found, " With no waiting at all, the %s is %s.", measured,
                   record_show(found->document, "without_limits_ms", AS_MILLISECONDS).text);
    }
    free(measured);
}

static bool answer(inquiry *asked, const void *context, problem *why) {
    const size_settings *settings = context;
    report *found = &asked->found;
    kk_pool_config *config = &asked->plans->config;
    kk_pool_target wanted = target_in_turns(&settings->goal, settings->max_failed,
                                            settings->max_workers, &asked->chosen);
    kk_pool_sizing sizing;
    if (!study_succeeded(kk_pool_size(config, &wanted, &asked->study, &sizing, sizeof sizing),
                         why)) {
        return false;
    }
    record_sizing(found->document, &sizing, &settings->goal, &asked->chosen);
    if (sizing.searched_from) {
        report_fact(found, "Searched",
                    "from %s to %s; with no waiting, %s would be held on average",
                    show(AS_COUNT, (double)sizing.searched_from).text,
                    show_counted((double)sizing.searched_to, "worker").text,
                    show(AS_NUMBER, sizing.offered_load).text);
    }
    config->workers =
        sizing.workers ? sizing.workers : count_or(settings->max_workers, KK_MAX_COUNT);
    report_fact(found, "Figures", "with %s",
                config->workers == KK_MAX_COUNT
                    ? "unlimited workers"
                    : show_counted((double)config->workers, "worker").text);
    conclude(found, &sizing, &settings->goal);
    return measure_only_pool(asked, why);
}

static bool sets_workers(const pool_model *model) {
    for (size_t i = 0; i < model->planned.count; i++) {
        if (model->planned.changes[i].kind == KK_CHANGE_WORKERS) {
            return true;
        }
    }
    return model->workers.given;
}

static bool run_sizing(const void *parsed, const char *operand, problem *why) {
    (void)operand;
    const size_settings *settings = parsed;
    question posed = {"How many workers",
                      {.requests_per_run = 100000, .simulations_per_run = 10, .lifts_limits = true},
                      &settings->pool.model,
                      1,
                      answer,
                      settings};
    if (settings->goal.text.size == 0) {
        return MISUSE(why, "say what the pool must achieve, as in --target 'p99<250ms'");
    }
    if (sets_workers(&settings->pool.model)) {
        return MISUSE(why, "size finds the number of workers; leave out --workers, or bound it "
                           "with --max-workers");
    }
    return inquire(&settings->pool, &posed, why);
}

static const option_group groups[] = {{"The target", target_options, 0}, POOL_OPTION_GROUPS};

const command pool_size_command = {
    .family = "pool",
    .name = "size",
    .summary = "Find the fewest workers that meet a target",
    .details = "A pool meets the target if, on the mean over its runs, the time is under the "
               "limit, the backlog is steady "
               "and few requests fail. When no number of workers can, the limit in the way is "
               "named. It takes no --workers." DURATION_HELP,
    .examples = "  kapasite pool size --rate 300/s --call file:latencies.csv --target 'p99<250ms'\n"
                "  kapasite pool size --clients 400 --think 1s --call exp:20ms \\\n"
                "      --target 'wait-p99<10ms'\n",
    .groups = groups,
    .settings_size = sizeof(size_settings),
    .run = run_sizing,
};
