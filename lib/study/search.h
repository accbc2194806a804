/* The one search: for the lowest rung of a ladder that meets the targets, where higher rungs are
 * safer.
 *
 * It keeps a bracket: the highest rung seen to miss, the lowest seen to meet, and the rungs between
 * them that were too close to tell. It strides away from its first rung until it has both ends, and
 * then halves the gaps. If the bracket is still too wide, it does so again with more work for each
 * judgement. Last, the answer is judged in full, and gives way if it does not stand up to that. */
#ifndef KAPASITE_STUDY_SEARCH_H
#define KAPASITE_STUDY_SEARCH_H

#include "study/judge.h"

typedef struct kk_ladder {
    kk_variant (*variant_at)(void *context, int64_t rung); /* it lasts until the next call */
    void *context;
    int64_t lowest, highest, first;
    int64_t stride;     /* the first step away from `first` */
    int64_t resolution; /* rungs closer than this need not be told apart, unless a formula can */
    int64_t blur;       /* nor these, if the lower is too close to tell */
    int64_t tolerance;  /* a bracket this wide needs no more work; 0 if its width does not matter */
    double budget;      /* the work past which no wider bracket gets longer runs */
    bool is_subtle;     /* cheap judgements would often pass by luck */
    bool is_last;       /* its answer will be shown, and so is put to kk_prove() */
    bool is_met_above;  /* the caller has a rung past `highest` that meets */
} kk_ladder;

typedef struct kk_bracket {
    int64_t missed;       /* the highest rung that surely misses; below `lowest` if none does */
    int64_t met;          /* the lowest that meets; above `highest` if none does */
    kk_judgement *answer; /* at `met`, or NULL */
    /* The highest rung below `met` that was judged, and that judgement; or NULL. */
    int64_t next;
    kk_judgement *runner_up;
    int64_t highest_tried;
    uint64_t tried;
    int64_t beyond_runs; /* the highest rung that no runs could settle */
} kk_bracket;

kk_bracket kk_search(kk_study *study, const kk_ladder *ladder);

void kk_bracket_release(kk_bracket *bracket);

/* What is in the way of a target: a kk_service_cause, and the pool that it lies in or 0. */
typedef struct kk_hindrance {
    uint32_t cause, pool;
} kk_hindrance;

/* Why a judgement with no limits did not meet the targets. */
kk_hindrance kk_hindrance_without_limits(const kk_judgement *ideal);

/* The limit whose lifting lets a variant that misses the targets meet them. The fullest are tried
 * first, and then the incidents. */
kk_hindrance kk_limit_in_the_way(kk_study *study, const kk_judgement *miss);

#endif
