#include "study/steadiness.h"

#include "sim/figures.h"
#include "study/interval.h"

#include <math.h>

/* Rows catch a swing short of its peak. */
static const double unseen_peaks = 1.5;

typedef struct growth {
    kk_interval backlog;
    double attempts;
    double swing; /* a run's greatest fall from a peak, on the mean */
} growth;

static double swing_from(const kk_study *study, size_t from_row) {
    kk_moments falls = {0};
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        const kk_pulse *pulse = study->outcomes[run].pulse;
        double peak = 0, fall = 0;
        for (size_t row = from_row; row < study->batch.rows; row++) {
            peak = fmax(peak, pulse[row].backlog);
            fall = fmax(fall, peak - pulse[row].backlog);
        }
        kk_moments_add(&falls, fall);
    }
    return falls.mean;
}

static growth growth_between(const kk_study *study, size_t from_row, size_t to_row) {
    kk_moments backlog = {0}, attempts = {0};
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        const kk_pulse *pulse = study->outcomes[run].pulse;
        kk_moments_add(&backlog, pulse[to_row].backlog - pulse[from_row].backlog);
        kk_moments_add(&attempts, pulse[to_row].attempts - pulse[from_row].attempts);
    }
    return (growth){kk_moments_interval(&backlog), attempts.mean, swing_from(study, from_row)};
}

static growth final_growth(const kk_study *study) {
    const kk_batch *batch = &study->batch;
    const bool has_events = study->story.has_events;
    if (has_events && batch->pulsed_runs != 0 &&
        study->story.last / batch->order.row_turns + 2 < batch->rows) {
        const size_t last_change = (size_t)(study->story.last / batch->order.row_turns);
        return growth_between(study, (last_change + batch->rows - 1) / 2, batch->rows - 1);
    }
    return (growth){KK_OVER_RUNS(study, backlog_growth), KK_OVER_RUNS(study, attempts).mean,
                    has_events ? 0 : swing_from(study, 0)};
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
    const growth grown = final_growth(study);
    const double chance = fmax(kk_chance_growth(grown.attempts), unseen_peaks * grown.swing);
    found.is_steady = grown.backlog.mean <= chance;
    found.is_clear = found.is_steady
                         ? grown.backlog.mean <= chance / 4
                         : grown.backlog.low > chance || grown.backlog.mean > 4 * chance;
    return found;
}
