#include "study/confirmation.h"

enum {
    MOST_CONCESSIONS = 4
};

static const double first_stride = 1.005;

kk_findings kk_confirm_capacity(kk_study *study, kk_headroom *headroom) {
    kk_findings findings =
        kk_study_measure(study, (kk_variant){NULL, kk_traffic_to_show(headroom)});
    if (headroom->factor == 0 || headroom->is_unbounded) {
        return findings;
    }
    double stride = first_stride;
    for (int step = 0; step < MOST_CONCESSIONS; step++) {
        const kk_trial measured = kk_trial_of_latest(study);
        if (measured.misses == 0) {
            break;
        }
        headroom->beyond = measured;
        headroom->beyond_factor = headroom->factor;
        headroom->factor /= stride;
        stride *= stride;
        const kk_variant lighter = {kk_as_given(study).sizes, headroom->factor};
        headroom->request_rate = kk_study_weigh(study, lighter, study->story.settled).request_rate;
        findings = kk_study_measure(study, lighter);
    }
    return findings;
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
    for (size_t i = 0; i < count && i < MOST_CONCESSIONS; i++) {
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
