/* Arithmetic's sizes for all pools at once, and the ladder that they make.
 *
 * Each target has a **price**: what it is worth to take a little off its measure. Each pool gets
 * the size past which one more would cost more than it saves. The prices are set so that each
 * target's slack is just used up, and a higher rung raises them all. So the rungs lead through the
 * sizes that buy most for their cost, and a search needs as few judgements for a hundred pools as
 * for one. */
#ifndef KAPASITE_STUDY_ALLOCATION_H
#define KAPASITE_STUDY_ALLOCATION_H

#include "study/estimate.h"

/* One setting of one pool that is to be found. Its **size** counts from 1, and more is safer. */
typedef struct kk_dimension {
    uint32_t pool;
    uint32_t setting; /* a kk_sized_setting */
    int64_t most;
    int64_t spare; /* replicas that are added to the answer */
    double cost;   /* of each step of size */
    /* Of an autoscaler's target, which falls by one step with each of size, down to one step. */
    double steps_in_one;
    double usual; /* the size that the model has */

    int64_t least; /* that arithmetic allows */
    int64_t size;
} kk_dimension;

enum {
    KK_RUNGS_IN_FOLD = 16, /* over which a price grows e times */
    KK_LOWEST_RUNG = -8 * KK_RUNGS_IN_FOLD,
    /* From here on prices mean nothing, and all sizes grow instead. The last rung has the most. */
    KK_LAST_PRICED_RUNG = 12 * KK_RUNGS_IN_FOLD,
    KK_HIGHEST_RUNG = 32 * KK_RUNGS_IN_FOLD
};

typedef struct kk_allocation {
    kk_study *study;
    kk_dimension *dimensions;
    size_t count;
    kk_variant variant;
    const kk_estimate *estimate;
    kk_walk walk;
    kk_load *loads, *unhindered, *delayed;
    kk_profile *waits;
    double *prices; /* their logarithms: for each target, and then for failures */
} kk_allocation;

/* `estimate` is of the model with every dimension at its most, and must outlast the allocation. It
 * sets each dimension's `least`. */
kk_allocation kk_allocation_start(kk_study *study, kk_variant variant, const kk_estimate *estimate,
                                  kk_dimension *dimensions, size_t count);

/* Sets each dimension's size. */
void kk_allocate_on_rung(kk_allocation *allocation, int64_t rung);

/* Below it little is saved, since queues hold up the workers of other pools. */
int64_t kk_cheapest_rung(kk_allocation *allocation);

/* The share of its slack that a target would lose, were a dimension one smaller and all others as
 * they are. It gives the target that would lose most. */
double kk_cost_of_one_fewer(kk_allocation *allocation, size_t dimension, size_t *target);

/* The factor on all traffic at which arithmetic expects the targets to be just met. */
double kk_guess_traffic(kk_study *study, const kk_estimate *estimate);

#endif
