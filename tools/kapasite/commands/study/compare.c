/* How do several scenarios fare, side by side? */
#include "base/memory.h"
#include "commands/study/findings.h"
#include "commands/study/goal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_NAMED = 3,
    MOST_COLUMNS = 5
};

#define NEAR_ENOUGH 0.05
#define NOTABLE_RATIO 2

typedef bool (*scenario_test)(const scenario *one);
typedef double (*scenario_cost)(const scenario *one);

static bool deadlocks(const scenario *one) {
    return has_flag(one, KK_REPORT_DEADLOCK);
}

static bool is_overloaded(const scenario *one) {
    return !is_steady(one) && !deadlocks(one);
}

static bool falls_behind(const scenario *one) {
    return is_steady(one) && one->measured.turns_behind > 0 && one->measured.load < 1;
}

static bool fails_requests(const scenario *one) {
    return is_steady(one) && fails_too_many(one);
}

static bool starves_some(const scenario *one) {
    return is_steady(one) && one->measured.starved > 0;
}

static bool stays_down(const scenario *one) {
    return is_steady(one) && one->measured.recovery > KK_RECOVERY_COMPLETE;
}

static bool meets_goal(const scenario *one) {
    return has_flag(one, KK_REPORT_MEETS_GOAL);
}

static bool is_unsure(const scenario *one) {
    return has_flag(one, KK_REPORT_UNSURE);
}

static bool misses_goal(const scenario *one) {
    return !meets_goal(one) && !is_unsure(one);
}

static void name_those_that(study *running, scenario_test applies, const char *phrase,
                            const goal_settings *goal) {
    report *found = &running->found;
    char *names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < running->count; i++) {
        if (applies(&running->scenarios[i])) {
            append(&names, "%s%s", count++ ? ", or " : "", running->scenarios[i].name);
        }
    }
    if (count) {
        report_say(found, "The %s %s", running->kind->noun, phrase);
    }
    if (count && goal) {
        say_goal(found, goal);
    }
    if (count > MOST_NAMED) {
        report_say(found, " in %zu of the %zu scenarios. ", count, running->count);
    } else if (count) {
        report_say(found, " with %s. ", names);
    }
    free(names);
}

static double p99_if_keeping_up(const scenario *one) {
    return keeps_up(one) ? seconds_in(one, one->whole.latency_p99.mean) : (double)INFINITY;
}

static double goodput_negated(const scenario *one) {
    return -one->whole.goodput.mean * one->chosen.turns_per_second;
}

static double goodput_negated_if_steady(const scenario *one) {
    return is_steady(one) ? goodput_negated(one) : (double)INFINITY;
}

static double recovery_if_complete(const scenario *one) {
    return one->measured.recovery == KK_RECOVERY_COMPLETE
               ? seconds_in(one, one->measured.recovery_turns.mean)
               : (double)INFINITY;
}

static double cost_if_met(const scenario *one) {
    return meets_goal(one) ? figure_of(one, KK_PART_SERVICE, 0, KK_FIGURE_COST_PER_MONTH)
                           : (double)INFINITY;
}

/* The first scenario whose cost is within `slack`, as a share, of the least. */
static const scenario *first_near_best(const study *running, scenario_cost cost, double slack) {
    double least = (double)INFINITY;
    for (size_t i = 0; i < running->count; i++) {
        least = fmin(least, cost(&running->scenarios[i]));
    }
    const scenario *first = running->scenarios;
    while (cost(first) > least + fabs(least) * slack) {
        first++;
    }
    return first;
}

/* Averages over runs of different lengths say less about an outage than this does. */
static void say_quickest_recovery(study *running) {
    const scenario *best = first_near_best(running, recovery_if_complete, 0);
    double least = recovery_if_complete(best);
    for (const scenario *other = running->scenarios; other < running->scenarios + running->count;
         other++) {
        bool is_troubled =
            other->measured.spell_to > 0 || other->measured.recovery > KK_RECOVERY_COMPLETE;
        if (is_troubled && recovery_if_complete(other) > least * (1 + NEAR_ENOUGH)) {
            report_say(&running->found, "The quickest recovery takes %s, with %s. ",
                       show(AS_SECONDS, least).text, best->name);
            return;
        }
    }
}

static void say_which_meet(study *running) {
    const goal_settings *goal = &running->settings->goal;
    name_those_that(running, meets_goal, "meets ", goal);
    name_those_that(running, is_unsure, "is too close to tell for ", goal);
    name_those_that(running, misses_goal, "misses ", goal);
    const scenario *cheapest = first_near_best(running, cost_if_met, 0);
    if (meets_goal(cheapest) && cost_if_met(cheapest) > 0) {
        report_say(&running->found, "The cheapest that meets it is %s, at %s a month",
                   cheapest->name, show(AS_NUMBER, cost_if_met(cheapest)).text);
        say_span_of_cost(&running->found, cheapest);
        report_say(&running->found, ". ");
    }
}

/* Closed clients set their own pace, so their scenarios are ranked by how much they serve. */
static void say_best(study *running) {
    report *found = &running->found;
    bool is_closed = running->scenarios->is_closed;
    scenario_cost cost = p99_if_keeping_up;
    const char *words = "Where it keeps up, the lowest p99 latency";
    if (!is_steady(first_near_best(running, goodput_negated_if_steady, 0))) {
        cost = goodput_negated;
        words = "No scenario keeps up. The highest goodput";
    } else if (is_closed || !keeps_up(first_near_best(running, cost, 0))) {
        cost = goodput_negated_if_steady;
        words =
            is_closed ? "The highest goodput" : "Where the backlog is steady, the highest goodput";
    }
    const scenario *best = first_near_best(running, cost, 0);
    const scenario *first = first_near_best(running, cost, NEAR_ENOUGH);
    report_say(found, "%s is %s", words,
               show(cost == p99_if_keeping_up ? AS_SECONDS : AS_RATE, fabs(cost(best))).text);
    report_say(found,
               first == best ? ", with %s." : "; the first scenario within 5%% of that is %s.",
               first->name);
}

static double p99_of_part(const scenario *one, const part *each) {
    bool is_known = each && each->is_steady && each->figures.goodput.mean > 0;
    return is_known ? seconds_in(one, each->figures.latency_p99.mean) : (double)NAN;
}

static double share_held(const scenario *one, const part *pool) {
    (void)one;
    return pool && pool->pool.workers ? pool->figures.worker_utilization.mean : (double)NAN;
}

static double reads_of(const scenario *one, const part *cache) {
    return figure_of(one, KK_PART_CACHE, cache->id, KK_FIGURE_GET_RATE);
}

static double hits_of(const scenario *one, const part *cache) {
    return cache ? figure_of(one, KK_PART_CACHE, cache->id, KK_FIGURE_HIT_SHARE) : (double)NAN;
}

/* A table of one figure, with a row for each scenario and a column for each leading part. */
typedef struct part_table {
    const char *corner;
    enum kk_part kind;
    part_rank rank, value;
    quantity shown_as;
} part_table;

/* Those of the first scenario, and then any that only a later one has. */
static size_t leading_parts(const study *running, const part_table *wanted, const part **parts) {
    size_t count = 0;
    for (const scenario *one = running->scenarios; one < running->scenarios + running->count;
         one++) {
        const part *own[MOST_COLUMNS];
        size_t own_count = highest_parts(one, wanted->kind, wanted->rank, own, MOST_COLUMNS);
        for (size_t i = 0; i < own_count && count < MOST_COLUMNS; i++) {
            size_t at = 0;
            while (at < count && strcmp(parts[at]->name, own[i]->name) != 0) {
                at++;
            }
            if (at == count) {
                parts[count++] = own[i];
            }
        }
    }
    return count;
}

static void add_part_table(study *running, const part_table *wanted) {
    static const char *const keys[MOST_COLUMNS] = {"0", "1", "2", "3", "4"};
    figure columns[MOST_COLUMNS + 1] = {{0}};
    const part *parts[MOST_COLUMNS];
    size_t count = leading_parts(running, wanted, parts);
    json_t *rows = json_array();
    for (const scenario *one = running->scenarios; one < running->scenarios + running->count;
         one++) {
        json_t *row = json_pack("{ss}", "name", one->name);
        for (size_t at = 0; at < count; at++) {
            columns[at] = (figure){keys[at], parts[at]->name, wanted->shown_as, 0};
            record_set_real(row, keys[at],
                            wanted->value(one, part_named(one, wanted->kind, parts[at]->name)));
        }
        json_array_append_new(rows, row);
    }
    if (count > (wanted->kind == KK_PART_OPERATION)) {
        report_row_each(&running->found, wanted->corner, rows, columns);
    }
    json_decref(rows);
}

/* The p99 of all traffic is that of its slowest endpoint, and hides what happens to a fast one. */
static void say_range_of(study *running, const char *endpoint) {
    const scenario *best = NULL, *worst = NULL;
    double lowest = (double)INFINITY, highest = 0;
    for (const scenario *one = running->scenarios; one < running->scenarios + running->count;
         one++) {
        double p99 = keeps_up(one) ? p99_of_part(one, part_named(one, KK_PART_OPERATION, endpoint))
                                   : (double)NAN;
        best = p99 < lowest ? one : best;
        worst = p99 > highest ? one : worst;
        lowest = fmin(lowest, p99);
        highest = fmax(highest, p99);
    }
    if (best && worst && highest > NOTABLE_RATIO * lowest) {
        report_say(&running->found, " The p99 of %s falls from %s with %s to %s with %s.", endpoint,
                   show(AS_SECONDS, highest).text, worst->name, show(AS_SECONDS, lowest).text,
                   best->name);
    }
}

static void report_scenarios(study *running) {
    static const part_table part_tables[] = {
        {"p99 by endpoint", KK_PART_OPERATION, requests_if_endpoint, p99_of_part, AS_SECONDS},
        {"Workers held", KK_PART_POOL, share_held, share_held, AS_SHARE},
        {"Cache hits", KK_PART_CACHE, reads_of, hits_of, AS_SHARE}};
    const figure figures[] = {{"goodput_per_s", "Goodput", AS_RATE, 0},
                              {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
                              {"latency_ms.p99", "p99", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
                              {"worker_utilization", "Held", AS_SHARE, FIGURE_UNLESS_ZERO},
                              {"recovery_s", "Recovery", AS_SECONDS, FIGURE_UNLESS_ZERO},
                              {"cost_per_month", "Cost", AS_NUMBER, FIGURE_UNLESS_ZERO},
                              {"steady", "Steady", AS_NUMBER, 0},
                              {"bottleneck", "Bottleneck", AS_NUMBER, FIGURE_UNLESS_ZERO},
                              {running->settings->goal.count ? "met" : NULL, "Met", AS_NUMBER, 0},
                              {0}};
    report *found = &running->found;
    for (size_t i = 0; i < running->count; i++) {
        json_array_append(found->rows, running->scenarios[i].record);
    }
    json_object_set(found->document, "scenarios", found->rows);
    report_row_each(found, "", found->rows, figures);
    for (size_t i = 0; i < COUNT_OF(part_tables); i++) {
        add_part_table(running, &part_tables[i]);
    }
}

static void conclude_comparison(study *running) {
    const part *endpoints[MOST_COLUMNS];
    size_t count = highest_parts(running->scenarios, KK_PART_OPERATION, requests_if_endpoint,
                                 endpoints, MOST_COLUMNS);
    report_scenarios(running);
    if (running->settings->goal.count) {
        say_which_meet(running);
    }
    name_those_that(running, deadlocks, "deadlocks", NULL);
    name_those_that(running, is_overloaded, "is overloaded", NULL);
    name_those_that(running, falls_behind, "falls behind for a time", NULL);
    name_those_that(running, fails_requests, "fails over 1% of requests", NULL);
    name_those_that(running, starves_some, "starves some requests", NULL);
    name_those_that(running, stays_down, "has not recovered by the end", NULL);
    say_quickest_recovery(running);
    say_best(running);
    for (size_t i = 0; count > 1 && i < count; i++) {
        say_range_of(running, endpoints[i]->name);
    }
}

const question compare_question = {KK_QUESTION_MEASURE, true, NULL, conclude_comparison};
