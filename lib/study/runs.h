/* Plans a variant's runs for a given amount of work, and makes them.
 *
 * A run is cut into **rows**, which are short after each event and grow from there. Each row has
 * the speed that the schedule's clock may take in it once things have settled. The runs are dealt
 * out to **lanes**, which are the tasks that a caller may spread over threads. A lane sums what its
 * runs count, and writes nothing else, so the result is the same however they were spread. */
#ifndef KAPASITE_STUDY_RUNS_H
#define KAPASITE_STUDY_RUNS_H

#include "study/estimate.h"

typedef struct kk_row {
    uint64_t from, to;
    uint64_t speeds[KK_MOST_GROUPS];
    size_t phase;
} kk_row;

typedef struct kk_run_plan {
    const kk_estimate *estimate;
    kk_length length;
    size_t runs;
    size_t shown; /* the first so many keep their figures */
    size_t groups;
    uint64_t lead_in[KK_MOST_GROUPS], with_all_traffic[KK_MOST_GROUPS];
    bool is_short_of_filling; /* the budget allows too short a lead-in, or too little settling */

    KAPASITE_LIST(kk_row) rows;
    size_t first_row;   /* after the warm-up */
    size_t watched_row; /* whether the backlog keeps growing is judged from its start on */
    size_t slots;       /* of each watch: 1, or one for each row */
    kk_counting counting;

    double longest_settling[KK_MOST_GROUPS];
    double cost, attempts; /* of each run */
} kk_run_plan;

/* `known_cost` is what a run of this variant has been seen to cost, or 0. The rows are in `arena`.
 */
kk_run_plan kk_plan_runs(const kk_study *study, const kk_estimate *estimate, double work,
                         double known_cost, kapasite_arena *arena);

/* The turns that all the runs together simulate of one phase, for one of the subject's groups. */
double kk_turns_simulated(const kk_run_plan *plan, size_t phase, size_t group);

/* Without a schedule, how long a group takes to fill, and then for its queues to forget their
 * start. */
double kk_turns_to_fill(const kk_estimate *estimate, size_t group);

/* One row of one run, over all traffic. Requests count as in kk_slot, but attempts only once. */
typedef struct kk_pulse {
    double backlog; /* at its end */
    double attempts, succeeded, failed, latency;
    bool is_moving; /* the backlog had yet to settle */
} kk_pulse;

typedef struct kk_lane {
    kk_watch *watches;
    kk_row_log log;
    size_t deadlocked_runs;
    bool is_cut_short;
    double work;

    /* Of its first run. */
    kk_pulse *pulses;
    kk_queue_state *growth; /* for each pool, over the watched rows */
    double *replicas;       /* at the end of each row, those of each elastic pool that are ready */
    double *usage;
    double starved;

    bool is_past_first;
    kapasite_status status;
} kk_lane;

/* The runs of one variant. */
typedef struct kk_batch {
    const kk_subject *subject;
    kk_variant variant;
    const kk_run_plan *plan;
    kk_lane *lanes;
    size_t lane_count;
    double *figures; /* the subject's, for each run that is shown */
    /* For each target, NULL or its kk_watch::focus. With one slot, all times are kept anyway. */
    const double *const *focus;
    bool resamples; /* each run redraws the samples, and all share their other draws */
} kk_batch;

/* `batch` has its variant and plan, and perhaps its last two fields. Its memory is the arena's. */
void kk_run_batch(kk_study *study, kk_batch *batch, kapasite_arena *arena);

/* For kk_subject::run. The engine is at its first turn, and has the run's watches. */
void kk_drive(kk_run *run, size_t group, const kk_controls *controls, void *engine);

#endif
