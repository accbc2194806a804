#include "commands/study/ranking.h"

#include "commands/study/findings.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_NAMED = 3
};

#define NEAR_ENOUGH 0.05

static bool is_overloaded(const json_t *record) {
    return !is_steady(record) && !is_deadlocked(record);
}

static bool fails_requests(const json_t *record) {
    return is_steady(record) && fails_too_many(record);
}

static bool starves_some(const json_t *record) {
    return is_steady(record) && record_number(record, "starved") > 0;
}

static bool stays_down(const json_t *record) {
    return is_steady(record) && record_number(record, "recovered_share") < 1;
}

static void name_those_that(report *found, const json_t *scenarios, bool (*applies)(const json_t *),
                            const char *noun, const char *phrase) {
    char *names = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        if (applies(json_array_get(scenarios, i))) {
            append(&names, "%s%s", count++ ? ", or " : "",
                   record_name(json_array_get(scenarios, i)));
        }
    }
    if (count > MOST_NAMED) {
        report_say(found, "The %s %s in %zu of the %zu scenarios. ", noun, phrase, count,
                   json_array_size(scenarios));
    } else if (count) {
        report_say(found, "The %s %s with %s. ", noun, phrase, names);
    }
    free(names);
}

static double p99_if_keeping_up(const json_t *record) {
    return keeps_up(record) ? record_number(record, "latency_ms.p99") : (double)INFINITY;
}

static double goodput_negated(const json_t *record) {
    return -fmax(record_number(record, "goodput_per_s"), 0);
}

static double goodput_negated_if_steady(const json_t *record) {
    return is_steady(record) ? goodput_negated(record) : (double)INFINITY;
}

/* The first scenario whose cost is within `slack`, as a share, of the least. */
static const json_t *first_near_best(const json_t *scenarios, double (*cost)(const json_t *),
                                     double slack) {
    double least = (double)INFINITY;
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        least = fmin(least, cost(json_array_get(scenarios, i)));
    }
    size_t first = 0;
    while (cost(json_array_get(scenarios, first)) > least + fabs(least) * slack) {
        first++;
    }
    return json_array_get(scenarios, first);
}

static double recovery_if_complete(const json_t *record) {
    double seconds = record_number(record, "recovery_s");
    return seconds >= 0 ? seconds : (double)INFINITY;
}

/* Averages over runs of different lengths say less about an outage than this does. */
static void say_quickest_recovery(report *found, const json_t *scenarios) {
    const json_t *best = first_near_best(scenarios, recovery_if_complete, 0);
    double least = recovery_if_complete(best);
    for (size_t i = 0; i < json_array_size(scenarios); i++) {
        const json_t *other = json_array_get(scenarios, i);
        if (has_schedule(other) && recovery_if_complete(other) > least * (1 + NEAR_ENOUGH)) {
            report_say(found, "The quickest recovery takes %s, with %s. ",
                       show(AS_SECONDS, least).text, record_name(best));
            return;
        }
    }
}

void conclude_on_scenarios(report *found, const json_t *scenarios, const char *noun,
                           bool is_closed) {
    name_those_that(found, scenarios, is_deadlocked, noun, "deadlocks");
    name_those_that(found, scenarios, is_overloaded, noun, "is overloaded");
    name_those_that(found, scenarios, fails_requests, noun, "fails over 1% of requests");
    name_those_that(found, scenarios, starves_some, noun, "starves some requests");
    name_those_that(found, scenarios, stays_down, noun, "has not recovered by the end");
    say_quickest_recovery(found, scenarios);
    bool by_latency = !is_closed && keeps_up(first_near_best(scenarios, p99_if_keeping_up, 0));
    bool any_is_steady = is_steady(first_near_best(scenarios, goodput_negated_if_steady, 0));
    double (*cost)(const json_t *) = by_latency      ? p99_if_keeping_up
                                     : any_is_steady ? goodput_negated_if_steady
                                                     : goodput_negated;
    const json_t *best = first_near_best(scenarios, cost, 0);
    const json_t *first = first_near_best(scenarios, cost, NEAR_ENOUGH);
    if (by_latency) {
        report_say(found, "Where it keeps up, the lowest p99 latency is %s",
                   record_show(best, "latency_ms.p99", AS_MILLISECONDS).text);
    } else {
        report_say(found, "%s highest goodput is %s",
                   !any_is_steady ? "No scenario keeps up. The"
                   : is_closed    ? "The"
                                  : "Where the backlog is steady, the",
                   record_show(best, "goodput_per_s", AS_RATE).text);
    }
    report_say(found,
               first == best ? ", with %s." : "; the first scenario within 5%% of that is %s.",
               record_name(first));
}
