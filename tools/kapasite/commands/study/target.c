#include "commands/study/target.h"

#include "read/requests/distribution.h"

#include <stdio.h>
#include <string.h>

static bool read_statistic(span name, target *goal) {
    goal->measure = span_skip(&name, "wait-") ? KK_MEASURE_WAIT : KK_MEASURE_LATENCY;
    span_skip(&name, "latency-");
    goal->statistic = name;
    goal->quantile = 0;
    return span_is(name, "mean") || read_quantile_name(name, &goal->quantile);
}

/* Both a subject and a percentile may have points in them, as in "api.v2.p99.9". */
static bool read_measured(span text, target *goal) {
    span rest = text;
    span part;
    while (!read_statistic(rest, goal)) {
        if (!span_split(rest, ".", &part, &rest)) {
            return false;
        }
        goal->subject = (span){text.data, text.size - rest.size - 1};
    }
    return true;
}

bool read_target(span value, void *field, problem *why) {
    target *goal = field;
    const char *sign = memrchr(value.data, '<', value.size); /* a subject's name may have one too */
    span measured = {value.data, sign ? (size_t)(sign - value.data) : 0};
    *goal = (target){.text = value};
    if (!sign || !read_measured(span_trimmed(measured), goal)) {
        return MISUSE(
            why,
            "'%.*s' is not a target such as 'p99<250ms', 'mean<50ms' or 'wait-p99<10ms', in quotes",
            EXCERPT(value));
    }
    span limit = span_after(value, measured.size + 1);
    goal->is_inclusive = span_skip(&limit, "=");
    return parse_seconds(limit, &goal->seconds, why) &&
           (goal->seconds > 0 || goal->is_inclusive || MISUSE(why, "the time must be above 0"));
}

bool read_max_failed(span value, void *field, problem *why) {
    return read_share(value, field, why) &&
           (((optional_real *)field)->value < 1 || MISUSE(why, "must be below 100%%"));
}

bool read_max_workers(span value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_COUNT, field, why);
}

kk_pool_target target_in_turns(const target *goal, optional_real max_failed,
                               optional_count max_workers, const timing *chosen) {
    return (kk_pool_target){
        .struct_size = sizeof(kk_pool_target),
        .flags = (uint32_t)((goal->quantile == 0 ? KK_TARGET_MEAN : 0) |
                            (goal->is_inclusive ? KK_TARGET_INCLUSIVE : 0) |
                            (max_failed.given ? KK_TARGET_FAILED_SHARE : 0)),
        .measure = goal->measure,
        .quantile = goal->quantile,
        .limit = turns_in(chosen, goal->seconds),
        .max_failed_share = max_failed.value,
        .max_workers = max_workers.value,
    };
}

shown show_measure(const target *goal) {
    shown words;
    snprintf(words.text, sizeof words.text, "%.*s %s", EXCERPT(goal->statistic),
             goal->measure == KK_MEASURE_WAIT ? "wait" : "latency");
    return words;
}

shown show_miss(uint32_t misses, double milliseconds, double failed_share) {
    shown words = {"finishes no request"};
    if (misses & KK_MISS_OVERLOADED) {
        return (shown){"cannot keep up"};
    }
    if (misses & KK_MISS_FAILURES) {
        snprintf(words.text, sizeof words.text, "fails %.30s of requests",
                 show(AS_SHARE, failed_share).text);
    } else if (misses & KK_MISS_TIME) {
        snprintf(words.text, sizeof words.text, "gives %.30s",
                 show(AS_MILLISECONDS, milliseconds).text);
    }
    return words;
}
