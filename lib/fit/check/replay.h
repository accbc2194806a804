/* A check's state, and the making of a model that replays its requests. */
#ifndef KAPASITE_FIT_CHECK_REPLAY_H
#define KAPASITE_FIT_CHECK_REPLAY_H

#include "fit/measure/batch.h"
#include "model/model.h"

#include <math.h>

enum {
    KK_RUNS_FOR_A_SPREAD =
        5 /* with fewer, Student's t makes their interval too wide to be of use */
};

struct kk_check {
    kapasite_arena arena;
    kk_service *model;
    kk_router *router;
    bool is_of_self;
    bool is_busy, is_doomed; /* as for a fit */

    KAPASITE_LIST(kk_timed) requests; /* a kind is an operation, or 0 */
    double *slow_failure_times;       /* by operation; a failure that took longer is compared */
    double clock_step;

    kk_service_config config;
    kk_check_summary summary;
    kk_comparison *comparisons; /* by operation; NULL until it has run */
    kk_service_report *report;
};

static inline uint32_t kk_checked_operations(const kk_check *check) {
    return kk_count_of(check->model, KK_PART_OPERATION);
}

static inline uint64_t kk_checked_turns(const kk_check *check, double seconds) {
    return (uint64_t)fmin(seconds * kk_second_of(check->model) + 0.5, (double)KK_MAX_TURNS);
}

/* Puts the requests in order, and in the place of the traffic that they stand for. */
bool kk_prepare_replay(kk_check *check);

/* Fills in the length and the runs, unless they are given. Returns the turn in which the last
 * request really ended. */
uint64_t kk_choose_replay_length(kk_check *check, kk_study_options *options);

#endif
