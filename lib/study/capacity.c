/* The search strides away from a first guess until the targets change sides, and then halves the
 * gap. If the answer is a close call, it is all done again from there with longer runs. */
#include "study/capacity.h"

#include <math.h>

enum {
    MOST_RETREATS = 8,
    ENOUGH_FOR_QUANTILE = 500
};

static const double usual_fullness = 0.8, reach = 1024;
static const double resolution = 1.005, exact_resolution = 1.00001, tolerance = 1.02;

typedef struct bracket {
    kk_trials trials;
    double lowest, highest; /* factors worth trying */
    double met, missed;     /* 0 for none yet */
    kk_headroom result;
} bracket;

static kk_trial try_traffic(const bracket *b, double factor) {
    const kk_variant variant = {kk_as_given(b->trials.study).sizes, factor};
    return kk_try_if_possible(&b->trials, variant);
}

static void try_factor(bracket *b, double factor) {
    const kk_trial tried = try_traffic(b, factor);
    *(tried.misses == 0 ? &b->met : &b->missed) = factor;
    *(tried.misses == 0 ? &b->result.achieved : &b->result.beyond) = tried;
}

static bool is_closed_in(const bracket *b) {
    return b->met != 0 && b->missed != 0;
}

static void search_from(bracket *b, double factor, double stride) {
    b->met = b->missed = 0;
    try_factor(b, factor);
    while (!is_closed_in(b) && factor > b->lowest && factor < b->highest) {
        factor = b->met != 0 ? fmin(factor * stride, b->highest) : fmax(factor / stride, b->lowest);
        try_factor(b, factor);
        stride *= stride;
    }
    while (is_closed_in(b) &&
           b->missed >
               b->met * (b->result.achieved.is_by_formula ? exact_resolution : resolution)) {
        try_factor(b, sqrt(b->met * b->missed));
    }
}

static bool is_settled(const bracket *b) {
    if (!is_closed_in(b)) {
        return true;
    }
    const kk_trial more =
        b->result.beyond.is_clear ? b->result.beyond : try_traffic(b, b->met * tolerance);
    if (more.misses == 0 || !more.is_clear) {
        return false;
    }
    const kk_trial less =
        b->result.achieved.is_clear ? b->result.achieved : try_traffic(b, b->met / tolerance);
    return less.misses == 0 && less.is_clear;
}

/* A run of a fixed length with a handful of requests could meet any target by luck. */
static double lightest_traffic(kk_study *study, double guess) {
    const kk_variant variant = {kk_as_given(study).sizes, guess};
    const double rate = kk_outlook_of(study, variant).demand.request_rate;
    if (kk_chooses_length(study) || rate == 0) {
        return guess / reach;
    }
    const double share = ENOUGH_FOR_QUANTILE / (rate * (double)study->given.turns);
    return guess * fmax(fmin(share, 0.25), 1 / reach);
}

/* With a schedule a quantile depends on the run's length, so that must not follow the traffic. */
static void fix_length(kk_study *study, double traffic) {
    const kk_outlook outlook =
        kk_outlook_of(study, (kk_variant){kk_as_given(study).sizes, traffic});
    study->given = kk_first_length(study, &outlook, 0, 0);
    study->options.flags &= ~(uint32_t)(KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP);
}

static void search_until_settled(bracket *b, double guess) {
    b->lowest = lightest_traffic(b->trials.study, guess);
    b->highest = guess * reach;
    search_from(b, guess, 1.125);
    for (;;) {
        const kk_headroom *found = &b->result;
        b->result.doubts = (found->achieved.doubts | found->beyond.doubts) & KK_DOUBT_APPROXIMATE;
        if (is_settled(b)) {
            return;
        }
        if (found->doubts != 0 || !kk_trials_lengthen(&b->trials, 6, 1)) {
            b->result.doubts |= KK_DOUBT_CLOSE_CALL | found->achieved.doubts;
            return;
        }
        search_from(b, b->met, resolution * resolution);
    }
}

/* Deadlocks grow rare only slowly as the traffic falls. */
static void retreat_from_storms(bracket *b) {
    const double stride = b->trials.study->subject.can_deadlock ? 1.15 : tolerance;
    for (int step = 0; b->met != 0; step++) {
        const kk_variant variant = {kk_as_given(b->trials.study).sizes, b->met};
        if (!kk_collapses_later(&b->trials, variant)) {
            return;
        }
        const kk_trial lighter = try_traffic(b, b->met / stride);
        if (step == MOST_RETREATS || lighter.misses != 0) {
            b->result.doubts |= KK_DOUBT_CLOSE_CALL;
            return;
        }
        b->missed = b->met;
        b->met /= stride;
        b->result.achieved = lighter;
        b->result.beyond = kk_collapse(&b->trials);
    }
}

kk_headroom kk_study_capacity(kk_study *study) {
    bracket b = {.trials = kk_trials_start(study), .result.hindrance.limit = KK_NO_LIMIT};
    if (study->status != KAPASITE_OK) {
        return b.result;
    }
    const double load = kk_outlook_of(study, kk_as_given(study)).load;
    const double guess = load > 0 ? usual_fullness / load : 1;
    if (study->story.has_events) {
        fix_length(study, guess);
    }
    kk_trial ideal = kk_try_without_limits(&b.trials, guess);
    while (ideal.misses != 0 && !ideal.is_clear && kk_trials_lengthen(&b.trials, 1, 1)) {
        ideal = kk_try_without_limits(&b.trials, guess);
    }
    if (ideal.misses != 0) {
        b.result.beyond = ideal;
        b.result.doubts = ideal.is_clear ? 0U : KK_DOUBT_CLOSE_CALL;
        b.result.hindrance = kk_hindrance_without_limits(&ideal);
        return b.result;
    }
    if (load > 0) {
        search_until_settled(&b, guess);
        retreat_from_storms(&b);
    } else {
        try_factor(&b, 1);
    }
    const kk_variant found = {kk_as_given(study).sizes, b.met};
    if (b.met != 0) {
        b.result.request_rate = kk_study_weigh(study, found, study->story.settled).request_rate;
    }
    if (b.missed != 0) {
        b.result.hindrance = kk_limit_in_the_way(&b.trials, b.missed);
    }
    b.result.factor = b.met;
    b.result.beyond_factor = b.missed;
    b.result.is_unbounded = b.missed == 0;
    b.result.length = b.result.achieved.length;
    b.result.is_by_formula = b.result.achieved.is_by_formula;
    return b.result;
}
