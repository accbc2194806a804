/* What limits the model? Runs it as it is and with limits lifted, on the same draws. */
#ifndef KAPASITE_STUDY_DIAGNOSIS_H
#define KAPASITE_STUDY_DIAGNOSIS_H

#include "study/study.h"

#include <kapasite/pool_diagnosis.h>
#include <kapasite/pool_findings.h>

#define KK_NO_FIX SIZE_MAX

/* A what-if: a variant to try, and how it did. */
typedef struct kk_fix {
    const uint64_t *sizes; /* as in kk_variant; the caller's */
    kk_what_if result;
    double failed_share;
    double load; /* the highest offered load, over its capacity, of the limits that it lifts */
    bool is_steady, is_deadlocked;
    bool changes_nothing; /* the model has none of the limits that it lifts */
} kk_fix;

/* The model as it is, and with no limits, against which fixes are weighed. */
typedef struct kk_baseline {
    kk_fix as_is, no_limits;
    kk_findings findings; /* as it is */
    kk_length length;     /* over which the fixes were compared */
    uint64_t requests;    /* in all runs as it is */
    uint32_t flags;       /* bits of kk_diagnosis_flag */
    uint32_t doubts;
    bool has_evidence;     /* if false, the diagnosis is inconclusive */
    bool mostly_times_out; /* more attempts timed out than were rejected */
} kk_baseline;

/* Fills in each fix. The runs of the model as it is, with the engine's figures, are left as the
 * study's latest batch. Each fix costs a batch, so with many limits try only kk_busiest_limits().
 */
kk_baseline kk_study_fixes(kk_study *study, kk_fix *fixes, size_t count);

/* Makes one short batch of the model as it is, and lists up to `most` of the limits with a
 * capacity, the fullest first. Returns how many. */
size_t kk_busiest_limits(kk_study *study, size_t *limits, size_t most);

/* A fix's result, to report. The floor under its gain keeps chance out of the verdict on a
 * collapsed model, but understates the gain, so this has none unless nothing succeeds. */
kk_what_if kk_result_of(const kk_baseline *baseline, const kk_fix *fix);

/* Whether lifting every limit would serve next to no more, and the model is steady. */
bool kk_serves_all(const kk_baseline *baseline);

/* Whether retries are what overloads it: `fewer_retries` ends the overload, or wins back most of
 * what lifting every limit would. */
bool kk_is_retry_storm(const kk_baseline *baseline, const kk_fix *fewer_retries);

/* Of fixes that each lift one pool's limits, the one at the cause: it gains the most goodput or,
 * where all is served, takes the most off the mean latency. Of those that do about as well, it is
 * `favourite`, which may be KK_NO_FIX, or else the one with the highest load. KK_NO_FIX if all is
 * served and waiting is under a tenth of the latency. */
size_t kk_bottleneck_among(const kk_baseline *baseline, const kk_fix *fixes, size_t count,
                           size_t favourite);

#endif
