/* One run for a study, and the figures that it leaves: a **sheet** for each part, and then each
 * account's means. */
#ifndef KAPASITE_STUDY_SERVICE_OUTCOME_H
#define KAPASITE_STUDY_SERVICE_OUTCOME_H

#include "sim/service/engine/readout.h"
#include "study/estimates.h"

#include <kapasite/service_study.h>

/* Where things are on a sheet, after the summary's figures. */
enum {
    KK_SHEET_FIGURES = KK_SUMMARY_FIGURES,
    KK_SHEET_BLOCKED_ON = KK_SHEET_FIGURES + KK_FIGURES,
    KK_SHEET_BLOCKED_SHARE,
    KK_SHEET_SIZE
};

/* The sheets are in the order of kk_part, and then of ids. */
static inline size_t kk_sheet_of(const kk_service *model, uint32_t part, uint32_t id) {
    size_t sheet = id;
    for (uint32_t before = KK_PART_TRAFFIC; before < part; before++) {
        sheet += kk_count_of(model, before);
    }
    return sheet;
}

static inline size_t kk_sheets_in(const kk_service *model) {
    return kk_sheet_of(model, KK_PART_CHANGE, 1);
}

/* The first figure of the account at a place in the plan's `reached`. */
static inline size_t kk_account_figure(const kk_service *model, size_t place) {
    return kk_sheets_in(model) * KK_SHEET_SIZE + place * KK_USES;
}

/* What all of a study's runs have in common. */
typedef struct kk_brief {
    const kk_service *model;
    const kk_plan *plan;
    kk_service_config config;
    bool lasts_as_replay; /* so a run is shorter by as much as its traffic is faster */
    const kk_pool_target *targets;
    const kk_service_target *about; /* for each target */
    size_t target_count;
} kk_brief;

/* As kk_subject::run. */
kapasite_status kk_run_service(const kk_brief *brief, const kk_run_order *order,
                               kk_outcome *outcome);

#endif
