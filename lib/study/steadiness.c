#include "study/steadiness.h"

#include "sim/figures.h"
#include "study/interval.h"

#include <math.h>

/* Rows catch a swing short of its peak. */
static const double unseen_peaks = 1.5;

typedef struct growth {
    kk_interval backlog;
    double attempts;
} growth;

static bool was_watched(const kk_batch *batch) {
    return batch->pulsed_runs != 0 && batch->order.watched_row + 1 < batch->order.rows;
}

/* A run's greatest fall from a peak, on the mean. What drains after a change does not count. */
static double swing_of(const kk_study *study) {
    const kk_run_order *order = &study->batch.order;
    kapasite_moments falls = {0};
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        const kk_pulse *pulse = study->outcomes[run].pulse;
        double peak = 0, fall = 0;
        for (size_t row = study->story.has_events ? order->watched_row : 0; row < order->rows;
             row++) {
            peak = fmax(peak, pulse[row].backlog);
            fall = fmax(fall, peak - pulse[row].backlog);
        }
        kapasite_moments_add(&falls, fall);
    }
    return falls.mean;
}

static growth growth_of_whole(const kk_study *study) {
    const kk_batch *batch = &study->batch;
    if (!study->story.has_events || !was_watched(batch)) {
        return (growth){KK_OVER_RUNS(study, backlog_growth), KK_OVER_RUNS(study, attempts).mean};
    }
    kapasite_moments backlog = {0}, attempts = {0};
    for (size_t run = 0; run < batch->pulsed_runs; run++) {
        const kk_pulse *first = &study->outcomes[run].pulse[batch->order.watched_row];
        const kk_pulse *last = &study->outcomes[run].pulse[batch->order.rows - 1];
        kapasite_moments_add(&backlog, last->backlog - first->backlog);
        kapasite_moments_add(&attempts, last->attempts - first->attempts);
    }
    return (growth){kk_moments_interval(&backlog), attempts.mean};
}

static growth growth_at(const kk_study *study, size_t limit) {
    kapasite_moments backlog = {0}, attempts = {0};
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        kapasite_moments_add(&backlog, study->outcomes[run].trends[limit].growth);
        kapasite_moments_add(&attempts, study->outcomes[run].trends[limit].attempts);
    }
    return (growth){kk_moments_interval(&backlog), attempts.mean};
}

static kk_steadiness judge_growth(growth grown, double swing) {
    const double chance = fmax(kk_chance_growth(grown.attempts), unseen_peaks * swing);
    const double mean = grown.backlog.mean;
    return (kk_steadiness){.is_steady = mean <= chance,
                           .is_clear = mean <= chance / 4 || grown.backlog.low > chance ||
                                       mean > 4 * chance};
}

/* Beside busy parts, the growth of a quiet one is within the whole's chance. */
static kk_steadiness judge_whole_and_parts(const kk_study *study) {
    const double swing = swing_of(study);
    kk_steadiness found = judge_growth(growth_of_whole(study), swing);
    const size_t parts = was_watched(&study->batch) ? study->subject.limit_count : 0;
    for (size_t limit = 0; found.is_steady && limit < parts; limit++) {
        if (!study->loads[limit].is_closed) {
            const kk_steadiness part = judge_growth(growth_at(study, limit), swing);
            found.is_clear = part.is_clear && (found.is_clear || !part.is_steady);
            found.is_steady = part.is_steady;
        }
    }
    return found;
}

kk_steadiness kk_steadiness_of(const kk_study *study, const kk_outlook *outlook) {
    kk_steadiness found = {.is_clear = true};
    for (size_t run = 0; run < study->batch.runs; run++) {
        found.is_cut_short = found.is_cut_short || study->outcomes[run].is_cut_short;
        found.is_deadlocked = found.is_deadlocked || study->outcomes[run].is_deadlocked;
    }
    if (found.is_cut_short || found.is_deadlocked || outlook->is_over_capacity) {
        return found;
    }
    if (outlook->is_surely_steady && study->story.last < study->batch.order.turns) {
        found.is_steady = true;
        return found;
    }
    return judge_whole_and_parts(study);
}
