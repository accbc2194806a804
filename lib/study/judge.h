/* The one judgement of a variant; study.h describes it. */
#ifndef KAPASITE_STUDY_JUDGE_H
#define KAPASITE_STUDY_JUDGE_H

#include "study/findings.h"
#include "study/windows.h"

typedef enum kk_ruling {
    KK_MEETS,
    KK_UNSURE,
    KK_MISSES
} kk_ruling;

static inline kk_ruling kk_worse_of(kk_ruling a, kk_ruling b) {
    return a > b ? a : b;
}

/* How one of the subject's watches fared. */
typedef struct kk_ruled_watch {
    kk_score score;
    kk_ruling ruling;
    uint32_t misses; /* bits of kk_miss: what it misses, or may */
    bool is_exact;
    bool is_rare;        /* the runs see too few of its requests, which arithmetic makes up for */
    bool is_approximate; /* no runs within the budget could tell, so arithmetic did */
    bool is_beyond_runs; /* and that does not find it met */
} kk_ruled_watch;

typedef struct kk_judgement {
    kapasite_arena arena; /* it lies in this */
    kk_variant variant;
    kk_estimate estimate;

    kk_ruling ruling;
    uint32_t misses; /* bits of kk_miss */
    kk_ruled_watch *watches;
    size_t worst;        /* the watch that is furthest from being met */
    double work;         /* of its latest round */
    bool is_final;       /* no longer runs are to be had */
    bool is_beyond_runs; /* it is unsure by arithmetic, which no runs could settle */

    /* Of its latest round, if it has needed any runs. */
    bool has_runs, is_timed;
    kapasite_arena round;
    kk_run_plan plan;
    kk_batch batch;
    kk_conclusion conclusion;
    const double **focus; /* for each target, as in kk_batch */
    double known_cost;    /* of a run in its first round */
} kk_judgement;

/* Each judges in rounds, until it is sure or the next would be more than `most_work`. The first
 * returns NULL if the study has failed; the others take that. */
kk_judgement *kk_judge(kk_study *study, kk_variant variant, double most_work);
void kk_judge_further(kk_study *study, kk_judgement *judgement, double most_work);

/* Makes it fit to be shown: it then has runs of at least the usual work, and has gone on until it
 * is sure. Without targets, that is until its figures leave no doubt. */
void kk_judge_in_full(kk_study *study, kk_judgement *judgement, double most_work);

/* Runs that are too short for a queue's memory or tail may have missed its rare bad spells, and a
 * search finds whatever such luck lets pass. So a narrow pass on them must stand in longer ones. */
void kk_prove(kk_study *study, kk_judgement *judgement, double most_work);

/* Gives it runs of about this much work, whatever arithmetic already knows. */
void kk_judge_briefly(kk_study *study, kk_judgement *judgement, double work);

/* A judgement that has only its arithmetic, which follows a schedule to `least_horizon` at least.
 */
kk_judgement *kk_judgement_start(kk_study *study, kk_variant variant, uint64_t least_horizon);

/* Sets each target's `achieved`. Over windows that takes the runs again, to see the worst one. */
void kk_time_targets(kk_study *study, kk_judgement *judgement);

/* Judges the model with every limit lifted and no incident, and sets the study's `unhindered` and
 * `visits` from it. This comes before any other judgement of targets. Its targets are timed. */
kk_judgement *kk_judge_without_limits(kk_study *study, double traffic);

/* What redrawing the samples does to the latency of a judgement that has runs. */
void kk_resample(kk_study *study, kk_judgement *judgement);

void kk_judgement_release(kk_judgement *judgement);

static inline bool kk_meets(const kk_judgement *judgement) {
    return judgement != NULL && judgement->ruling == KK_MEETS;
}

static inline bool kk_is_steady_by(const kk_judgement *judgement) {
    return judgement->has_runs ? (judgement->conclusion.findings.flags & KK_FOUND_STEADY) != 0
                               : !judgement->estimate.is_over_capacity;
}

#endif
