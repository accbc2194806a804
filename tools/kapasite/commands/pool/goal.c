#include "commands/pool/goal.h"

#include "base/memory.h"
#include "commands/study/findings.h"

const option_spec pool_goal_options[] = {
    {"target", "TARGET", read_target, offsetof(pool_goal, wanted),
     "any percentile or the mean of the latency, as in 'p99<250ms', or of the queue wait, as in "
     "'wait-p99<=10ms'; required"},
    {"max-failed", "SHARE", read_max_failed, offsetof(pool_goal, max_failed),
     "the requests that may fail (default: 1%)"},
    {0},
};

bool require_target(const pool_goal *goal, problem *why) {
    if (goal->wanted.text.size == 0) {
        return MISUSE(why, "say what the pool must achieve, as in --target 'p99<250ms'");
    }
    return goal->wanted.subject.size == 0 ||
           MISUSE(why, "--target: a pool has no part named '%.*s'; write it as in 'p99<250ms'",
                  EXCERPT(goal->wanted.subject));
}

const char *obstacle_in_words(uint32_t obstacle) {
    static const char *const words[] = {
        [KK_OBSTACLE_NONE] = "nothing is in the way",
        [KK_OBSTACLE_SERVICE_TIME] = "the work and the call alone take too long",
        [KK_OBSTACLE_TIMEOUT] = "too many requests time out, even with no waiting",
        [KK_OBSTACLE_CORES] = "the cores are the limit, so raise --cores",
        [KK_OBSTACLE_DEPENDENCY_SLOTS] = "the dependency's slots are the limit, so raise --slots",
        [KK_OBSTACLE_DEPENDENCY_RATE] =
            "the dependency's rate is the limit, so raise --dependency-rate",
        [KK_OBSTACLE_OUTAGE] = "the outage alone breaks it",
        [KK_OBSTACLE_SEVERAL_LIMITS] =
            "several limits are in the way, and lifting one is not enough",
        [KK_OBSTACLE_MAX_WORKERS] = "it takes more than --max-workers",
        [KK_OBSTACLE_BACKLOG_CAP] = "even with no waiting, a run outgrows the simulator's memory",
        [KK_OBSTACLE_NO_REQUESTS] = "no request ended after the warm-up, so lengthen --duration",
        [KK_OBSTACLE_WORKERS] = "the workers are the limit, so raise --workers",
    };
    return obstacle < COUNT_OF(words) ? words[obstacle] : kk_obstacle_name(obstacle);
}

void say_time_without_limits(report *found, uint32_t obstacle, const target *wanted) {
    if (obstacle == KK_OBSTACLE_SERVICE_TIME) {
        report_say(found, " With no waiting at all, the %s is %s.", show_measure(wanted).text,
                   record_show(found->document, "without_limits_ms", AS_MILLISECONDS).text);
    }
}

void say_if_unsettled(report *found, uint32_t doubts, const char *answer,
                      const timing_settings *length) {
    bool is_settled = !(doubts & KK_DOUBT_CLOSE_CALL);
    const char *remedy = length->duration.given ? "a longer --duration" : "a higher --effort";
    record_doubts(found->document, doubts);
    record_set(found->document, "settled", json_boolean(is_settled));
    if (!is_settled) {
        report_warn(found, "the runs were too short to settle %s; it takes %s", answer, remedy);
    }
    if (doubts & KK_DOUBT_APPROXIMATE) {
        report_say(found,
                   " No run within the budget is long enough for such a load, so that is %s from "
                   "queueing theory.",
                   is_settled ? "an estimate" : "only a rough estimate");
    } else if (!is_settled && doubts & (KK_DOUBT_SHORT_RUN | KK_DOUBT_SHORT_WARMUP)) {
        report_say(found, " That is not settled: runs this short flatter a pool, so try %s.",
                   remedy);
    } else if (!is_settled) {
        report_say(found, " That is a close call, which more --runs or %s would settle.", remedy);
    }
}
