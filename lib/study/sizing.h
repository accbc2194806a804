/* The fewest workers that meet every target, such that no pool can give one up. */
#ifndef KAPASITE_STUDY_SIZING_H
#define KAPASITE_STUDY_SIZING_H

#include "study/trial.h"

typedef struct kk_sized_pool {
    size_t limit;        /* given: one of kind KK_LIMIT_WORKERS */
    uint64_t workers;    /* in each replica; 0 if there is an obstacle */
    double offered_load; /* workers held if nothing waits */
    uint64_t searched_from, searched_to;
    kk_trial with_one_fewer; /* zeros if that is none */
} kk_sized_pool;

typedef struct kk_sizing {
    kk_hindrance hindrance;
    kk_trial achieved; /* or, with an obstacle, with any number of workers */
    kk_trial without_limits;
    kk_length length;
    uint64_t sizes_tried;
    uint32_t doubts;
    bool is_by_formula; /* exact or not, so nothing was simulated */
} kk_sizing;

/* No pool gets more than the first target's `max_workers`. */
kk_sizing kk_study_size(kk_study *study, kk_sized_pool *pools, size_t count);

#endif
