/* How one variant does against all the subject's targets. */
#ifndef KAPASITE_STUDY_TRIAL_H
#define KAPASITE_STUDY_TRIAL_H

#include "study/length.h"

#define KK_NO_LIMIT SIZE_MAX

typedef struct kk_trial {
    uint32_t misses; /* bits of kk_miss; 0 if it meets every target */
    uint32_t doubts; /* about the length of its runs, or its formula */
    bool is_clear;   /* other draws, or longer runs, would hardly change whether it meets them */
    bool is_cut_short, is_deadlocked, is_by_formula;
    kk_length length;
    uint64_t runs;
    size_t target; /* the one missed by most, or met by least; the next three are about it */
    kk_interval time, failed_share;
    double overdue;
    double backlog;
    double served_share; /* completed attempts, in time or not, over new requests */
} kk_trial;

/* What stands in the way of the targets. */
typedef struct kk_hindrance {
    uint32_t obstacle; /* a kk_obstacle */
    size_t limit;      /* the one to lift, or KK_NO_LIMIT */
} kk_hindrance;

/* A search's trials, which it repeats at greater lengths until its answer is clear. */
typedef struct kk_trials {
    kk_study *study;
    double allowance;       /* of each run */
    double budget;          /* of the whole search, for `study->spent` */
    kk_interval unhindered; /* the time with no limits */
} kk_trials;

kk_trials kk_trials_start(kk_study *study);

/* Makes later trials longer. False if the length is not the study's to choose, or if another round
 * of about `count` trials would take the search past `share` of its budget. */
bool kk_trials_lengthen(kk_trials *trials, double count, double share);

/* A search's first trial, on which approximations build. */
kk_trial kk_try_without_limits(kk_trials *trials, double traffic);

/* Once the study has failed, every trial misses at no cost. */
kk_trial kk_try(const kk_trials *trials, kk_variant variant);

/* The same, but with no figures where arithmetic shows it to be overloaded. */
kk_trial kk_try_if_possible(const kk_trials *trials, kk_variant variant);

/* The latest batch, taken as a trial. */
kk_trial kk_trial_of_latest(kk_study *study);

/* A variant can pass every trial and still, in time, deadlock, fall into a retry storm, or meet a
 * crowd that slows it for good. This makes the runs that a measurement would, so that a search
 * never ends on what that calls unsteady. */
bool kk_collapses_later(const kk_trials *trials, kk_variant variant);

/* Stands for a variant that collapses later. */
static inline kk_trial kk_collapse(const kk_trials *trials) {
    return (kk_trial){.misses = KK_MISS_OVERLOADED,
                      .is_deadlocked = trials->study->subject.can_deadlock};
}

/* Why `ideal`, a trial with no limits, missed. */
kk_hindrance kk_hindrance_without_limits(const kk_trial *ideal);

/* The limit whose lifting lets `study->sizes`, with this much traffic, meet the targets. The
 * fullest are tried first. */
kk_hindrance kk_limit_in_the_way(const kk_trials *trials, double traffic);

#endif
