/* A study of one subject: its options, and the batches of runs that it makes. Each run writes only
 * its own outcome, and the outcomes are read in order afterwards, so the result is the same however
 * the runs were spread over threads.
 *
 * An engine starts a study, asks one question (measure.h, diagnosis.h, sizing.h or capacity.h),
 * reads the answer if `status` is KAPASITE_OK, and finishes. A failure sticks, and after it every
 * batch is empty and free. */
#ifndef KAPASITE_STUDY_STUDY_H
#define KAPASITE_STUDY_STUDY_H

#include "core/allocator.h"
#include "study/story.h"

enum {
    KK_DEFAULT_RUNS = 10
};

/* The share of requests that may fail in a model that keeps up. */
#define KK_TOLERATED_FAILURES 0.01

typedef struct kk_length {
    uint64_t turns, warmup_turns;
} kk_length;

/* Runs of one variant. */
typedef struct kk_batch {
    kk_run_order order; /* of the first */
    size_t runs;
    size_t pulsed_runs; /* the first runs have a pulse */
    bool has_figures;
    double cost, attempts; /* expected of each run */
} kk_batch;

typedef struct kk_study {
    kk_subject subject;
    kk_study_options options; /* with its defaults filled in */
    kk_length given;
    bool chooses_runs; /* and so may make fewer of a costly schedule */
    kk_story story;
    kapasite_allocator allocator;
    kapasite_status status;

    uint64_t *sizes; /* a variant for the question to fill in; KK_AS_GIVEN at first */
    kk_load *loads;  /* of the latest kk_study_weigh() */
    double spent;    /* in all batches, in the unit of kk_demand::cost */

    kk_batch batch; /* the latest */
    kk_outcome *outcomes;
    size_t outcome_bytes;
} kk_study;

/* Copies and checks `given`, which may be NULL. Runs stay 0 if they were. An engine reads the
 * options first, since with KK_STUDY_AUTO_LENGTH its model needs no length. */
kapasite_fault kk_study_options_read(kk_study_options *options, const kk_study_options *given);

/* `options` have been read; 0 runs means KK_DEFAULT_RUNS. Finish it whatever its `status`. */
kk_study kk_study_start(const kk_subject *subject, const kk_study_options *options, kk_length given,
                        const kapasite_allocator *allocator);

/* Returns its status. */
kapasite_status kk_study_finish(kk_study *study);

/* Zeroed, or NULL if the study has failed or now does. */
void *kk_study_allocate(kk_study *study, size_t count, size_t size);

void kk_study_release(kk_study *study, void *block, size_t count, size_t size);

static inline bool kk_chooses_length(const kk_study *study) {
    return (study->options.flags & KK_STUDY_AUTO_LENGTH) != 0;
}

static inline kk_length kk_length_of_latest(const kk_study *study) {
    return (kk_length){study->batch.order.turns, study->batch.order.warmup_turns};
}

/* Sets `study->sizes` to the model as given, or with no limits, and returns it as a variant. */
kk_variant kk_as_given(kk_study *study);
kk_variant kk_without_limits(kk_study *study);

/* The subject's `weigh`, into `study->loads`. */
kk_demand kk_study_weigh(kk_study *study, kk_variant variant, uint64_t turn);

/* Makes the runs, into `study->outcomes`. If it fails, `study->batch.runs` is 0. */
void kk_study_run(kk_study *study, kk_batch batch);

typedef struct kk_kept_batch {
    kk_batch batch;
    kk_outcome *outcomes;
    size_t outcome_bytes;
} kk_kept_batch;

/* Keeps the latest batch while others are made, until it is restored as the latest. */
kk_kept_batch kk_study_set_aside(kk_study *study);
void kk_study_restore(kk_study *study, kk_kept_batch kept);

/* A double of kk_outcome, over the latest batch. */
#define KK_OVER_RUNS(study, field) kk_over_runs(study, offsetof(kk_outcome, field))
kk_interval kk_over_runs(const kk_study *study, size_t offset);

/* One limit's use, on the mean over the latest batch. Its peak is the top of that mean's interval.
 */
kk_usage kk_usage_of(const kk_study *study, size_t limit);

#endif
