#include "study/formula.h"

#include "sim/times.h"
#include "study/length.h"

#include <math.h>

static const double least_leeway = 1.1;

/* The slowest of all requests is a figure of a run, and not of the queue. */
static bool asks_of_steady_state(const kk_study *study, const kk_outlook *outlook) {
    bool applies =
        kk_chooses_length(study) && !study->story.has_events && !outlook->is_over_capacity;
    for (size_t i = 0; i < study->subject.target_count; i++) {
        applies = applies && study->subject.targets[i].quantile < 1;
    }
    return applies;
}

bool kk_has_exact_formula(const kk_study *study, const kk_outlook *outlook) {
    return outlook->demand.is_erlang && asks_of_steady_state(study, outlook);
}

double kk_exact_time(const kk_study *study, const kk_outlook *outlook,
                     const kk_pool_target *target) {
    kk_erlang_queue queue = {.service = outlook->demand.request.mean};
    for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
        if (study->loads[limit].capacity > 0) {
            queue.load = study->loads[limit].offered;
            queue.servers = study->loads[limit].capacity;
        }
    }
    return kk_erlang_time(queue, target);
}

bool kk_needs_approximation(const kk_study *study, const kk_outlook *outlook, double allowance) {
    const bool is_crowd = outlook->demand.forced_wait > 0;
    const bool is_line = outlook->demand.is_one_line && outlook->has_queue;
    if (!(is_crowd || is_line) || study->subject.target_count != 1 ||
        !asks_of_steady_state(study, outlook)) {
        return false;
    }
    const kk_length longest = kk_length_of(study, outlook, kk_turns_for(outlook, allowance));
    return (kk_doubts_about(study, outlook, longest, KK_SHARE_FOR_TRIAL) &
            (KK_DOUBT_SHORT_WARMUP | (is_crowd ? 0U : KK_DOUBT_SHORT_RUN))) != 0;
}

/* A rate admits one call at a time, like a single server with a fixed hold. */
kk_erlang_queue kk_queue_like(const kk_load *load, const kk_demand *demand) {
    const double scale = kk_variability_at(load, demand) / 2;
    return load->hold.mean == 0 && load->offered > 0
               ? (kk_erlang_queue){kk_fullness_of(load), 1, scale / load->capacity}
               : (kk_erlang_queue){load->offered, load->capacity, scale * load->hold.mean};
}

/* The scaled wait is exact as the chance of waiting nears 1. Short of that, with many servers, the
 * truth lies towards the wait of M/M/c itself. */
static kk_interval unbounded_wait(const kk_load *load, const kk_demand *demand,
                                  const kk_pool_target *on_wait) {
    const kk_erlang_queue queue = kk_queue_like(load, demand);
    const double wait = kk_erlang_time(queue, on_wait);
    const double slack = 1 - kk_erlang_c(queue.load, queue.servers);
    const double unscaled = kk_ratio(2 * wait, kk_variability_at(load, demand));
    const double other = wait + (unscaled - wait) * slack;
    const double leeway = least_leeway + slack / 2;
    return (kk_interval){wait, demand->is_lifo ? 0 : fmin(wait, other) / leeway,
                         fmax(wait, other) * (demand->is_lifo ? 4 : leeway)};
}

/* A bounded queue that is offered its capacity is at least half full, on average. */
static kk_interval wait_at(const kk_load *load, const kk_demand *demand,
                           const kk_pool_target *target) {
    kk_pool_target on_wait = *target;
    on_wait.measure = KK_MEASURE_WAIT;
    if (!load->is_shed) {
        return unbounded_wait(load, demand, &on_wait);
    }
    const double share = (target->flags & KK_TARGET_MEAN) != 0 ? 0.5 : target->quantile;
    const double longest = load->room / demand->request_rate;
    const kk_interval full = {longest * share, longest * share / 2, longest};
    if (load->offered >= load->capacity) {
        return full;
    }
    const kk_interval wait = unbounded_wait(load, demand, &on_wait);
    return (kk_interval){fmin(wait.mean, full.mean), fmin(wait.low, full.low),
                         fmin(wait.high, full.high)};
}

/* A quantile of a sum is at most about the sum of the quantiles. Where one part is much the longer,
 * it is that part's quantile and the other's mean. */
kk_interval kk_approximate_time(const kk_study *study, const kk_outlook *outlook,
                                const kk_pool_target *target, kk_interval unhindered) {
    const double forced = outlook->demand.forced_wait;
    if (forced > 0) { /* so many clients all wait about as long */
        return (kk_interval){unhindered.mean + forced, unhindered.low + forced / least_leeway,
                             unhindered.high + forced * least_leeway};
    }
    kk_pool_target on_mean = *target;
    on_mean.flags |= KK_TARGET_MEAN;
    kk_interval wait = {0, 0, 0};
    double mean_wait = 0;
    for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
        const kk_load *load = &study->loads[limit];
        if (load->capacity > 0 && load->offered > 0) {
            const kk_interval here = wait_at(load, &outlook->demand, target);
            wait = (kk_interval){fmax(wait.mean, here.mean), fmax(wait.low, here.low),
                                 wait.high + here.high};
            mean_wait = fmax(mean_wait, wait_at(load, &outlook->demand, &on_mean).mean);
        }
    }
    const double service = fmin(outlook->demand.request.mean, unhindered.mean);
    const double time = fmax(wait.mean + service, unhindered.mean + fmin(mean_wait, wait.mean));
    return (kk_interval){time, fmax(wait.low + service, unhindered.low),
                         fmax(wait.high + unhindered.high, time)};
}
