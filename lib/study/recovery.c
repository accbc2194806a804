#include "study/recovery.h"

#include "sim/figures.h"
#include "study/interval.h"

#include <math.h>

enum {
    ROWS_IN_COLLAPSE = 20
};

/* What is watched in a row; also the most of each that is in range. */
typedef struct vitals {
    double backlog, latency, failed_share;
} vitals;

/* Rows from `from` to before `to`. */
typedef struct stretch {
    size_t from, to;
} stretch;

typedef struct watch {
    const kk_study *study;
    vitals range;
    stretch after; /* the trouble's end, up to the next setting */
} watch;

static kk_pulse gained_over(const kk_pulse *pulse, stretch rows) {
    const kk_pulse start = rows.from != 0 ? pulse[rows.from - 1] : (kk_pulse){0};
    const kk_pulse end = pulse[rows.to - 1];
    return (kk_pulse){end.backlog - start.backlog, end.attempts - start.attempts,
                      end.succeeded - start.succeeded, end.failed - start.failed,
                      end.latency_sum - start.latency_sum};
}

static vitals vitals_of(const kk_pulse *pulse, size_t row) {
    const kk_pulse gained = gained_over(pulse, (stretch){row, row + 1});
    return (vitals){pulse[row].backlog, kk_ratio(gained.latency_sum, gained.succeeded),
                    kk_ratio(gained.failed, gained.succeeded + gained.failed)};
}

static vitals worst_of(vitals worst, const kk_pulse *pulse, stretch rows) {
    for (size_t row = rows.from; row < rows.to; row++) {
        const vitals seen = vitals_of(pulse, row);
        worst = (vitals){fmax(worst.backlog, seen.backlog), fmax(worst.latency, seen.latency),
                         fmax(worst.failed_share, seen.failed_share)};
    }
    return worst;
}

/* With a little room, since clockwork has a range of no width. */
static vitals range_over(const kk_study *study, stretch calm) {
    vitals most = {0, 0, 0};
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        most = worst_of(most, study->outcomes[run].pulse, calm);
    }
    return (vitals){most.backlog + 1, most.latency * 1.05, most.failed_share + 0.01};
}

/* 1 for a row out of range, and -1 for one within it. A row in which nothing happens is neither. */
static int64_t score_of(const watch *w, const kk_pulse *pulse, size_t row) {
    const vitals seen = vitals_of(pulse, row);
    if (seen.backlog > w->range.backlog || seen.latency > w->range.latency ||
        seen.failed_share > w->range.failed_share) {
        return 1;
    }
    return seen.latency == 0 && seen.backlog != 0 ? 0 : -1;
}

/* Of the stretches that start by `latest_start`, the one in which rows out of range most outnumber
 * the rest; empty if there is none. */
static stretch worst_stretch(const watch *w, const kk_pulse *pulse, stretch rows,
                             size_t latest_start) {
    stretch worst = {rows.from, rows.from};
    int64_t most = 0, lead = 0;
    for (size_t row = rows.from, from = row; row < rows.to; row++) {
        if (row <= latest_start && lead <= 0) {
            lead = 0;
            from = row;
        }
        lead += score_of(w, pulse, row);
        if (lead > most) {
            most = lead;
            worst = (stretch){from, row + 1};
        }
    }
    return worst;
}

static size_t row_at(const kk_study *study, uint64_t turn) {
    return (size_t)kapasite_min(turn / study->batch.order.row_turns, study->batch.order.rows);
}

static stretch last_part(stretch rows, size_t parts) {
    return (stretch){rows.to - (rows.to - rows.from + parts - 1) / parts, rows.to};
}

/* Whether the settings end up no harder than they were in a calm that was steady. */
static bool returns_to_calm(kk_study *study, const kk_outlook *outlook) {
    const kk_story *story = &study->story;
    double loads[2] = {0, 0}, times[2] = {0, 0};
    for (size_t i = 0; i < 2; i++) {
        const uint64_t turn = i == 0 ? story->calm_from : story->trouble_end;
        times[i] = kk_study_weigh(study, outlook->variant, turn).request.mean;
        for (size_t limit = 0; limit < study->subject.limit_count; limit++) {
            loads[i] = fmax(loads[i], kk_fullness_of(&study->loads[limit]));
        }
    }
    return times[1] <= times[0] && (loads[1] == loads[0] || (loads[1] < loads[0] && loads[0] < 1));
}

static bool is_draining(const kk_pulse *pulse, stretch rows) {
    const kk_pulse gained = gained_over(pulse, last_part(rows, 2));
    return -gained.backlog > kk_chance_growth(gained.attempts) / 2;
}

/* A stretch that starts after the schedule is over is chance, unless it is a collapse. */
static stretch spell_in(const watch *w, const kk_pulse *pulse) {
    const kk_study *study = w->study;
    const stretch rows = {row_at(study, study->story.first), study->batch.order.rows};
    const stretch any = worst_stretch(w, pulse, rows, rows.to);
    const bool is_collapse = any.to == rows.to && any.to - any.from >= ROWS_IN_COLLAPSE;
    return is_collapse ? any : worst_stretch(w, pulse, rows, row_at(study, study->story.last) + 1);
}

static void find_worst_spell(kk_findings *findings, const watch *w) {
    const kk_study *study = w->study;
    const double row_turns = (double)study->batch.order.row_turns;
    kapasite_moments from = {0}, to = {0}, backlog = {0}, latency = {0}, failed = {0},
                     goodput = {0};
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        const kk_pulse *pulse = study->outcomes[run].pulse;
        const stretch spell = spell_in(w, pulse);
        if (spell.to == spell.from) {
            continue;
        }
        const vitals worst = worst_of((vitals){0, 0, 0}, pulse, spell);
        const kk_pulse gained = gained_over(pulse, spell);
        kapasite_moments_add(&from,
                             fmax((double)spell.from * row_turns, (double)study->story.first));
        kapasite_moments_add(&to, (double)spell.to * row_turns);
        kapasite_moments_add(&backlog, worst.backlog);
        kapasite_moments_add(&latency, worst.latency);
        kapasite_moments_add(&failed, kk_ratio(gained.failed, gained.succeeded + gained.failed));
        kapasite_moments_add(&goodput,
                             gained.succeeded / ((double)(spell.to - spell.from) * row_turns));
    }
    if (2 * from.count >= study->batch.pulsed_runs || findings->recovered_share < 1) {
        findings->spell_from = from.mean;
        findings->spell_to = to.mean;
        findings->spell_backlog = backlog.mean;
        findings->spell_latency = latency.mean;
        findings->spell_failed_share = failed.mean;
        findings->spell_goodput = goodput.mean;
    }
}

/* When a backlog that is still shrinking at the end would be back in range, at that pace. */
static double projected_end(const watch *w, const kk_pulse *pulse) {
    const stretch lately = last_part(w->after, 2);
    const double pace = -gained_over(pulse, lately).backlog / (double)(lately.to - lately.from);
    const double left = fmax(pulse[lately.to - 1].backlog - w->range.backlog, 0);
    return (double)lately.to + left / pace;
}

static void add_recovery(kapasite_moments *turns, const kk_study *study, double row) {
    const double turn = row * (double)study->batch.order.row_turns;
    kapasite_moments_add(turns, fmax(turn - (double)study->story.trouble_end, 0));
}

/* A run's own end is no range to return to while it is still draining. */
static void time_recoveries(kk_findings *findings, const watch *w, bool is_own_range,
                            bool must_drain) {
    const kk_study *study = w->study;
    const size_t runs = study->batch.pulsed_runs;
    kapasite_moments turns = {0};
    size_t recovered = 0, draining = 0;
    for (size_t run = 0; run < runs; run++) {
        const kk_pulse *pulse = study->outcomes[run].pulse;
        const size_t back = worst_stretch(w, pulse, w->after, w->after.from).to;
        const bool shrinks = is_draining(pulse, w->after);
        if (back <= last_part(w->after, 10).from && !(is_own_range && shrinks)) {
            recovered++;
            add_recovery(&turns, study, (double)back);
            continue;
        }
        draining += must_drain || shrinks;
        if (must_drain && shrinks && !is_own_range) {
            add_recovery(&turns, study, projected_end(w, pulse));
        }
    }
    findings->recovered_share = (double)recovered / (double)runs;
    findings->recovery = recovered == runs              ? KK_RECOVERY_COMPLETE
                         : recovered + draining == runs ? KK_RECOVERY_UNDER_WAY
                                                        : KK_RECOVERY_NEVER;
    if (turns.count == runs || findings->recovery == KK_RECOVERY_NEVER) {
        kk_interval *time = &findings->recovery_turns;
        *time = kk_moments_interval(&turns);
        /* Each run was timed to the end of a row. */
        time->low = fmax(time->low - (double)study->batch.order.row_turns, 0);
    }
}

static bool all_ran_to_the_end(const kk_study *study) {
    for (size_t run = 0; run < study->batch.pulsed_runs; run++) {
        if (study->outcomes[run].is_cut_short || study->outcomes[run].is_deadlocked) {
            return false;
        }
    }
    return true;
}

void kk_find_recovery(kk_findings *findings, kk_study *study, const kk_outlook *outlook) {
    if (!study->story.has_events || study->batch.pulsed_runs == 0) {
        return;
    }
    findings->recovery = KK_RECOVERY_NEVER;
    if (!all_ran_to_the_end(study)) {
        return;
    }
    const kk_story *story = &study->story;
    const stretch before = {row_at(study, story->calm_from), row_at(study, story->calm_to)};
    const stretch calm = before.from != 0 ? last_part(before, 2) : before;
    watch w = {.study = study,
               .after = {row_at(study, story->trouble_end), row_at(study, story->next_setting)}};
    const bool is_watched = w.after.from < w.after.to;
    const bool is_last = story->next_setting == UINT64_MAX;
    const bool is_doomed = is_last && (findings->flags & KK_FOUND_STEADY) == 0;
    const bool is_own_range =
        is_watched && !is_doomed && (calm.from == calm.to || !returns_to_calm(study, outlook));
    w.range = range_over(study, is_own_range ? last_part(w.after, 4) : calm);
    if (!is_watched) {
        findings->recovery = outlook->is_over_capacity ? KK_RECOVERY_NEVER : KK_RECOVERY_UNDER_WAY;
    } else if (!is_doomed || !outlook->is_over_capacity) {
        time_recoveries(findings, &w, is_own_range, is_last && outlook->is_surely_steady);
    }
    if (is_doomed && findings->recovery == KK_RECOVERY_COMPLETE) {
        findings->recovery = KK_RECOVERY_NEVER;
        findings->recovered_share = 0;
    }
    find_worst_spell(findings, &w);
}
