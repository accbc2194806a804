/* Figures over several runs: their intervals, and a run's summary as a row of numbers. */
#ifndef KAPASITE_STUDY_FIGURES_H
#define KAPASITE_STUDY_FIGURES_H

#include "core/moments.h"
#include "study/runs.h"

enum {
    KK_SUMMARY_FIGURES = 39
};

/* The 0.975 quantile of Student's t. */
double kk_student_t(uint64_t freedom);

/* The 95% interval of a mean. */
kk_interval kk_moments_interval(const kapasite_moments *moments);

/* Writes KK_SUMMARY_FIGURES of them. */
void kk_figures_set(double *figures, const kk_pool_summary *summary);

/* Of the summary whose figures start at `first`, over the batch's runs. Its KK_STATS_STEADY is by
 * that part's growth alone; kk_findings has the verdict on the whole. */
kk_pool_estimates kk_estimates_at(const kk_batch *batch, size_t first);

/* The same of one run's whole. */
kk_pool_estimates kk_estimates_of_run(const kk_batch *batch, size_t run);

/* The new requests a turn, over the batch's runs. */
double kk_request_rate_of(const kk_batch *batch);

/* Any one figure over the runs. A NAN in a run is left out. */
kk_interval kk_figure_over_runs(const kk_batch *batch, size_t figure);

#endif
