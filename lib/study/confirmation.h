/* A search's answer, held to the longer runs of a measurement, so that its own figures do not
 * contradict it. An answer that they fail gives way: less traffic, or one worker more.
 *
 * Each returns the findings of its last measurement, which is left as the study's latest batch. */
#ifndef KAPASITE_STUDY_CONFIRMATION_H
#define KAPASITE_STUDY_CONFIRMATION_H

#include "study/capacity.h"
#include "study/measure.h"
#include "study/sizing.h"

/* Where no traffic is light enough, the figures are of the model's own. */
static inline double kk_traffic_to_show(const kk_headroom *headroom) {
    return headroom->factor != 0 ? headroom->factor : 1;
}

kk_findings kk_confirm_capacity(kk_study *study, kk_headroom *headroom);

/* Leaves the sizes in `study->sizes`; with an obstacle, they are lifted. */
kk_findings kk_confirm_sizes(kk_study *study, kk_sized_pool *pools, size_t count);

#endif
