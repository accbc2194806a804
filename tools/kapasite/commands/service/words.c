#include "commands/service/words.h"

#include "commands/service/outcome.h"
#include "commands/study/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LISTED = 6
};

char *list_in_words(const json_t *texts) {
    size_t count = json_array_size(texts);
    size_t listed = count > MOST_LISTED ? MOST_LISTED - 1 : count;
    char *words = formatted("%s", "");
    for (size_t i = 0; i < listed; i++) {
        append(&words, "%s%s",
               i == 0           ? ""
               : i + 1 == count ? " and "
                                : ", ",
               json_string_value(json_array_get(texts, i)));
    }
    if (listed < count) {
        append(&words, " and %zu more", count - listed);
    }
    return words;
}

static void say_deadlock(report *found, const json_t *record) {
    const json_t *pools = json_object_get(record, "deadlock");
    char *names = list_in_words(pools);
    report_say(
        found,
        "The service deadlocks: the workers of %s all wait for calls that are queued %s. That "
        "ended %s of %s, after %s on average.",
        names, json_array_size(pools) > 1 ? "among them" : "behind them",
        record_show(record, "deadlocked_runs", AS_COUNT).text,
        show_counted(record_number(record, "runs"), "run").text,
        record_show(record, "deadlock_after_s", AS_SECONDS).text);
    free(names);
}

static void say_overload(report *found, const json_t *record) {
    if (isnan(record_number(record, "goodput_per_s"))) {
        report_say(found, "The service is overloaded: it outgrew the simulator's limits before the "
                          "warm-up ended.");
        return;
    }
    report_say(found,
               "The service is overloaded: its backlog never settles, so it has no steady latency. "
               "In these runs it served %s, and ended with %s waiting.",
               record_show(record, "goodput_per_s", AS_RATE).text,
               record_show(record, "backlog.at_end", AS_COUNT).text);
}

static double failures_if_endpoint(const json_t *operation) {
    return is_endpoint(operation) ? record_number(operation, "failed_share") : (double)NAN;
}

/* The whole can hide a rare endpoint that fails. */
static void say_failing_endpoint(report *found, const json_t *record) {
    json_t *worst = highest_records(record, KK_PART_OPERATION, failures_if_endpoint, 1);
    const json_t *endpoint = json_array_get(worst, 0);
    if (fails_too_many(endpoint)) {
        report_say(found, " But %s of the calls to %s fail.",
                   record_show(endpoint, "failed_share", AS_SHARE).text, record_name(endpoint));
    }
    json_decref(worst);
}

static void say_steady(report *found, const json_t *record) {
    double failed = record_number(record, "failed_share");
    if (record_number(record, "goodput_per_s") == 0) {
        report_say(found, failed > 0
                              ? "Every request fails."
                              : "No request finished after the warm-up; lengthen --duration.");
        return;
    }
    if (keeps_up(record)) {
        report_say(found, "The service keeps up: it");
    } else if (fails_too_many(record)) {
        report_say(found, "The backlog is steady, but %s of requests fail. The service",
                   show(AS_SHARE, failed).text);
    } else {
        report_say(found, "The backlog is steady. The service");
    }
    report_say(found, " serves %s with a p99 latency of %s%s.",
               record_show(record, "goodput_per_s", AS_RATE).text,
               record_show(record, "latency_ms.p99", AS_MILLISECONDS).text,
               has_schedule(record) ? ", over whole runs with their changes" : "");
    if (keeps_up(record)) {
        say_failing_endpoint(found, record);
    }
}

void say_how_it_fares(report *found, const json_t *record) {
    if (is_deadlocked(record)) {
        say_deadlock(found, record);
        return;
    }
    if (is_steady(record)) {
        say_steady(found, record);
    } else {
        say_overload(found, record);
    }
    if (!is_steady(record) || record_number(record, "goodput_per_s") > 0) {
        say_findings(found, record);
    }
}

static const char *limit_noun(const char *cause) {
    return cause && span_is_any(span_of(cause), "workers cores rate slowdown") ? cause : NULL;
}

char *limit_in_words(const json_t *record) {
    const char *noun = limit_noun(record_text(record, "cause"));
    const char *pool = record_text(record, "bottleneck");
    return noun ? formatted("the %s of %s", noun, pool) : formatted("%s", pool);
}

void say_bottleneck_load(report *found, const json_t *record) {
    const json_t *pool = bottleneck_record(record);
    const char *limit = limit_noun(record_text(pool, "limit"));
    double load = record_number(pool, "load");
    const char *asker = load >= 1 && is_steady(record) && !fails_too_many(record)
                            ? "If nothing held it back, the traffic would ask for"
                        : record_number(record, "retries_per_s") > 0
                            ? "Before any retry, the traffic asks for"
                            : "The traffic asks for";
    if (limit) {
        report_say(found, " %s %s of %s%s%s.", asker, show_load(load).text,
                   strcmp(limit, "slowdown") == 0 ? "what that pool can do, given its "
                                                  : "that pool's ",
                   limit, has_schedule(record) ? " after the last change" : "");
    }
}

static bool leads_to(const json_t *record, const json_t *pool, const json_t *bottleneck) {
    for (size_t hops = 0; hops < KK_MAX_CALL_DEPTH && is_blocked(pool); hops++) {
        pool = part_record(record, KK_PART_POOL, record_text(pool, "blocked_on"));
        if (pool == bottleneck) {
            return true;
        }
    }
    return false;
}

json_t *pools_blocked_by_bottleneck(const json_t *record) {
    const json_t *bottleneck = bottleneck_record(record);
    json_t *pools = part_records(record, KK_PART_POOL);
    json_t *names = json_array();
    for (size_t i = 0; bottleneck && i < json_array_size(pools); i++) {
        const json_t *pool = json_array_get(pools, i);
        if (pool != bottleneck && leads_to(record, pool, bottleneck)) {
            json_array_append(names, json_object_get(pool, "name"));
        }
    }
    json_decref(pools);
    return names;
}

void say_who_is_blocked(report *found, const json_t *record) {
    json_t *blocked = pools_blocked_by_bottleneck(record);
    char *names = list_in_words(blocked);
    if (json_array_size(blocked) == 1) {
        const json_t *pool = part_record(record, KK_PART_POOL, names);
        report_say(found,
                   " The workers of %s are blocked on it: they spend %s of their held time in "
                   "queues further down.",
                   names, record_show(pool, "blocked_on_queues_share", AS_SHARE).text);
    } else if (json_array_size(blocked)) {
        report_say(found, " The workers of %s are blocked on it.", names);
    }
    free(names);
    json_decref(blocked);
}
