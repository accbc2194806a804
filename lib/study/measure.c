#include "study/measure.h"

#include "sim/figures.h"
#include "study/interval.h"
#include "study/length.h"
#include "study/recovery.h"
#include "study/steadiness.h"

#include <math.h>

enum {
    RESAMPLES = 39, /* the range of so many holds a fortieth 95 times in 100 */
    PLENTY_OF_SAMPLES = 100000
};

static const double wanted_margin = 0.03;

static double latency_margin(const kk_study *study) {
    return fmax(kk_margin_of(KK_OVER_RUNS(study, latency_mean)),
                kk_margin_of(KK_OVER_RUNS(study, latency_p99)));
}

static bool serves_enough(const kk_study *study) {
    const double succeeded = KK_OVER_RUNS(study, succeeded).mean;
    return succeeded > 0 && KK_OVER_RUNS(study, failed_share).mean <= KK_TOLERATED_FAILURES;
}

static void find_doubts(kk_findings *findings, const kk_study *study, const kk_outlook *outlook) {
    const uint32_t doubts = kk_doubts_about(study, outlook, kk_length_of_latest(study), 1);
    findings->doubts |= doubts;
    findings->turns_needed = doubts != 0 ? kk_turns_needed(study, outlook) : 0;
    if (kk_chooses_length(study) && !study->story.has_events &&
        latency_margin(study) > wanted_margin) {
        findings->doubts |= KK_DOUBT_IMPRECISE;
    }
}

static kk_findings review(kk_study *study) {
    const kk_outlook outlook = kk_outlook_in_hindsight(study);
    const kk_steadiness backlog = kk_steadiness_of(study, &outlook);
    /* With open arrivals and capacity to spare, even the oldest is served in the end. */
    const bool empties = outlook.is_surely_steady && outlook.has_queue;
    const double starved = empties ? 0 : KK_OVER_RUNS(study, starved).mean;
    kk_findings findings = {.flags = (backlog.is_steady ? KK_FOUND_STEADY : 0U) |
                                     (outlook.is_over_capacity ? KK_FOUND_OVER_CAPACITY : 0U) |
                                     (starved >= 1 ? KK_FOUND_STARVATION : 0U),
                            .doubts = backlog.is_clear ? 0U : KK_DOUBT_CLOSE_CALL,
                            .turns = study->batch.order.turns,
                            .warmup_turns = study->batch.order.warmup_turns,
                            .runs = study->batch.runs,
                            .load = outlook.load,
                            .starved = starved >= 1 ? starved : 0};
    kk_find_recovery(&findings, study, &outlook);
    if (backlog.is_steady) {
        find_doubts(&findings, study, &outlook);
    } else if (outlook.is_over_capacity) {
        findings.doubts |= kk_doubts_about(study, &outlook, kk_length_of_latest(study), 1);
    }
    if (findings.flags == KK_FOUND_STEADY && findings.recovery <= KK_RECOVERY_COMPLETE &&
        serves_enough(study)) {
        findings.flags |= KK_FOUND_KEEPS_UP;
    }
    return findings;
}

/* A drain is followed to its end, and some way past it. */
static bool ends_too_soon(const kk_story *story, const kk_findings *findings) {
    const double back = (double)story->trouble_end + findings->recovery_turns.high;
    return story->has_events && story->next_setting == UINT64_MAX &&
           (findings->recovery == KK_RECOVERY_UNDER_WAY ||
            (findings->recovery == KK_RECOVERY_COMPLETE && back > 0.8 * (double)findings->turns));
}

/* Then its projection will have to do. */
static bool drains_past(const kk_story *story, const kk_findings *findings, double turns) {
    return findings->recovery == KK_RECOVERY_UNDER_WAY &&
           (double)story->trouble_end + findings->recovery_turns.low > turns;
}

/* The turns that would settle what the latest batch left open; 0 if it left nothing. */
static double turns_wanted(const kk_study *study, const kk_findings *findings) {
    const double turns = (double)findings->turns;
    double wanted = findings->turns_needed;
    if ((findings->doubts & KK_DOUBT_IMPRECISE) != 0) {
        const double excess = latency_margin(study) / wanted_margin;
        wanted = fmax(wanted, turns * 1.5 * excess * excess);
    }
    if ((findings->doubts & KK_DOUBT_CLOSE_CALL) != 0) {
        wanted = fmax(wanted, turns * 4);
    }
    if (ends_too_soon(&study->story, findings)) {
        const double back = (double)study->story.trouble_end + findings->recovery_turns.high;
        wanted = fmax(wanted, fmax(1.35 * back, 1.5 * turns));
    }
    return wanted > turns ? fmax(wanted, 2 * turns) : 0;
}

static kk_findings measure_for(kk_study *study, const kk_outlook *outlook, kk_length length) {
    kk_batch batch = kk_batch_of(study, outlook, length);
    batch.has_figures = true;
    kk_study_run(study, batch);
    return review(study);
}

/* Where arithmetic already knows that it is steady, it goes straight to the length needed. */
static kk_findings measure_until_settled(kk_study *study, kk_variant variant) {
    kk_outlook outlook = kk_outlook_of(study, variant);
    const double most = kk_greatest_allowance(study), usual = kk_usual_allowance(study);
    const double affordable =
        study->story.has_events ? kk_longest_story(study, &outlook) : kk_turns_for(&outlook, most);
    kk_length length =
        kk_first_length(study, &outlook, usual, outlook.is_over_capacity ? usual : most);
    if (outlook.is_surely_steady && kk_doubts_about(study, &outlook, length, 1) != 0) {
        const double needed = fmin(kk_turns_needed(study, &outlook), affordable);
        length = kk_length_of(study, &outlook, fmax(needed, (double)length.turns));
    }
    for (;;) {
        const kk_findings findings = measure_for(study, &outlook, length);
        const double next = fmin(turns_wanted(study, &findings), affordable);
        outlook = kk_outlook_in_hindsight(study);
        length = kk_length_of(study, &outlook, next);
        if (study->status != KAPASITE_OK || next < 1.3 * (double)findings.turns ||
            length.turns <= findings.turns || drains_past(&study->story, &findings, affordable)) {
            return findings;
        }
    }
}

static void insert_in_order(double *values, size_t count, double value) {
    for (; count > 0 && values[count - 1] > value; count--) {
        values[count] = values[count - 1];
    }
    values[count] = value;
}

static kk_interval range_of(const double *sorted, size_t count) {
    return count != 0 ? (kk_interval){sorted[count / 2], sorted[0], sorted[count - 1]}
                      : (kk_interval){0, 0, 0};
}

/* One run each, so only gross growth counts as overload. */
static void resample(kk_findings *findings, kk_study *study, kk_variant variant) {
    const kk_outlook outlook = kk_outlook_of(study, variant);
    const kk_kept_batch kept = kk_study_set_aside(study);
    const double turns = (double)findings->turns / (study->story.has_events ? 1 : 4);
    kk_batch batch = kk_batch_of(study, &outlook, kk_length_of(study, &outlook, turns));
    batch.runs = RESAMPLES;
    batch.pulsed_runs = 0;
    batch.attempts = 0;
    batch.order.resample = 1;
    kk_study_run(study, batch);
    double means[RESAMPLES], tails[RESAMPLES];
    size_t steady = 0;
    for (size_t run = 0; run < study->batch.runs; run++) {
        const kk_outcome *outcome = &study->outcomes[run];
        if (!outcome->is_cut_short && !outcome->is_deadlocked &&
            (study->story.has_events ||
             kk_is_steady(outcome->backlog_growth / 2, outcome->attempts))) {
            insert_in_order(means, steady, outcome->latency_mean);
            insert_in_order(tails, steady++, outcome->latency_p99);
        }
    }
    findings->resamples = RESAMPLES;
    findings->resampled_unsteady_share = (double)(RESAMPLES - steady) / RESAMPLES;
    findings->resampled_latency_mean = range_of(means, steady);
    findings->resampled_latency_p99 = range_of(tails, steady);
    kk_study_restore(study, kept);
}

kk_findings kk_study_measure(kk_study *study, kk_variant variant) {
    if (study->status != KAPASITE_OK) {
        return (kk_findings){0};
    }
    variant.sizes = variant.sizes != NULL ? variant.sizes : kk_as_given(study).sizes;
    kk_findings findings = measure_until_settled(study, variant);
    const size_t samples = study->subject.fewest_samples;
    if ((study->options.flags & KK_STUDY_RESAMPLE) != 0 && samples != 0 &&
        samples <= PLENTY_OF_SAMPLES && (findings.flags & KK_FOUND_STEADY) != 0) {
        resample(&findings, study, variant);
    }
    return findings;
}

kk_interval kk_study_figure(const kk_study *study, size_t figure) {
    kapasite_moments moments = {0};
    for (size_t run = 0; run < study->batch.runs; run++) {
        const double value = study->outcomes[run].figures[figure];
        if (!isnan(value)) {
            kapasite_moments_add(&moments, value);
        }
    }
    return kk_moments_interval(&moments);
}
