/* How one variant does against all the subject's targets. */
#ifndef KAPASITE_STUDY_TRIAL_H
#define KAPASITE_STUDY_TRIAL_H

#include "study/study.h"

#define KK_NO_LIMIT SIZE_MAX

typedef struct kk_trial {
    uint32_t misses; /* bits of kk_miss; 0 if it meets every target */
    bool is_cut_short, is_deadlocked;
    size_t target; /* the one missed by most, or met by least; the next three are about it */
    kk_interval time, failed_share;
    double overdue;
    double backlog;
    double served_share; /* completed attempts, in time or not, over new requests */
} kk_trial;

/* What stands in the way of the targets. */
typedef struct kk_hindrance {
    uint32_t obstacle; /* a kk_obstacle; workers that are not being sized count as slots */
    size_t limit;      /* the one to lift, or KK_NO_LIMIT */
} kk_hindrance;

#endif
