/* How far traffic can grow before a target is missed, and what gives way first. */
#ifndef KAPASITE_STUDY_CAPACITY_H
#define KAPASITE_STUDY_CAPACITY_H

#include "study/trial.h"

typedef struct kk_headroom {
    double factor;        /* on the traffic as given; 0 if no traffic is light enough */
    double beyond_factor; /* the least seen to miss, or 0 */
    double request_rate;  /* new requests a turn at that factor, after the last change */
    bool is_unbounded;    /* nothing gave way, up to `factor` */
    /* What gives way just past `factor`; or, if that is 0, what is in the way. */
    kk_hindrance hindrance;
    kk_trial achieved, beyond; /* at `factor`, and just past it */
    kk_length length;
    uint32_t doubts;
    bool is_by_formula;
} kk_headroom;

kk_headroom kk_study_capacity(kk_study *study);

#endif
