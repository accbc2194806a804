#include "study/diagnosis.h"

#include "sim/times.h"
#include "study/length.h"
#include "study/measure.h"
#include "study/steadiness.h"

#include <math.h>

enum {
    ENOUGH_REQUESTS = 10000,
    TYPICAL_FIXES = 6
};

static const double negligible_gain = 0.02, notable_waiting = 0.1, nearly = 0.9,
                    notable_drift = 0.005, least_worth = 0.005;

/* The what-ifs of one diagnosis, all of the same length where that is affordable. */
typedef struct comparison {
    kk_study *study;
    kk_length length;
    kk_length wary;       /* for a what-if that may collapse, as the model does only later */
    double cost_per_turn; /* as it is */
    uint64_t reached;     /* by every run so far */
} comparison;

/* As if the batch had all the study's runs. */
static double successes_in_latest(const kk_study *study) {
    return KK_OVER_RUNS(study, succeeded).mean * (double)study->options.runs;
}

/* Until gains are worked out, `gain` holds the successes. */
static void describe_latest(kk_fix *fix, const kk_study *study, const kk_outlook *outlook) {
    fix->result = (kk_what_if){.goodput = KK_OVER_RUNS(study, goodput).mean,
                               .gain = successes_in_latest(study),
                               .mean_in_flight = KK_OVER_RUNS(study, mean_in_flight).mean,
                               .peak_in_flight = KK_OVER_RUNS(study, peak_in_flight).mean,
                               .latency_mean = KK_OVER_RUNS(study, latency_mean).mean,
                               .latency_p99 = KK_OVER_RUNS(study, latency_p99).mean};
    fix->failed_share = KK_OVER_RUNS(study, failed_share).mean;
    const kk_steadiness backlog = kk_steadiness_of(study, outlook);
    fix->is_steady = backlog.is_steady;
    fix->is_deadlocked = backlog.is_deadlocked;
}

/* A run that was cut short is whole only up to the boundary before. */
static void note_early_ends(comparison *c) {
    for (size_t run = 0; run < c->study->batch.runs; run++) {
        const kk_outcome *outcome = &c->study->outcomes[run];
        if (outcome->is_cut_short) {
            c->reached = kapasite_min(c->reached, kapasite_max(outcome->turn, 1) - 1);
        }
    }
}

/* Unhindered, closed clients can ask thousands of times as often. Then a shorter run will do or,
 * where a schedule fixes the length, one run. */
static kk_batch affordable_batch(const comparison *c, const kk_outlook *outlook) {
    const kk_study *study = c->study;
    const double allowance = kk_usual_allowance(study) / 4;
    kk_batch batch = kk_batch_of(study, outlook, outlook->is_surely_steady ? c->length : c->wary);
    kk_fit_runs(&batch, study, allowance);
    if (!kk_chooses_length(study) || outlook->cost_per_turn <= 2 * c->cost_per_turn) {
        return batch;
    }
    if (study->story.has_events) {
        batch.runs = batch.pulsed_runs = batch.cost > 4 * allowance ? 1 : batch.pulsed_runs;
        return batch;
    }
    return kk_batch_of(study, outlook, kk_first_length(study, outlook, allowance, 4 * allowance));
}

static void try_fix(comparison *c, kk_fix *fix, kk_variant variant) {
    const kk_outlook outlook = kk_outlook_of(c->study, variant);
    const kk_batch batch = affordable_batch(c, &outlook);
    kk_study_run(c->study, batch);
    describe_latest(fix, c->study, &outlook);
    note_early_ends(c);
    const double measured = (double)(batch.order.turns - batch.order.warmup_turns);
    fix->result.gain *= (double)(c->length.turns - c->length.warmup_turns) / measured;
}

static bool changes_anything(const kk_subject *subject, const uint64_t *sizes) {
    for (size_t limit = 0; limit < subject->limit_count; limit++) {
        if (sizes[limit] != KK_AS_GIVEN && subject->limits[limit] != KK_LIMIT_ABSENT) {
            return true;
        }
    }
    return false;
}

static void try_all(comparison *c, kk_baseline *base, kk_fix *fixes, size_t count) {
    try_fix(c, &base->no_limits, kk_without_limits(c->study));
    for (size_t i = 0; i < count; i++) {
        if (changes_anything(&c->study->subject, fixes[i].sizes)) {
            try_fix(c, &fixes[i], (kk_variant){fixes[i].sizes, 1});
        }
    }
}

/* An outage leaves nothing to spare. */
static double load_lifted_by(const kk_study *study, const uint64_t *sizes) {
    double load = 0;
    for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
        const bool is_outage = study->subject.limits[limit] == KK_LIMIT_OUTAGES;
        const double fullness = is_outage ? 1 : kk_fullness_of(&study->loads[limit]);
        load = sizes[limit] != KK_AS_GIVEN ? fmax(load, fullness) : load;
    }
    return load;
}

/* The floors keep the gain over a collapsed model finite. */
static void work_out_gains(kk_study *study, kk_baseline *base, kk_fix *fixes, size_t count,
                           double as_is) {
    const double scale = fmax(fmax(as_is, base->no_limits.result.gain / 100), 1);
    base->has_evidence =
        as_is != 0 || base->no_limits.result.gain != 0 || base->no_limits.failed_share != 0;
    base->as_is.result.gain = 0;
    base->no_limits.result.gain = (base->no_limits.result.gain - as_is) / scale;
    kk_study_weigh(study, kk_as_given(study), study->story.settled);
    for (size_t i = 0; i < count; i++) {
        const uint64_t *sizes = fixes[i].sizes;
        if (changes_anything(&study->subject, sizes)) {
            fixes[i].result.gain = (fixes[i].result.gain - as_is) / scale;
        } else {
            fixes[i] = base->as_is;
            fixes[i].changes_nothing = true;
        }
        fixes[i].sizes = sizes;
        fixes[i].load = load_lifted_by(study, sizes);
    }
}

static void measure_as_is(kk_study *study, kk_baseline *base) {
    base->findings = kk_study_measure(study, kk_as_given(study));
    const kk_outlook outlook = kk_outlook_of(study, kk_as_given(study));
    describe_latest(&base->as_is, study, &outlook);
    base->length = (kk_length){base->findings.turns, base->findings.warmup_turns};
    base->doubts = base->findings.doubts;
    base->requests = 0;
    for (size_t run = 0; run < study->batch.runs; run++) {
        base->requests += (uint64_t)study->outcomes[run].requests;
    }
    base->mostly_times_out =
        KK_OVER_RUNS(study, timed_out).mean > KK_OVER_RUNS(study, rejected).mean;
}

/* A model that takes long to fill, or to collapse, does better in a short run than it should. */
static void heed_drift(comparison *c, kk_fix *brief, const kk_baseline *base) {
    const double goodput = base->as_is.result.goodput;
    if (fabs(brief->result.goodput - goodput) <= notable_drift * goodput) {
        return;
    }
    brief->result.gain = goodput * (double)(c->length.turns - c->length.warmup_turns) *
                         (double)c->study->options.runs;
    if (!base->as_is.is_steady || base->as_is.failed_share > KK_TOLERATED_FAILURES) {
        c->wary = (kk_length){base->findings.turns, base->findings.warmup_turns};
    }
}

/* Gains need far fewer requests than the latency of the model as it is. Returns the turns that
 * every run reached. */
static uint64_t compare(kk_study *study, kk_baseline *base, kk_fix *fixes, size_t count) {
    measure_as_is(study, base);
    const kk_outlook outlook = kk_outlook_of(study, kk_as_given(study));
    const double usual = kk_usual_allowance(study);
    comparison c = {study, base->length, base->length, outlook.cost_per_turn, UINT64_MAX};
    note_early_ends(&c);
    const kk_kept_batch kept = kk_study_set_aside(study);
    kk_fix as_is = base->as_is;
    if (kk_chooses_length(study)) {
        if (!study->story.has_events) {
            base->length = c.length = c.wary = kk_first_length(study, &outlook, usual / 4, usual);
        }
        try_fix(&c, &as_is, outlook.variant);
        heed_drift(&c, &as_is, base);
    }
    try_all(&c, base, fixes, count);
    work_out_gains(study, base, fixes, count, as_is.result.gain);
    kk_study_restore(study, kept);
    return c.reached;
}

kk_baseline kk_study_fixes(kk_study *study, kk_fix *fixes, size_t count) {
    kk_baseline base = {0};
    if (study->status != KAPASITE_OK) {
        return base;
    }
    study->options.max_requests = (study->options.max_requests + TYPICAL_FIXES - 1) / TYPICAL_FIXES;
    const uint64_t reached = compare(study, &base, fixes, count);
    if (reached < base.length.turns) {
        base.flags = KK_DIAGNOSIS_CUT_SHORT;
        study->given.turns = reached;
        study->options.flags &= ~(uint32_t)KK_STUDY_AUTO_LENGTH;
        if (reached <=
            ((study->options.flags & KK_STUDY_AUTO_WARMUP) != 0 ? 1 : study->given.warmup_turns)) {
            base.has_evidence = false;
            return base;
        }
        compare(study, &base, fixes, count);
    }
    base.flags |= base.as_is.is_steady ? KK_DIAGNOSIS_STEADY : 0U;
    base.flags |= base.requests < ENOUGH_REQUESTS ? KK_DIAGNOSIS_FEW_REQUESTS : 0U;
    return base;
}

size_t kk_busiest_limits(kk_study *study, size_t *limits, size_t most) {
    const size_t count = study->subject.limit_count;
    double *fullness = kk_study_allocate(study, count, sizeof *fullness);
    if (fullness == NULL) {
        return 0;
    }
    const kk_outlook outlook = kk_outlook_of(study, kk_as_given(study));
    const double allowance = kk_usual_allowance(study) / 20;
    const kk_length length = kk_first_length(study, &outlook, allowance, 4 * allowance);
    kk_study_run(study, kk_batch_of(study, &outlook, length));
    for (size_t limit = 0; limit < count; limit++) {
        const kk_load *load = &study->loads[limit];
        fullness[limit] =
            load->capacity > 0 ? fmax(kk_fullness_of(load), kk_usage_of(study, limit).share) : -1;
    }
    const size_t listed = kk_highest_of(fullness, count, limits, most);
    kk_study_release(study, fullness, count, sizeof *fullness);
    return listed;
}

kk_what_if kk_result_of(const kk_baseline *baseline, const kk_fix *fix) {
    kk_what_if result = fix->result;
    const double as_is = baseline->as_is.result.goodput;
    if (as_is > 0 && as_is < baseline->no_limits.result.goodput / 100) {
        result.gain = result.goodput / as_is - 1;
    }
    return result;
}

bool kk_serves_all(const kk_baseline *baseline) {
    return baseline->no_limits.result.gain < negligible_gain && baseline->as_is.is_steady;
}

bool kk_is_retry_storm(const kk_baseline *baseline, const kk_fix *fewer_retries) {
    const double gain = fewer_retries->result.gain;
    const bool stays_down =
        !baseline->as_is.is_steady || baseline->findings.recovery == KK_RECOVERY_NEVER;
    return gain >= negligible_gain && fewer_retries->is_steady &&
           (stays_down || gain >= baseline->no_limits.result.gain / 2);
}

/* A steady fix beats one that is not, whatever a short run made of their gains. */
static double worth_of(const kk_baseline *baseline, const kk_fix *fix, bool by_latency) {
    if (by_latency) { /* the latency behind a growing queue is only that of the lucky */
        return fix->is_steady
                   ? 1 - kk_ratio(fix->result.latency_mean, baseline->as_is.result.latency_mean)
                   : 0;
    }
    return fix->result.gain + (fix->is_steady && !baseline->as_is.is_steady ? 1 : 0);
}

size_t kk_bottleneck_among(const kk_baseline *baseline, const kk_fix *fixes, size_t count,
                           size_t favourite) {
    const bool by_latency =
        kk_serves_all(baseline) && baseline->as_is.failed_share <= KK_TOLERATED_FAILURES;
    if (by_latency && worth_of(baseline, &baseline->no_limits, true) < notable_waiting) {
        return KK_NO_FIX;
    }
    double most = 0;
    for (size_t i = 0; i < count; i++) {
        most = fmax(most, worth_of(baseline, &fixes[i], by_latency));
    }
    if (kk_serves_all(baseline) && most <= 0.001) {
        return KK_NO_FIX;
    }
    if (favourite != KK_NO_FIX && most >= least_worth &&
        worth_of(baseline, &fixes[favourite], by_latency) >= nearly * most) {
        return favourite;
    }
    size_t cause = KK_NO_FIX;
    for (size_t i = 0; i < count; i++) {
        const bool is_near =
            most < least_worth || worth_of(baseline, &fixes[i], by_latency) >= nearly * most;
        cause = is_near && (cause == KK_NO_FIX || fixes[i].load > fixes[cause].load) ? i : cause;
    }
    return cause;
}
