/* A report, as the studies fill it in. */
#ifndef KAPASITE_STUDY_SERVICE_FINDINGS_H
#define KAPASITE_STUDY_SERVICE_FINDINGS_H

#include "study/service/outcome.h"

struct kk_service_report {
    kapasite_arena arena;
    kk_service *shape; /* a draft of the model, for its ids; what that points to may be gone */
    kk_plan *plan;

    kk_service_findings findings;
    kk_findings measurement;
    kk_pool_estimates *estimates;    /* by sheet */
    kk_interval *figures;            /* KK_FIGURES for each sheet */
    kk_account *accounts;            /* as in the plan's `reached` */
    bool *has_requests;              /* by operation: some ended, with it as their endpoint */
    kk_service_pool_findings *pools; /* by id */

    kk_service_target_findings *targets;
    size_t target_count;
    KAPASITE_LIST(kk_service_what_if) what_ifs;
};

/* Checks the model, and makes an empty report of it. `out` receives NULL on failure. */
kapasite_status kk_report_create(const kk_service *model, size_t target_count,
                                 kk_service_report **out);

/* A failure shows in the arena. */
void kk_report_add_what_if(kk_service_report *report, kk_service_what_if what_if);

static inline const kk_pool_estimates *kk_estimates_in(const kk_service_report *report,
                                                       uint32_t part, uint32_t id) {
    return &report->estimates[kk_sheet_of(report->shape, part, id)];
}

static inline kk_interval kk_figure_in(const kk_service_report *report, uint32_t part, uint32_t id,
                                       uint32_t figure) {
    return report->figures[kk_sheet_of(report->shape, part, id) * KK_FIGURES + figure];
}

#endif
