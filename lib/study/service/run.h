/* One run for a study, and the figures that it leaves: a sheet for each part, and then each
 * account's means. */
#ifndef KAPASITE_STUDY_SERVICE_RUN_H
#define KAPASITE_STUDY_SERVICE_RUN_H

#include "study/report.h"
#include "study/service/subject.h"

/* Where things are on a sheet, after the summary's figures. */
enum {
    KK_SHEET_FIGURES = KK_SUMMARY_FIGURES,
    KK_SHEET_BLOCKED_ON = KK_SHEET_FIGURES + KK_FIGURES,
    KK_SHEET_BLOCKED_SHARE,
    KK_SHEET_SIZE
};

/* The first figure of the account at a place in the plan's `reached`. */
static inline size_t kk_account_figure(const uint32_t *counts, size_t place) {
    return kk_sheets_in(counts) * KK_SHEET_SIZE + place * KK_USES;
}

/* As kk_subject::run. */
kapasite_status kk_run_service(const void *model, kk_run *run);

#endif
