#include "study/confirmation.h"

#include <math.h>

enum {
    MOST_STRIDES = 7,
    MOST_POOLS_TRIED = 4
};

static const double first_stride = 1.005, close_enough = 1.021;

static kk_findings measure_traffic(kk_study *study, double traffic) {
    return kk_study_measure(study, (kk_variant){NULL, traffic});
}

/* Whether the latest batch misses. If so, it becomes what lies beyond the capacity. */
static bool misses_at(kk_study *study, kk_headroom *headroom, double traffic) {
    const kk_trial measured = kk_trial_of_latest(study);
    if (measured.misses != 0) {
        headroom->beyond = measured;
        headroom->beyond_factor = traffic;
    }
    return measured.misses != 0;
}

kk_findings kk_confirm_capacity(kk_study *study, kk_headroom *headroom) {
    double traffic = kk_traffic_to_show(headroom), stride = first_stride;
    kk_findings findings = measure_traffic(study, traffic);
    if (headroom->factor == 0 || headroom->is_unbounded) {
        return findings;
    }
    int strides = 0;
    for (; strides < MOST_STRIDES && misses_at(study, headroom, traffic); strides++) {
        traffic /= stride;
        stride *= stride;
        findings = measure_traffic(study, traffic);
    }
    headroom->factor = traffic;
    while (strides != 0 && headroom->beyond_factor > headroom->factor * close_enough) {
        traffic = sqrt(headroom->factor * headroom->beyond_factor);
        findings = measure_traffic(study, traffic);
        headroom->factor = misses_at(study, headroom, traffic) ? headroom->factor : traffic;
    }
    const kk_variant found = {kk_as_given(study).sizes, headroom->factor};
    headroom->request_rate = kk_study_weigh(study, found, study->story.settled).request_rate;
    return traffic == headroom->factor ? findings : measure_traffic(study, headroom->factor);
}

static kk_findings measure_sized(kk_study *study, const kk_sized_pool *pools, size_t count) {
    const kk_variant sized = kk_as_given(study);
    for (size_t i = 0; i < count; i++) {
        study->sizes[pools[i].limit] = pools[i].workers != 0 ? pools[i].workers : KK_LIFTED;
    }
    return kk_study_measure(study, sized);
}

kk_findings kk_confirm_sizes(kk_study *study, kk_sized_pool *pools, size_t count) {
    const kk_findings findings = measure_sized(study, pools, count);
    const kk_trial measured = kk_trial_of_latest(study);
    if (pools[0].workers == 0 || measured.misses == 0) {
        return findings;
    }
    for (size_t i = 0; i < count && i < MOST_POOLS_TRIED; i++) {
        if (pools[i].workers < study->subject.targets[0].max_workers) {
            pools[i].workers++;
            const kk_findings with_one_more = measure_sized(study, pools, count);
            if (kk_trial_of_latest(study).misses == 0) {
                pools[i].with_one_fewer = measured;
                return with_one_more;
            }
            pools[i].workers--;
        }
    }
    return measure_sized(study, pools, count);
}
