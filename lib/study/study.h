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
#include "study/subject.h"

enum {
    KK_DEFAULT_RUNS = 10
};

typedef struct kk_length {
    uint64_t turns, warmup_turns;
} kk_length;

/* Runs of one variant. */
typedef struct kk_batch {
    kk_run_order order; /* of the first */
    size_t runs;
    size_t pulsed_runs, rows; /* the first runs have a pulse of so many rows */
    bool has_figures;
} kk_batch;

typedef struct kk_study {
    kk_subject subject;
    kk_study_options options; /* with its defaults filled in */
    kk_length given;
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

/* The subject's `weigh`, into `study->loads`. */
kk_demand kk_study_weigh(kk_study *study, kk_variant variant, uint64_t turn);

/* Makes the runs, into `study->outcomes`. If it fails, `study->batch.runs` is 0. */
void kk_study_run(kk_study *study, kk_batch batch);

#endif
