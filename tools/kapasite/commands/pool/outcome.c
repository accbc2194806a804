#include "commands/pool/outcome.h"

#include "base/memory.h"
#include "commands/study/figures.h"
#include "commands/study/what_if.h"

#include <kapasite/pool_diagnosis.h>

#include <math.h>

/* A gain under the first is little, and a cut of the p99 latency under the second is not worth a
 * word. */
#define LITTLE_GAIN 0.05
#define NOTABLE_SAVING 0.1

enum {
    ENOUGH_FOR_VERDICT = 10000
};

const figure outcome_figures[] = {
    {"throughput_per_s", "Throughput", AS_RATE, 0},
    {"goodput_per_s", "Goodput (answered in time)", AS_RATE, 0},
    {"failed_share", "Requests that failed", AS_SHARE, 0},
    {"rejected_share", "Attempts rejected", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"timed_out_share", "Attempts timed out", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"dropped_share", "Attempts dropped", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"latency_ms.mean", "Latency, mean", AS_MILLISECONDS, 0},
    {"latency_ms.p50", "Latency, p50", AS_MILLISECONDS, 0},
    {"latency_ms.p99", "Latency, p99", AS_MILLISECONDS, 0},
    {"queue_wait_ms.mean", "Queue wait, mean", AS_MILLISECONDS, 0},
    {"queue_wait_ms.p99", "Queue wait, p99", AS_MILLISECONDS, 0},
    {"backlog.at_end", "Still waiting at the end", AS_NUMBER, 0},
    {"backlog.oldest_ms", "Oldest of them", AS_MILLISECONDS, FIGURE_UNLESS_ZERO},
    {"in_flight.mean", "In flight, mean", AS_NUMBER, 0},
    {"worker_utilization", "Workers held", AS_SHARE, 0},
    {"blocked_share", "Held time spent blocked", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"core_utilization", "Cores used", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"dependency_utilization", "Dependency's rate used", AS_SHARE, FIGURE_UNLESS_ZERO},
    {"slot_utilization", "Dependency's slots used", AS_SHARE, FIGURE_UNLESS_ZERO},
    {0},
};

static void record_verdict(const study *running, const scenario *one) {
    static const struct {
        const char *path;
        enum kk_service_fix fix;
        uint32_t id;
    } what_ifs[] = {{"what_if.as_is", KK_FIX_NONE, 0},
                    {"what_if.fewer_retries", KK_FIX_NO_RETRIES, 0},
                    {"what_if.nonblocking", KK_FIX_NONBLOCKING, CALLER},
                    {"what_if.no_caller_limits", KK_FIX_NO_LIMITS, CALLER},
                    {"what_if.no_dependency_limits", KK_FIX_NO_LIMITS, DEPENDENCY},
                    {"what_if.no_limits", KK_FIX_NO_LIMITS, 0}};
    record_set(one->record, "verdict", json_string(kk_verdict_name(one->findings.verdict)));
    for (size_t i = 0; i < COUNT_OF(what_ifs); i++) {
        kk_service_what_if tried = what_if_for(one, what_ifs[i].fix, what_ifs[i].id);
        record_set(one->record, what_ifs[i].path, what_if_record(running, &tried));
    }
}

static json_t *count_unless_zero(double count) {
    return count > 0 ? json_integer((json_int_t)fmin(count, KK_MAX_COUNT)) : json_null();
}

/* A search's what-if is what came just short of its answer. */
static void record_search_of_pool(const study *running, const scenario *one) {
    json_t *record = one->record;
    const kk_service_pool_findings *pool = &one->parts[KK_PART_POOL][CALLER].pool;
    bool is_met = has_flag(one, KK_REPORT_MEETS_GOAL);
    kk_service_target_findings fared;
    kk_service_what_if next;
    target_at(one, 0, &fared);
    bool has_time =
        what_if_at(one, 0, &next) && !(next.misses & (KK_MISS_OVERLOADED | KK_MISS_NO_REQUESTS));
    record_set(record, "target", safe_string(running->settings->goal.targets->text));
    record_time(record, "achieved_ms", is_met ? &fared.achieved : NULL, &one->chosen);
    record_time(record, "without_limits_ms", &fared.without_limits, &one->chosen);
    if (running->posed->asked == KK_QUESTION_CAPACITY) {
        uint32_t limit = is_met ? one->findings.obstacle : KK_OBSTACLE_NONE;
        record_set(record, "clients", count_unless_zero((double)running->clients));
        record_set(record, "bottleneck",
                   limit ? json_string(kk_obstacle_name(limit)) : json_null());
        record_time(record, "beyond_ms", has_time ? &next.achieved : NULL, &one->chosen);
        return;
    }
    record_set(record, "workers", count_unless_zero(pool->size));
    record_set(record, "leanest_possible", count_unless_zero(pool->leanest_possible));
    record_time(record, "with_one_fewer_ms", has_time ? &next.achieved : NULL, &one->chosen);
    record_set_real(record, "with_one_fewer_failed_share",
                    has_time ? next.failed_share : (double)NAN);
    record_set_real(record, "overdue", fared.overdue);
    record_set_real(record, "offered_load", pool->offered_load);
    record_set_count(record, "searched_from", pool->searched_from);
    record_set_count(record, "searched_to", pool->searched_to);
}

void record_pool_answer(const study *running, const scenario *one) {
    if (running->posed->asked == KK_QUESTION_DIAGNOSE) {
        record_verdict(running, one);
    } else if (running->posed->asked != KK_QUESTION_MEASURE) {
        record_search_of_pool(running, one);
    }
}

void say_use_of_pool(report *found, const scenario *one) {
    if (is_steady(one) && one->whole.goodput.mean > 0) {
        report_say(found, " Its workers are held %s of the time.",
                   show(AS_SHARE, one->whole.worker_utilization.mean).text);
    }
}

/* Names the one kind of limit that causes nearly all of the waiting, if there is one. */
static void say_waiting(report *found, const scenario *one) {
    static const char *const remedies[] = {"lifting every limit", "enough workers and cores",
                                           "an unlimited dependency"};
    double as_is = one->whole.latency_p99.mean;
    double saving = as_is - what_if_for(one, KK_FIX_NO_LIMITS, 0).latency_p99;
    uint32_t lifted = 0;
    for (uint32_t id = DEPENDENCY; id >= CALLER; id--) {
        lifted = what_if_for(one, KK_FIX_NO_LIMITS, id).latency_p99 <=
                         as_is - saving * (1 - NOTABLE_SAVING)
                     ? id
                     : lifted;
    }
    if (saving >= as_is * NOTABLE_SAVING) {
        report_say(found, " But requests wait: %s would cut the p99 latency to %s.",
                   remedies[lifted],
                   show_turns(one, what_if_for(one, KK_FIX_NO_LIMITS, lifted).latency_p99).text);
    }
}

static void say_saturation(report *found, const scenario *one) {
    double gain = what_if_for(one, KK_FIX_NO_LIMITS, CALLER).gain;
    report_say(found, " The dependency is saturated");
    if (gain < LITTLE_GAIN) {
        report_say(found, ", and more workers would gain little");
    } else if (one->whole.goodput.mean > 0) {
        report_say(found, ", and more workers would gain only %s", show(AS_SHARE, gain).text);
    }
    report_say(found, ".");
}

void say_verdict(report *found, const scenario *one) {
    const kk_pool_estimates *whole = &one->whole;
    double even_so = what_if_for(one, KK_FIX_NO_LIMITS, 0).failed_share;
    switch (one->findings.verdict) {
    case KK_VERDICT_HEALTHY:
        report_say(found, " It is healthy.");
        say_waiting(found, one);
        break;
    case KK_VERDICT_TIMEOUT_TOO_SHORT:
        report_say(found, " The timeout is too short%s.",
                   even_so >= whole->failed_share.mean * (1 - LITTLE_GAIN)
                       ? ": more capacity would not save them"
                       : "");
        break;
    case KK_VERDICT_RETRY_STORM:
        report_say(found, " It is a retry storm: attempts arrive at %s.",
                   show_rate(one, whole->attempt_rate.mean).text);
        break;
    case KK_VERDICT_DEPENDENCY_SATURATED:
        say_saturation(found, one);
        break;
    case KK_VERDICT_WORKERS_BLOCKED:
        report_say(found, " The workers are blocked: they spend %s of their held time waiting.",
                   show(AS_SHARE, whole->wait_share.mean).text);
        break;
    case KK_VERDICT_WORKERS_BUSY:
        report_say(found, " The workers are busy: local work holds them.");
        break;
    case KK_VERDICT_SEVERAL_LIMITS:
        report_say(found, " Several limits hold it back, and no one fix stands out.");
        break;
    default:
        report_say(found, " There is no verdict, since no request ended; %s.",
                   has_flag(one, KK_REPORT_CUT_SHORT) ? "shorten --warmup" : "lengthen --duration");
    }
    if (one->findings.verdict != KK_VERDICT_INCONCLUSIVE && whole->requests < ENOUGH_FOR_VERDICT) {
        report_warn(found, "a verdict needs about 10,000 requests, and this one had %s",
                    show(AS_COUNT, (double)whole->requests).text);
    }
}

char *pool_limit_in_words(const scenario *one) {
    static const char *const words[] = {
        [KK_OBSTACLE_CORES] = "the cores (--cores)",
        [KK_OBSTACLE_DEPENDENCY_SLOTS] = "the dependency's slots (--slots)",
        [KK_OBSTACLE_DEPENDENCY_RATE] = "the dependency's rate (--dependency-rate)",
        [KK_OBSTACLE_WORKERS] = "the workers (--workers)"};
    uint32_t obstacle = one->findings.obstacle;
    return formatted("%s", obstacle < COUNT_OF(words) && words[obstacle]
                               ? words[obstacle]
                               : "several limits at once");
}
