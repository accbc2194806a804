#include "sim/service/parts/autoscaler.h"

#include "core/assert.h"

#include <math.h>

/* For so long after a pod is created, a sample counts only if it was ready for all of it. */
#define INITIALIZATION_SECONDS 300

#define LEAST_STEP_CAP 4

static const kk_scaling_policy usual_up[] = {{KK_POLICY_PODS, 4, 15, 0},
                                             {KK_POLICY_PERCENT, 100, 15, 0}};
static const kk_scaling_policy usual_down[] = {{KK_POLICY_PERCENT, 100, 15, 0}};

/* Kubernetes keeps a pod's times in whole seconds, so one that was ready within the sample's first
 * second was ready for all of it. */
void kk_metrics_add(kk_metrics *metrics, const kk_pod *pod, double now) {
    const bool is_new = now < pod->created_at + INITIALIZATION_SECONDS;
    const bool is_partial = pod->ready_at >= pod->sampled_at - KK_SAMPLE_SECONDS + 1;
    if (pod->is_starting || (pod->has_sample && is_new && is_partial)) {
        metrics->unready++;
    } else if (!pod->has_sample) {
        metrics->missing++;
    } else {
        metrics->measured++;
        metrics->thousandths += round(1000 * pod->used);
    }
}

static bool is_close_enough(const kk_service_pool *pool, double ratio) {
    return 1 - pool->scale_down.tolerance <= ratio && ratio <= 1 + pool->scale_up.tolerance;
}

/* The share that was typed as 7% must come out as 7. */
static double target_percent(const kk_service_pool *pool) {
    return round(pool->autoscale_target * 1e8) / 1e6;
}

/* Use over its target. The use is first rounded down to a whole percent. */
static double ratio_of(const kk_service_pool *pool, double thousandths, double replicas) {
    const double requested = round(1000 * kk_full_use(pool)) * replicas;
    return requested != 0 ? floor(100 * thousandths / requested) / target_percent(pool) : 0;
}

/* Replicas whose use is unknown are taken to use whatever argues against a change: nothing if the
 * others are above the target, and all if they are below it. */
static double recommend_by_use(const kk_service_pool *pool, const kk_metrics *metrics,
                               double current) {
    double thousandths = metrics->thousandths, replicas = (double)metrics->measured;
    const double first = ratio_of(pool, thousandths, replicas);
    if (first > 1) {
        replicas += (double)(metrics->missing + metrics->unready);
    } else if (first < 1) {
        const double all = round(1000 * kk_full_use(pool)) * fmax(target_percent(pool), 100);
        thousandths += (double)metrics->missing * floor(all / 100);
        replicas += (double)metrics->missing;
    }
    const double ratio = ratio_of(pool, thousandths, replicas), wanted = ceil(ratio * replicas);
    const bool has_guessed = replicas != (double)metrics->measured;
    const bool turns_round = (first - 1) * (ratio - 1) < 0 || (ratio - 1) * (wanted - current) < 0;
    return is_close_enough(pool, ratio) || (has_guessed && turns_round) ? current : wanted;
}

static double recommend_by_queue(const kk_service_pool *pool, double queued, double current) {
    return is_close_enough(pool, queued / (pool->autoscale_target * current))
               ? current
               : ceil(queued / pool->autoscale_target);
}

static void remember_recommendation(kk_autoscaler *scaler, uint64_t replicas, double now) {
    scaler->recommendations[scaler->recommended++ % KK_KEPT_RECOMMENDATIONS] =
        (kk_dated_count){now, replicas};
}

void kk_autoscaler_start(kk_autoscaler *scaler, const kk_service_pool *pool, uint64_t replicas,
                         double now) {
    scaler->has_behavior = kk_has_behavior(pool);
    scaler->recommended = scaler->added.count = scaler->removed.count = 0;
    remember_recommendation(scaler, replicas, now);
}

typedef struct count_range {
    uint64_t least, most;
} count_range;

/* Of the latest recommendation, and the others in the window. */
static count_range recommended_within(const kk_autoscaler *scaler, const kk_scaling_rules *rules,
                                      double now) {
    count_range range = {UINT64_MAX, 0};
    const uint64_t kept = kapasite_min(scaler->recommended, KK_KEPT_RECOMMENDATIONS);
    for (uint64_t age = 1; age <= kept; age++) {
        const kk_dated_count *past =
            &scaler->recommendations[(scaler->recommended - age) % KK_KEPT_RECOMMENDATIONS];
        if (age > 1 && past->time <= now - (double)rules->window_seconds) {
            break;
        }
        range.least = kapasite_min(range.least, past->count);
        range.most = kapasite_max(range.most, past->count);
    }
    return range;
}

static kk_scaling_rules rules_for(const kk_service_pool *pool, bool is_up) {
    kk_scaling_rules rules = is_up ? pool->scale_up : pool->scale_down;
    if (rules.policy_count == 0) {
        rules.policies = is_up ? usual_up : usual_down;
        rules.policy_count = is_up ? 2 : 1;
    }
    return rules;
}

static double scaled_since(const kk_scalings *scalings, double time) {
    uint64_t replicas = 0;
    for (size_t i = 0; i < scalings->count; i++) {
        replicas += scalings->of[i].time > time ? scalings->of[i].count : 0;
    }
    return (double)replicas;
}

/* The replicas that one policy lets it add to `current`, or take from them. It may be below 0. */
static double step_by_policy(const kk_autoscaler *scaler, const kk_scaling_policy *policy,
                             bool is_up, double current, double now) {
    const double since = now - policy->period_seconds, value = policy->value;
    const double before =
        current - scaled_since(&scaler->added, since) + scaled_since(&scaler->removed, since);
    const bool is_percent = policy->type == KK_POLICY_PERCENT;
    if (is_up) {
        return (is_percent ? ceil(before * (1 + value / 100)) : before + value) - current;
    }
    return current - (is_percent ? trunc(before * (1 - value / 100)) : before - value);
}

static uint64_t longest_step(const kk_autoscaler *scaler, const kk_service_pool *pool, bool is_up,
                             uint64_t current, double now) {
    const kk_scaling_rules rules = rules_for(pool, is_up);
    if (rules.select == KK_SELECT_DISABLED) {
        return 0;
    }
    double step = rules.select == KK_SELECT_MIN ? KK_MAX_REPLICAS : 0;
    for (size_t i = 0; i < rules.policy_count; i++) {
        const double allowed =
            step_by_policy(scaler, &rules.policies[i], is_up, (double)current, now);
        step = rules.select == KK_SELECT_MIN ? fmin(step, allowed) : fmax(step, allowed);
    }
    return (uint64_t)fmin(fmax(step, 0), KK_MAX_REPLICAS);
}

static uint64_t follow_behavior(const kk_autoscaler *scaler, const kk_service_pool *pool,
                                uint64_t current, double now) {
    const uint64_t at_least = recommended_within(scaler, &pool->scale_up, now).least;
    const uint64_t at_most = recommended_within(scaler, &pool->scale_down, now).most;
    if (at_least > current) {
        return current +
               kapasite_min(at_least - current, longest_step(scaler, pool, true, current, now));
    }
    if (at_most < current) {
        return current -
               kapasite_min(current - at_most, longest_step(scaler, pool, false, current, now));
    }
    return current;
}

/* A scaling takes the place of the last that is too old for its own direction's policies. The other
 * direction's may look further back, and then miss that one, as they do in Kubernetes. */
static void remember_scaling(kk_scalings *scalings, const kk_scaling_rules *rules,
                             uint64_t replicas, double now) {
    uint64_t longest = 0;
    for (size_t i = 0; i < rules->policy_count; i++) {
        longest = kapasite_max(longest, rules->policies[i].period_seconds);
    }
    size_t place = scalings->count;
    for (size_t i = 0; i < scalings->count; i++) {
        place = scalings->of[i].time < now - (double)longest ? i : place;
    }
    KAPASITE_ASSERT(place < KK_KEPT_SCALINGS);
    scalings->count += place == scalings->count;
    scalings->of[place] = (kk_dated_count){now, replicas};
}

static uint64_t choose_replicas(kk_autoscaler *scaler, const kk_service_pool *pool,
                                const kk_metrics *metrics, uint64_t current, double now) {
    const bool is_by_queue = pool->autoscale_metric == KK_METRIC_QUEUE;
    if (current != kk_allowed_replicas(pool, current) || (!is_by_queue && metrics->measured == 0)) {
        return current;
    }
    const double wanted = is_by_queue ? recommend_by_queue(pool, metrics->queued, (double)current)
                                      : recommend_by_use(pool, metrics, (double)current);
    remember_recommendation(scaler, (uint64_t)fmin(wanted, KK_MAX_REPLICAS), now);
    if (scaler->has_behavior) {
        return follow_behavior(scaler, pool, current, now);
    }
    return kapasite_min(recommended_within(scaler, &pool->scale_down, now).most,
                        kapasite_max(2 * current, LEAST_STEP_CAP));
}

uint64_t kk_autoscaler_decide(kk_autoscaler *scaler, const kk_service_pool *pool,
                              const kk_metrics *metrics, uint64_t current, double now) {
    const uint64_t chosen =
        kk_allowed_replicas(pool, choose_replicas(scaler, pool, metrics, current, now));
    const kk_scaling_rules rules = rules_for(pool, chosen > current);
    if (chosen > current) {
        remember_scaling(&scaler->added, &rules, chosen - current, now);
    } else if (chosen < current) {
        remember_scaling(&scaler->removed, &rules, current - chosen, now);
    }
    return chosen;
}
