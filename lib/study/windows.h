/* Judges one watch of a batch, in every window.
 *
 * A window's figure pools the requests that arrived in it over all runs, and its error is taken
 * from how the lanes differ. The rows of one phase in which the runs had settled are alike, so they
 * are pooled too, and a window among them takes its share of that. */
#ifndef KAPASITE_STUDY_WINDOWS_H
#define KAPASITE_STUDY_WINDOWS_H

#include "study/runs.h"

/* A share of requests, or a mean time, against what is allowed. Its bounds lie three standard
 * errors out, which is further than its interval, since a search tries many variants. */
typedef struct kk_bounds {
    double allowed;
    kk_interval worst;  /* in the window where it is highest */
    double low, high;   /* the highest of each bound, over all windows */
    double high_if_few; /* `high`, allowing also for how few requests were seen */
    double median;      /* of the lanes, in the worst window */
} kk_bounds;

typedef struct kk_score {
    kk_bounds time, failures;
    double from, to;      /* the worst window */
    double failed_share;  /* over the whole run */
    double overdue;       /* at the end of a run, on average */
    double seen;          /* requests simulated, in all */
    double fewest_seen;   /* in any window that counts */
    double rate;          /* of its requests, on average */
    kk_interval achieved; /* in that window, once kk_time_achieved() has been called */
} kk_score;

/* It rewrites the watch's slots, so it is called once. Unless `focus` is NULL, it receives the
 * weights of the worst window's slots, for kk_batch::focus. */
kk_score kk_score_watch(const kk_batch *batch, size_t watch, double *focus, kapasite_arena *arena);

/* The times that a batch has kept for a target, over all its lanes. `buckets` are taken from
 * `arena`. */
kapasite_histogram kk_pooled_times(const kk_batch *batch, size_t target, kapasite_arena *arena);

/* A histogram or a formula rounds its times. This moves one to the side of the limit that is known.
 */
double kk_on_its_side(double time, const kk_service_target *target, bool is_in_time);

/* Sets `achieved`, from a batch that has kept the times of the score's worst window. A quantile
 * that falls among the failures is infinite. */
void kk_time_achieved(kk_score *score, const kk_batch *batch, size_t target, kapasite_arena *arena);

#endif
