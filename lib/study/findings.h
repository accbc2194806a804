/* What a batch shows beyond its figures: whether the model is steady, whether it keeps up, how it
 * recovers, and how far to trust that. pool_findings.h states the rules. */
#ifndef KAPASITE_STUDY_FINDINGS_H
#define KAPASITE_STUDY_FINDINGS_H

#include "study/runs.h"

typedef struct kk_conclusion {
    kk_findings findings; /* but for KK_FOUND_KEEPS_UP, which takes the failures too */
    bool could_keep_up;   /* if few enough fail */
    bool is_cut_short;
    size_t deadlocked_runs;
    double more_work; /* the factor that would lift its doubts; 1 if it has none that work lifts */
} kk_conclusion;

/* Under an autoscaler it also raises the estimate's peak loads to what the ready replicas bore. */
kk_conclusion kk_conclude(kk_study *study, const kk_batch *batch, kk_estimate *estimate,
                          kapasite_arena *arena);

/* A limit's lasting load, with the use that the runs measured where arithmetic cannot know it. */
kk_load kk_load_in_hindsight(const kk_batch *batch, size_t limit);

/* The share of a limit that the runs used, on average. */
double kk_usage_of(const kk_batch *batch, size_t limit);

#endif
