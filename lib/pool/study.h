/* Makes the runs of a study. Each writes only its own outcome, and the outcomes are read in order
 * afterwards, so the result is the same however the runs were spread over threads. */
#ifndef KAPASITE_POOL_STUDY_PRIVATE_H
#define KAPASITE_POOL_STUDY_PRIVATE_H

#include "pool/engine.h"

#include <kapasite/pool_replication.h>
#include <kapasite/pool_sizing.h>

enum {
    KK_DEFAULT_RUNS = 10
};

/* What a what-if does away with: a limit, and every scheduled change to it. */
enum kk_lift {
    KK_LIFT_WORKERS = 1,
    KK_LIFT_CORES = 2,
    KK_LIFT_SLOTS = 4,
    KK_LIFT_RATE = 8,
    KK_LIFT_OUTAGES = 16,
    KK_LIFT_BLOCKING = 32,
    KK_LIFT_CALLER = KK_LIFT_WORKERS | KK_LIFT_CORES,
    KK_LIFT_DEPENDENCY = KK_LIFT_SLOTS | KK_LIFT_RATE | KK_LIFT_OUTAGES,
    KK_LIFT_LIMITS = KK_LIFT_CALLER | KK_LIFT_DEPENDENCY
};

typedef struct kk_variant {
    uint32_t lifts;
    uint64_t workers; /* in place of the config's and its changes, unless 0 */
} kk_variant;

typedef struct kk_outcome {
    kk_pool_summary summary;
    double target_time; /* in the study's target's measure, if it has one */
    uint64_t overdue;   /* the unfinished requests that count in that time */
    kapasite_status status;
} kk_outcome;

typedef struct kk_study {
    kk_pool_config config;
    kk_study_options options;
    kapasite_allocator allocator;
    const kk_pool_target *target;
    const kk_variant *variants;
    size_t variant_count; /* in each batch */
    kk_outcome *outcomes; /* of the latest batch: the runs of each variant in turn */
} kk_study;

/* `study` is zeroed but for any `target`, with which the config needs no workers. After
 * KAPASITE_OK, finish it. */
kapasite_status kk_study_start(kk_study *study, const kk_pool_config *config,
                               const kk_study_options *options, uint64_t default_runs,
                               size_t variant_count);

void kk_study_finish(kk_study *study);

/* Makes one batch: every run of each variant. */
kapasite_status kk_study_run(kk_study *study, const kk_variant *variants);

static inline const kk_outcome *kk_outcomes_of(const kk_study *study, size_t variant) {
    return study->outcomes + variant * (size_t)study->options.runs;
}

/* Combines the latest batch's runs of one variant. */
kk_pool_estimates kk_study_estimates(const kk_study *study, size_t variant);

#endif
