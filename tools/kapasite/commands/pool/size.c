/* kapasite pool size */
#include "commands/pool/family.h"
#include "commands/pool/goal.h"
#include "commands/pool/inquiry.h"

#include <kapasite/pool_sizing.h>

#include <math.h>

typedef struct size_settings {
    pool_settings pool;
    pool_goal goal;
    optional_count max_workers;
} size_settings;

static const option_spec search_options[] = {
    {"max-workers", "N", read_max_workers, offsetof(size_settings, max_workers),
     "the most workers to try (default: 16,777,216)"},
    {0},
};

static void record_sizing(json_t *record, const kk_pool_sizing *sizing, const target *goal,
                          const timing *chosen) {
    bool is_met = sizing->obstacle == KK_OBSTACLE_NONE;
    record_set(record, "workers", is_met ? json_integer((json_int_t)sizing->workers) : json_null());
    record_set(record, "obstacle",
               is_met ? json_null() : json_string(kk_obstacle_name(sizing->obstacle)));
    record_set(record, "target", safe_string(goal->text));
    record_time(record, "achieved_ms", is_met ? &sizing->achieved : NULL, chosen);
    record_time(record, "with_one_fewer_ms",
                has_time(sizing->one_fewer_misses) ? &sizing->with_one_fewer : NULL, chosen);
    record_set_real(record, "with_one_fewer_failed_share",
                    has_time(sizing->one_fewer_misses) ? sizing->one_fewer_failed_share
                                                       : (double)NAN);
    record_time(record, "without_limits_ms", &sizing->without_limits, chosen);
    record_set_real(record, "overdue", sizing->overdue);
    record_set_real(record, "offered_load", sizing->offered_load);
    record_set_count(record, "searched_from", sizing->searched_from);
    record_set_count(record, "searched_to", sizing->searched_to);
}

static void say_size(report *found, const kk_pool_sizing *sizing, const target *goal) {
    const json_t *record = found->document;
    report_say(found, "It takes %s to meet %.*s; the %s is then %s.",
               show_counted((double)sizing->workers, "worker").text, EXCERPT(goal->text),
               show_measure(goal).text, record_show(record, "achieved_ms", AS_MILLISECONDS).text);
    if (sizing->one_fewer_misses) {
        report_say(found, " One fewer %s.",
                   show_miss(sizing->one_fewer_misses, record_number(record, "with_one_fewer_ms"),
                             sizing->one_fewer_failed_share)
                       .text);
    }
    if (sizing->turns == 0 && !(sizing->doubts & KK_DOUBT_APPROXIMATE)) {
        report_say(found,
                   " That is exact, by Erlang's formula, and the other figures are simulated.");
    }
    if (record_number(record, "starved") > 0) {
        report_say(found, " But some starve: a run ends with %s still waiting past that time.",
                   show_counted(round(fmax(sizing->overdue, 1)), "request").text);
    }
    say_recovery(found, record);
}

/* The search tolerates being one worker out, but a reader still wants to know. */
static bool is_by_a_hair(const json_t *record, const kk_pool_sizing *sizing,
                         const pool_goal *goal) {
    double limit = goal->wanted.seconds * 1000;
    return record_interval_end(record, "achieved_ms", "high") > limit ||
           record_interval_end(record, "failed_share", "high") > real_or(goal->max_failed, 0.01) ||
           (sizing->one_fewer_misses == KK_MISS_TIME &&
            record_interval_end(record, "with_one_fewer_ms", "low") < limit);
}

static void conclude(inquiry *asked, const kk_pool_sizing *sizing, const pool_goal *given) {
    report *found = &asked->found;
    const target *goal = &given->wanted;
    if (sizing->obstacle == KK_OBSTACLE_NONE) {
        say_size(found, sizing, goal);
    } else {
        report_say(found, "No number of workers meets %.*s: %s.", EXCERPT(goal->text),
                   obstacle_in_words(sizing->obstacle));
        say_time_without_limits(found, sizing->obstacle, goal);
    }
    if (sizing->workers && !(sizing->doubts & KK_DOUBT_CLOSE_CALL) &&
        is_by_a_hair(found->document, sizing, given)) {
        report_say(found, " That is a close call, but good to one worker or 0.3%%.");
    }
    say_if_unsettled(found, sizing->doubts, "the size", &asked->settings->length);
}

static void describe_search(report *found, const kk_pool_sizing *sizing, uint64_t workers) {
    if (sizing->searched_from) {
        report_fact(
            found, "Searched", "from %s to %s%s; with no waiting, %s would be held on average",
            show(AS_COUNT, (double)sizing->searched_from).text,
            show_counted((double)sizing->searched_to, "worker").text,
            sizing->turns == 0 ? ", by formula" : "", show(AS_NUMBER, sizing->offered_load).text);
    }
    report_fact(found, "Figures", "with %s",
                workers == KK_MAX_COUNT ? "unlimited workers"
                                        : show_counted((double)workers, "worker").text);
}

static bool answer(inquiry *asked, const void *context, problem *why) {
    const size_settings *settings = context;
    const pool_goal *goal = &settings->goal;
    kk_pool_config *config = &asked->pool.config;
    kk_pool_target wanted = target_in_turns(&goal->wanted, goal->max_failed, settings->max_workers,
                                            &asked->pool.chosen);
    kk_pool_sizing sizing;
    if (!study_succeeded(kk_pool_size(config, &wanted, &asked->study, &sizing, sizeof sizing),
                         why)) {
        return false;
    }
    record_sizing(asked->found.document, &sizing, &goal->wanted, &asked->pool.chosen);
    config->workers =
        sizing.workers ? sizing.workers : count_or(settings->max_workers, KK_MAX_COUNT);
    describe_search(&asked->found, &sizing, config->workers);
    if (!present_answer(asked, (search_runs){sizing.runs, sizing.turns, sizing.warmup_turns},
                        why)) {
        return false;
    }
    conclude(asked, &sizing, goal);
    return true;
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
    question posed = {"How many workers", &settings->pool.model, 1, answer, settings};
    if (sets_workers(&settings->pool.model)) {
        return MISUSE(why, "size finds the number of workers; leave out --workers, or bound it "
                           "with --max-workers");
    }
    return require_target(&settings->goal, why) && inquire(&settings->pool, &posed, why);
}

static const option_group groups[] = {
    {"The target", pool_goal_options, offsetof(size_settings, goal)},
    {"The search", search_options, 0},
    POOL_OPTION_GROUPS};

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
