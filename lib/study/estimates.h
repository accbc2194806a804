/* For engines that report in kk_pool_summary: summaries as a study's outcomes and figures, and
 * those figures as estimates. */
#ifndef KAPASITE_STUDY_ESTIMATES_H
#define KAPASITE_STUDY_ESTIMATES_H

#include "study/study.h"

#include <kapasite/pool_replication.h>

enum {
    KK_SUMMARY_FIGURES = 38
};

/* Sets all that the summary of all traffic tells: every number but `starved`, and `is_cut_short`.
 */
void kk_outcome_set(kk_outcome *outcome, const kk_pool_summary *summary);

/* Writes KK_SUMMARY_FIGURES of them. */
void kk_figures_set(double *figures, const kk_pool_summary *summary);

/* Of the summary whose figures start at `first`, over the latest batch. Its KK_STATS_STEADY is by
 * that part's growth alone; kk_findings has the verdict on the whole. */
kk_pool_estimates kk_study_estimates_at(const kk_study *study, size_t first);

#endif
