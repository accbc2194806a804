#include "commands/study/target.h"

#include "read/requests/distribution.h"

static bool read_statistic(slice name, target *goal) {
    goal->measure = slice_skip(&name, "wait-") ? KK_MEASURE_WAIT : KK_MEASURE_LATENCY;
    slice_skip(&name, "latency-");
    goal->quantile = 0;
    return slice_is(name, "mean") || read_quantile_name(name, &goal->quantile);
}

/* Both a subject and a percentile may have points in them, as in "api.v2.p99.9". */
static bool read_measured(slice text, target *goal) {
    slice rest = text;
    slice part;
    while (!read_statistic(rest, goal)) {
        if (!slice_split(rest, ".", &part, &rest)) {
            return false;
        }
        goal->subject = (slice){text.data, text.size - rest.size - 1};
    }
    return true;
}

static bool read_target(slice value, target *goal, problem *why) {
    const char *sign = slice_last(value, '<'); /* a subject's name may have one too */
    slice measured = {value.data, sign ? (size_t)(sign - value.data) : 0};
    *goal = (target){.text = value, .measured = slice_trimmed(measured)};
    if (!sign || !read_measured(slice_trimmed(measured), goal)) {
        return MISUSE(
            why,
            "'%.*s' is not a target such as 'p99<250ms', 'mean<50ms' or 'wait-p99<10ms', in quotes",
            EXCERPT(value));
    }
    slice limit = slice_after(value, measured.size + 1);
    goal->is_inclusive = slice_skip(&limit, "=");
    return parse_seconds(limit, &goal->seconds, why) &&
           (goal->seconds > 0 || goal->is_inclusive || MISUSE(why, "the time must be above 0"));
}

bool read_only_target(slice value, void *field, problem *why) {
    goal_settings *goal = field;
    goal->count = 1;
    return read_target(value, goal->targets, why);
}

bool read_another_target(slice value, void *field, problem *why) {
    goal_settings *goal = field;
    return goal->count < MOST_TARGETS ? read_target(value, &goal->targets[goal->count++], why)
                                      : MISUSE(why, "past the limit of 1,000 targets");
}

bool read_max_failed(slice value, void *field, problem *why) {
    return read_share(value, field, why) &&
           (((optional_real *)field)->value < 1 || MISUSE(why, "must be below 100%%"));
}

bool read_max_workers(slice value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_COUNT, field, why);
}

bool check_goal(const goal_settings *goal, bool needs_target, const char *noun, problem *why) {
    bool has_options = goal->is_strict || goal->max_failed.given || goal->window.given;
    return goal->count || !(needs_target || has_options) ||
           MISUSE(why, "say what the %s must achieve, as in --target 'p99<250ms'", noun);
}

kk_service_target target_in_turns(const goal_settings *goal, size_t index, const timing *chosen) {
    const target *typed = &goal->targets[index];
    return (kk_service_target){
        .struct_size = sizeof(kk_service_target),
        .flags = (uint32_t)((typed->quantile == 0 ? KK_TARGET_MEAN : 0) |
                            (typed->is_inclusive ? KK_TARGET_INCLUSIVE : 0) |
                            (goal->max_failed.given ? KK_TARGET_FAILED_SHARE : 0)),
        .measure = typed->measure,
        .quantile = typed->quantile,
        .limit = turns_in(chosen, typed->seconds),
        .max_failed_share = goal->max_failed.value,
    };
}
