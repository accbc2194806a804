#include "study/length.h"

#include "core/arithmetic.h"

#include <math.h>

enum {
    FEWEST_RUNS = 3,
    MOST_PULSED_RUNS = 32,
    ROWS_TO_SEE_SWINGS = 100,
    USUAL_PULSE_ROWS = 1000,
    MOST_PULSE_ROWS = 20000,
    ROWS_IN_TROUBLE = 20,
    REQUESTS_IN_ROW = 50
};

static const double usual_work = 600e3, greatest_work = 4e6;

double kk_greatest_allowance(const kk_study *study) {
    return greatest_work * study->options.effort;
}

double kk_usual_allowance(const kk_study *study) {
    return fmin(usual_work, kk_greatest_allowance(study) / 2);
}

double kk_turns_for(const kk_outlook *outlook, double allowance) {
    return outlook->cost_per_turn > 0 ? allowance / outlook->cost_per_turn : allowance;
}

static bool chooses_warmup(const kk_study *study) {
    return (study->options.flags & KK_STUDY_AUTO_WARMUP) != 0;
}

double kk_turns_needed(const kk_study *study, const kk_outlook *outlook) {
    if (study->story.has_events) {
        return 2 * outlook->fill;
    }
    const double span = fmax(outlook->span, outlook->tail_span / (double)study->options.runs);
    return fmax(span / 0.9, outlook->warmup + fmax(span, outlook->warmup));
}

/* To two figures, which read well where a turn is a decimal fraction of a second. */
static uint64_t rounded_up(double turns) {
    const uint64_t whole = (uint64_t)ceil(fmin(turns, (double)KK_MAX_TURNS));
    uint64_t place = 1;
    while (whole / place >= 100) {
        place *= 10;
    }
    return kapasite_min((whole + place - 1) / place * place, KK_MAX_TURNS);
}

static uint64_t warmup_within(const kk_study *study, const kk_outlook *outlook, uint64_t turns) {
    const uint64_t wanted = rounded_up(outlook->is_over_capacity ? outlook->fill : outlook->warmup);
    const uint64_t warmup = kapasite_min(kapasite_max(wanted, turns / 10), turns / 2);
    return study->story.has_events ? kapasite_min(warmup, study->story.first / 2) : warmup;
}

kk_length kk_length_of(const kk_study *study, const kk_outlook *outlook, double turns) {
    kk_length length = study->given;
    if (kk_chooses_length(study)) {
        /* A given warm-up leaves at least half of the turns, or as many as itself, to measure. */
        const double given = chooses_warmup(study) ? 0 : (double)length.warmup_turns;
        length.turns = rounded_up(fmax(fmax(turns, given + turns / 2), 2));
    }
    if (chooses_warmup(study)) {
        length.warmup_turns = warmup_within(study, outlook, length.turns);
    }
    return length;
}

double kk_longest_story(const kk_study *study, const kk_outlook *outlook) {
    return kk_turns_for(outlook, (study->chooses_runs ? 4 : 2) * kk_greatest_allowance(study));
}

kk_length kk_first_length(const kk_study *study, const kk_outlook *outlook, double allowance,
                          double most) {
    const double last = (double)study->story.last;
    if (study->story.has_events) {
        const double wanted = fmax(5 * last, kk_turns_for(outlook, kk_usual_allowance(study) / 20));
        const double affordable = kk_turns_for(outlook, kk_usual_allowance(study));
        const double filled = fmax(wanted, last + 2 * outlook->fill);
        return kk_length_of(study, outlook, fmax(fmin(filled, affordable), 1.5 * last));
    }
    const double filled =
        fmin(fmax(2.2 * outlook->fill, outlook->target_span / 2), kk_turns_for(outlook, most));
    const double least = 4 * outlook->demand.request.mean;
    return kk_length_of(study, outlook,
                        fmax(kk_turns_for(outlook, allowance), fmax(filled, least)));
}

/* With a schedule the figures are about that very span, and behind a growing queue there are no
 * times to doubt, only the failures. */
uint32_t kk_doubts_about(const kk_study *study, const kk_outlook *outlook, kk_length length,
                         double share) {
    if (study->subject.is_replay) {
        return 0;
    }
    if (outlook->is_over_capacity) {
        return (double)length.warmup_turns < outlook->collapse ? KK_DOUBT_SHORT_WARMUP : 0U;
    }
    if (study->story.has_events) {
        return (double)length.turns < outlook->fill * sqrt(share) ? KK_DOUBT_SHORT_WARMUP : 0U;
    }
    const double span = (double)(length.turns - length.warmup_turns);
    const double warmup = fmax(outlook->fill * sqrt(share), outlook->warmup * share);
    /* What a short warm-up leaves behind is lost in a long enough run. */
    const bool is_warm = (double)length.warmup_turns + span / 100 >= warmup;
    const bool saw_tail = span * (double)study->options.runs >= outlook->tail_span * share;
    return (span < outlook->span * share ? KK_DOUBT_SHORT_RUN : 0U) |
           (is_warm ? 0U : KK_DOUBT_SHORT_WARMUP) | (saw_tail ? 0U : KK_DOUBT_HEAVY_TAIL);
}

/* Brief trouble in a long run is over within one of the usual rows. */
static double shortest_row(const kk_story *story, double turns) {
    const double trouble =
        (double)(story->briefest != 0 ? story->briefest : story->last - story->first);
    const double usual = turns / USUAL_PULSE_ROWS;
    return trouble > 0 ? fmax(fmin(trouble / ROWS_IN_TROUBLE, usual), turns / MOST_PULSE_ROWS)
                       : usual;
}

/* A row needs enough requests to show a share of failures, and the calm needs several rows. */
static uint64_t row_turns_for(const kk_story *story, const kk_outlook *outlook, uint64_t turns) {
    const double rate = outlook->demand.request_rate;
    const double most = fmin((double)(story->calm_to - story->calm_from) / 8, (double)turns / 50);
    const double wanted = rate > 0 ? fmin(REQUESTS_IN_ROW / rate, most) : most;
    return rounded_up(fmax(fmax(wanted, shortest_row(story, (double)turns)), 1));
}

static void order_pulse(kk_run_order *order, const kk_story *story, const kk_outlook *outlook) {
    order->row_turns = story->has_events ? row_turns_for(story, outlook, order->turns)
                                         : kapasite_max(order->turns / ROWS_TO_SEE_SWINGS, 1);
    order->rows = (size_t)(order->turns / order->row_turns);
    const uint64_t watched = story->has_events
                                 ? (story->last / order->row_turns + order->rows - 1) / 2
                                 : order->warmup_turns / order->row_turns;
    order->watched_row = (size_t)kapasite_min(watched, order->rows);
}

void kk_fit_runs(kk_batch *batch, const kk_study *study, double allowance) {
    if (study->chooses_runs && study->story.has_events) {
        const double runs = (double)study->options.runs;
        const double affordable = ceil(runs * allowance / (batch->cost + 1));
        batch->runs = (size_t)fmin(fmax(affordable, FEWEST_RUNS), (double)batch->runs);
        batch->pulsed_runs = batch->runs;
    }
}

kk_batch kk_batch_of(const kk_study *study, const kk_outlook *outlook, kk_length length) {
    kk_batch batch = {
        .order = {.variant = outlook->variant,
                  .turns = length.turns,
                  .warmup_turns = length.warmup_turns},
        .runs = (size_t)study->options.runs,
        .cost = outlook->cost_per_turn * (double)length.turns,
        .attempts = outlook->attempts_per_turn * (double)length.turns,
    };
    if (study->story.has_events || !(outlook->is_surely_steady || outlook->is_over_capacity)) {
        order_pulse(&batch.order, &study->story, outlook);
        batch.pulsed_runs = (size_t)kapasite_min(batch.runs, MOST_PULSED_RUNS);
    }
    kk_fit_runs(&batch, study, kk_usual_allowance(study));
    return batch;
}
