/* The search for the most traffic. */
#include "core/elementary.h"
#include "study/question.h"

/* Each rung has this much less traffic than the one below, which only a formula can tell. */
#define RUNG 0x1p-20

enum {
    ENOUGH_FOR_QUANTILE = 500
};

/* As logarithms: how far from its first guess the search goes, and then as in kk_ladder. */
static const double reach = 7, stride = 0.03, resolution = 0.0025, tolerance = 0.0198;

typedef struct scaler {
    double guess;
    double clients; /* if all traffic is closed; else 0 */
} scaler;

static kk_variant with_traffic(void *context, int64_t rung) {
    const scaler *s = context;
    const double factor = s->guess * kapasite_exp(-(double)rung * RUNG);
    return (kk_variant){.traffic = s->clients > 0 ? fmax(floor(s->clients * factor), 1) / s->clients
                                                  : factor};
}

/* A run of a given length with a handful of requests could meet any target by luck. */
static int64_t highest_rung(const kk_study *study, const kk_estimate *estimate, double guess) {
    const double requests = estimate->first.groups[0].rate * guess * (double)study->given.turns;
    const double folds = kk_chooses_length(study) || requests <= 0
                             ? reach
                             : kapasite_log(requests / ENOUGH_FOR_QUANTILE);
    return (int64_t)(fmin(fmax(folds, 1.4), reach) / RUNG);
}

static void report_capacity(kk_question *question, const kk_ladder *ladder,
                            const kk_bracket *bracket) {
    kk_study *study = &question->study;
    kk_service_findings *found = &question->report->findings;
    kk_report_on(question, bracket->answer);
    if (bracket->runner_up == NULL || !kk_study_ok(study)) {
        found->flags |= KK_REPORT_AT_LEAST;
        return;
    }
    const double possible = with_traffic(ladder->context, bracket->missed + 1).traffic;
    const bool is_sharp = bracket->runner_up->ruling == KK_MISSES;
    kk_judgement *beyond =
        is_sharp
            ? NULL
            : kk_judge(study, with_traffic(ladder->context, bracket->missed), kk_usual_work(study));
    kk_judgement *miss = beyond != NULL && !kk_meets(beyond) ? beyond : bracket->runner_up;
    kk_report_hindrance(question, kk_limit_in_the_way(study, miss), NULL);
    kk_report_what_if(question,
                      (kk_service_what_if){.fix = KK_FIX_TRAFFIC, .value = miss->variant.traffic},
                      miss);
    found->doubts = kk_doubts_of_search(bracket, is_sharp || bracket->met - bracket->missed <=
                                                                 ladder->tolerance * 3 / 2);
    found->most_possible = is_sharp ? found->factor : possible;
    found->candidates = bracket->tried;
    kk_judgement_release(beyond);
}

/* The figures are then of the model's own traffic. */
static void report_obstacle(kk_question *question, kk_judgement *as_it_is, kk_hindrance hindrance,
                            const kk_judgement *miss) {
    kk_service_findings *found = &question->report->findings;
    kk_report_on(question, as_it_is);
    kk_report_hindrance(question, hindrance, miss);
    found->flags &= ~(uint32_t)KK_REPORT_MEETS_GOAL;
    found->doubts = miss->ruling != KK_MISSES ? KK_DOUBT_CLOSE_CALL : 0U;
    found->factor = found->rate = 0;
}

/* Where the range holds the model's own traffic, the answer agrees with a study of just that. */
static void try_own_traffic(kk_study *study, const kk_ladder *ladder, kk_bracket *bracket) {
    if (bracket->answer == NULL || bracket->answer->variant.traffic >= 1 ||
        with_traffic(ladder->context, bracket->missed).traffic <= 1) {
        return;
    }
    kk_judgement *j = kk_judge(study, KK_AS_IT_IS, 0);
    kk_judge_in_full(study, j, kk_most_work(study));
    kk_prove(study, j, kk_most_work(study));
    if (kk_meets(j)) {
        kk_judgement_release(bracket->answer);
        bracket->answer = j;
    } else {
        kk_judgement_release(j);
    }
}

static void search_traffic(kk_question *question, kk_judgement *as_it_is,
                           const kk_judgement *ideal) {
    kk_study *study = &question->study;
    const kk_estimate *estimate = &as_it_is->estimate;
    const bool has_limits = estimate->peak_load > 0;
    scaler s = {has_limits ? kk_guess_traffic(study, estimate) : 1,
                study->subject.is_closed ? estimate->first.clients : 0};
    const kk_ladder ladder = {with_traffic,
                              &s,
                              .lowest = has_limits ? -(int64_t)(reach / RUNG) : 0,
                              .highest = highest_rung(study, estimate, s.guess),
                              .stride = (int64_t)(stride / RUNG),
                              .resolution = (int64_t)(resolution / RUNG),
                              .blur = (int64_t)(tolerance / 2.5 / RUNG),
                              .tolerance = (int64_t)(tolerance / RUNG),
                              .budget = 1.5 * kk_most_work(study),
                              .is_last = true};
    kk_bracket bracket = kk_search(study, &ladder);
    try_own_traffic(study, &ladder, &bracket);
    if (bracket.answer != NULL) {
        report_capacity(question, &ladder, &bracket);
        question->report->findings.flags |= has_limits ? 0U : KK_REPORT_NO_LIMITS;
    } else if (!kk_meets(ideal)) {
        report_obstacle(question, as_it_is, kk_hindrance_without_limits(ideal), ideal);
    } else if (bracket.runner_up != NULL) {
        report_obstacle(question, as_it_is, kk_limit_in_the_way(study, bracket.runner_up),
                        bracket.runner_up);
    }
    kk_bracket_release(&bracket);
}

void kk_answer_capacity(kk_question *question) {
    kk_study *study = &question->study;
    kk_judgement *as_it_is = kk_judgement_start(study, KK_AS_IT_IS, 0);
    const double load = as_it_is != NULL ? as_it_is->estimate.peak_load : 0;
    kk_judgement *ideal = kk_judge_without_limits(study, load > 0 ? 1 / load : 1);
    kk_report_without_limits(question, ideal);
    if (as_it_is != NULL && ideal != NULL && ideal->ruling != KK_MISSES && kk_study_ok(study)) {
        search_traffic(question, as_it_is, ideal);
    } else if (as_it_is != NULL && ideal != NULL) {
        report_obstacle(question, as_it_is, kk_hindrance_without_limits(ideal), ideal);
    }
    kk_judgement_release(ideal);
    kk_judgement_release(as_it_is);
}
