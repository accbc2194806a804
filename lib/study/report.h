/* A study's report, as the questions fill it in. A part's figures are a **sheet** of a run's
 * figures. The whole service's is the first, and the rest follow in the order of kk_part and then
 * of ids. */
#ifndef KAPASITE_STUDY_REPORT_H
#define KAPASITE_STUDY_REPORT_H

#include "sim/service/engine/readout.h"
#include "study/figures.h"
#include "study/search.h"

struct kk_service_report {
    kapasite_arena arena;
    uint32_t counts[KK_PART_CACHE + 1]; /* of the parts that have sheets */

    kk_service_findings findings;
    kk_findings measurement;
    kk_pool_estimates *estimates; /* by sheet */
    kk_interval *figures;         /* KK_FIGURES for each sheet */
    kk_stretch *time_of;          /* by operation: its part of `time_parts` */
    KAPASITE_LIST(kk_time_part) time_parts;

    kk_service_pool_findings *pools; /* by id */
    uint32_t pool_count;
    kk_service_target_findings *targets;
    size_t target_count;
    KAPASITE_LIST(kk_service_what_if) what_ifs;
};

static inline size_t kk_sheet_of(const uint32_t *counts, uint32_t part, uint32_t id) {
    size_t sheet = id;
    for (uint32_t before = KK_PART_TRAFFIC; before < part; before++) {
        sheet += counts[before];
    }
    return sheet;
}

static inline size_t kk_sheets_in(const uint32_t *counts) {
    return kk_sheet_of(counts, KK_PART_CACHE + 1, 1);
}

static inline const kk_pool_estimates *kk_estimates_in(const kk_service_report *report,
                                                       uint32_t part, uint32_t id) {
    return &report->estimates[kk_sheet_of(report->counts, part, id)];
}

static inline kk_interval *kk_figure_in(const kk_service_report *report, uint32_t part, uint32_t id,
                                        uint32_t figure) {
    return &report->figures[kk_sheet_of(report->counts, part, id) * KK_FIGURES + figure];
}

/* A study, and the report that it is making. */
typedef struct kk_question {
    kk_study study;
    kk_service_report *report;
    /* Adds what only the engine's own figures tell, to a report that has all else of this
     * judgement. It may set the cause and the bottleneck, as a reading of the queues. It may be
     * NULL. */
    void (*read_parts)(struct kk_question *question, const kk_judgement *judgement);
} kk_question;

/* Makes an empty report, once the study has its subject. */
void kk_open_report(kk_question *question, const uint32_t *counts);

/* Ends the study. `out` receives the report, or NULL if the study has failed. */
kapasite_status kk_close_report(kk_question *question, kk_service_report **out);

/* Judges the variant in full if that is yet to be done, and makes its figures the report's. */
void kk_report_on(kk_question *question, kk_judgement *judgement);

/* Gives each target its time with no limits. */
void kk_report_without_limits(kk_question *question, const kk_judgement *ideal);

void kk_report_hindrance(kk_question *question, kk_hindrance hindrance, const kk_judgement *miss);

/* Adds a what-if, with how that variant fared against the targets. */
void kk_report_what_if(kk_question *question, kk_service_what_if named, kk_judgement *judgement);

/* Bits of kk_report_flag. */
uint32_t kk_flags_of(const kk_judgement *judgement);

/* The doubts about a search's answer. It is settled if the bracket is within the ladder's
 * tolerance. */
uint32_t kk_doubts_of_search(const kk_bracket *bracket, bool is_settled);

#endif
