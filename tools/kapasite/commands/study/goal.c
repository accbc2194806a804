#include "commands/study/goal.h"

#include "base/memory.h"
#include "commands/study/figures.h"

#include <math.h>
#include <stdlib.h>

static json_t *target_record(const target *typed, const scenario *one,
                             const kk_service_target_findings *fared) {
    json_t *record = json_pack("{so}", "name", safe_string(typed->text));
    record_set(record, "met", json_boolean(fared->flags & KK_REPORT_MEETS_GOAL));
    record_set(record, "too_close_to_tell", json_boolean(fared->flags & KK_REPORT_UNSURE));
    record_set_real(record, "limit_ms", typed->seconds * 1000);
    record_time(record, "achieved_ms", is_steady(one) ? &fared->achieved : NULL, &one->chosen);
    record_time(record, "without_limits_ms", &fared->without_limits, &one->chosen);
    record_set_real(record, "failed_share", fared->failed_share);
    record_set(record, "by_formula", json_boolean(fared->flags & KK_REPORT_BY_FORMULA));
    record_set(record, "worst_window",
               fared->window_to > 0
                   ? json_pack("{sfsf}", "from_s", seconds_in(one, fared->window_from), "to_s",
                               seconds_in(one, fared->window_to))
                   : json_null());
    put_intervals_last(record);
    return record;
}

static json_t *target_records(const goal_settings *goal, const scenario *one) {
    json_t *records = json_array();
    kk_service_target_findings fared;
    for (size_t i = 0; target_at(one, i, &fared); i++) {
        json_array_append_new(records, target_record(&goal->targets[i], one, &fared));
    }
    return records;
}

void record_targets(const goal_settings *goal, const scenario *one) {
    if (goal->count) {
        record_set(one->record, "met", json_boolean(has_flag(one, KK_REPORT_MEETS_GOAL)));
        record_set(one->record, "targets", target_records(goal, one));
    }
}

void report_targets(report *found, const goal_settings *goal, const scenario *one) {
    static const figure figures[] = {
        {"achieved_ms", "Achieved", AS_MILLISECONDS, FIGURE_WITH_MARGIN},
        {"without_limits_ms", "With no waiting", AS_MILLISECONDS, 0},
        {"failed_share", "Failed", AS_SHARE, FIGURE_UNLESS_ZERO},
        {"met", "Met", AS_NUMBER, 0},
        {0}};
    json_t *records = target_records(goal, one);
    kk_service_target_findings fared;
    for (size_t i = 0; target_at(one, i, &fared); i++) {
        if (fared.flags & KK_REPORT_UNSURE) {
            record_set(json_array_get(records, i), "met", json_string("unsure"));
        }
    }
    if (goal->count) {
        report_row_each(found, "Target", records, figures);
    }
    json_decref(records);
}

void record_search(const scenario *one) {
    const kk_service_findings *found = &one->findings;
    const char *obstacle =
        found->obstacle ? kk_obstacle_name(found->obstacle) : kk_service_cause_name(found->cause);
    record_set(one->record, "obstacle",
               has_flag(one, KK_REPORT_MEETS_GOAL) ? json_null() : json_string(obstacle));
    record_set(one->record, "settled", json_boolean(!(found->doubts & KK_DOUBT_CLOSE_CALL)));
}

void say_goal(report *found, const goal_settings *goal) {
    slice words = goal->count == 1 ? goal->targets->text : slice_of("the targets");
    report_say(found, "%.*s", (int)words.size, words.data);
}

static void say_window(report *found, const scenario *one,
                       const kk_service_target_findings *fared) {
    if (fared->window_to > 0) {
        report_say(found, " in its worst %s, from %s",
                   show_turns(one, fared->window_to - fared->window_from).text,
                   show_turns(one, fared->window_from).text);
    }
}

void say_achieved(report *found, const goal_settings *goal, const scenario *one) {
    kk_service_target_findings fared;
    if (goal->count == 1 && target_at(one, 0, &fared)) {
        report_say(found, "; %.*s is then %s", EXCERPT(goal->targets->measured),
                   show_turns(one, fared.achieved.mean).text);
        say_window(found, one, &fared);
    }
}

/* A quantile may be past its limit only because failed requests count as slow. */
char *miss_in_words(const goal_settings *goal, const scenario *one,
                    const kk_service_what_if *tried) {
    const char *doubt = tried->flags & KK_REPORT_UNSURE ? ", too close to tell" : "";
    if (tried->flags & KK_REPORT_DEADLOCK) {
        return formatted("it deadlocks");
    }
    if (tried->misses & KK_MISS_OVERLOADED) {
        return formatted("it %s keep up", *doubt ? "may not" : "cannot");
    }
    if (tried->misses & KK_MISS_NO_REQUESTS) {
        return formatted("it finishes no request");
    }
    if (tried->misses & KK_MISS_FAILURES ||
        (isinf(tried->achieved.mean) && tried->failed_share > 0)) {
        return formatted("it fails %s of requests%s", show(AS_SHARE, tried->failed_share).text,
                         doubt);
    }
    if (isinf(tried->achieved.mean)) {
        return formatted("it falls far behind");
    }
    return formatted("%.*s is %s%s", EXCERPT(goal->targets[tried->target].measured),
                     show_turns(one, tried->achieved.mean).text, doubt);
}

/* The first of those that do worst: one that misses, or else one that is too close to tell. */
static size_t worst_target(const scenario *one, kk_service_target_findings *worst) {
    size_t found = 0;
    kk_service_target_findings fared;
    target_at(one, 0, worst);
    for (size_t i = 1; target_at(one, i, &fared); i++) {
        bool is_worse = worst->flags & KK_REPORT_MEETS_GOAL
                            ? !(fared.flags & KK_REPORT_MEETS_GOAL)
                            : worst->flags & KK_REPORT_UNSURE &&
                                  !(fared.flags & (KK_REPORT_MEETS_GOAL | KK_REPORT_UNSURE));
        if (is_worse) {
            *worst = fared;
            found = i;
        }
    }
    return found;
}

void say_if_met(report *found, const goal_settings *goal, const scenario *one) {
    kk_service_target_findings fared;
    if (goal->count == 0) {
        return;
    }
    if (has_flag(one, KK_REPORT_MEETS_GOAL)) {
        report_say(found, " It meets ");
        say_goal(found, goal);
        say_achieved(found, goal, one);
        report_say(found, ".");
        return;
    }
    uint32_t index = (uint32_t)worst_target(one, &fared);
    kk_service_what_if as_it_is = {.flags = one->findings.flags,
                                   .misses = one->findings.misses,
                                   .target = index,
                                   .achieved = fared.achieved,
                                   .failed_share =
                                       fmax(fared.failed_share, one->findings.failing_share)};
    char *miss = miss_in_words(goal, one, &as_it_is);
    report_say(found, " It %s %.*s: %s", has_flag(one, KK_REPORT_UNSURE) ? "may miss" : "misses",
               EXCERPT(goal->targets[index].text), miss);
    if (as_it_is.misses == KK_MISS_TIME) {
        say_window(found, one, &fared);
    }
    report_say(found, ".");
    free(miss);
}

static void say_out_of_reach(report *found, const goal_settings *goal, const scenario *one) {
    kk_service_target_findings fared;
    for (size_t i = 0; target_at(one, i, &fared); i++) {
        const target *typed = &goal->targets[i];
        if (isinf(fared.without_limits.mean)) {
            report_say(found,
                       " Even with no waiting, more requests fail than %.*s allows, and a failed "
                       "request counts as a slow one.",
                       EXCERPT(typed->text));
            return;
        }
        if (seconds_in(one, fared.without_limits.mean) >= typed->seconds) {
            report_say(found, " With no waiting at all, %.*s is %s.", EXCERPT(typed->measured),
                       show_turns(one, fared.without_limits.mean).text);
            return;
        }
    }
}

static void say_failing_part(report *found, const scenario *one) {
    const kk_service_findings *findings = &one->findings;
    if (findings->failing_id) {
        report_say(found,
                   " %s of the requests %s %s fail. The limit on failures holds for each traffic "
                   "and each endpoint; raise it with --max-failed.",
                   show(AS_SHARE, findings->failing_share).text,
                   findings->failing_part == KK_PART_TRAFFIC ? "from" : "to",
                   one->parts[findings->failing_part][findings->failing_id].name);
    }
}

static const char *limit_of_search(const study *running) {
    static const char *const limits[] = {[KK_SIZE_WORKERS] = "it takes more than --max-workers",
                                         [KK_SIZE_REPLICAS] =
                                             "more replicas do not shorten the time in each"};
    for (size_t i = 0; i < running->sized_count; i++) {
        if (running->sized_pools[i] == running->scenarios->findings.bottleneck &&
            running->sized_settings[i] == KK_SIZE_REPLICAS) {
            return limits[KK_SIZE_REPLICAS];
        }
    }
    return limits[KK_SIZE_WORKERS];
}

void say_obstacle(study *running) {
    const scenario *one = running->scenarios;
    report *found = &running->found;
    const char *const obstacles[] = {
        [KK_CAUSE_OUTAGE] = running->kind->names_its_parts ? "the model's incidents alone break it"
                                                           : "the outage alone breaks it",
        [KK_CAUSE_SEVERAL_LIMITS] = "several limits are in the way, and lifting one is not enough",
        [KK_CAUSE_SERVICE_TIME] = "the steps alone take too long",
        [KK_CAUSE_TIMEOUT] = "too many requests fail, even with no waiting",
        [KK_CAUSE_RETRIES] = "retries add a load that it cannot carry",
        [KK_CAUSE_DEADLOCK] = "the service deadlocks",
        [KK_CAUSE_MAX_WORKERS] = limit_of_search(running),
        [KK_CAUSE_BUDGET] = "the runs hit the simulator's limits",
        [KK_CAUSE_NO_REQUESTS] = "no request ended after the warm-up, so lengthen --duration"};
    uint32_t cause = one->findings.cause;
    if (has_flag(one, KK_REPORT_UNSURE) && running->sized_count) {
        report_say(found, " for sure: even with the most, it is too close to tell.");
    } else if (cause < COUNT_OF(obstacles) && obstacles[cause]) {
        report_say(found, ": %s.", obstacles[cause]);
    } else {
        char *limit = running->kind->limit_in_words(one);
        report_say(found, ": the limit is %s.", limit);
        free(limit);
    }
    if (cause == KK_CAUSE_TIMEOUT) {
        say_failing_part(found, one);
    }
    say_out_of_reach(found, &running->settings->goal, one);
}

void say_doubts_of_search(study *running, const char *answer) {
    const scenario *one = running->scenarios;
    report *found = &running->found;
    uint32_t doubts = one->findings.doubts;
    bool is_settled = !(doubts & KK_DOUBT_CLOSE_CALL);
    const char *remedy = running->settings->length.duration.given
                             ? "a longer --duration or more --runs"
                             : "a higher --effort";
    if (has_flag(one, KK_REPORT_CIRCULAR_WAIT) && has_flag(one, KK_REPORT_MEETS_GOAL)) {
        report_say(found, " Its pools can wait for themselves, so a rarer deadlock may remain.");
    }
    if (doubts & KK_DOUBT_APPROXIMATE) {
        report_say(found,
                   " No run within the budget is long enough for such a load, so that is %s from "
                   "queueing theory.",
                   is_settled ? "an estimate" : "only a rough estimate");
    } else if (!is_settled) {
        report_say(found, " That is a close call, which %s would settle.", remedy);
    }
    if (!is_settled) {
        report_warn(
            found, "the runs were too short to settle %s, so it errs on the safe side; it takes %s",
            answer, remedy);
    }
}
