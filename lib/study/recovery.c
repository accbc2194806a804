#include "study/recovery.h"

#include "sim/figures.h"
#include "study/figures.h"

#include <math.h>

enum {
    ROWS_IN_SPELL = 3, /* at least */
    ROWS_IN_COLLAPSE = 20,
    ATTEMPTS_FOR_LATENCY = 10 /* a row with fewer says too little of it to set the range */
};

/* What is watched in a row; also the most of each that is in range. */
typedef struct vitals {
    double backlog, latency, failed_share;
} vitals;

/* Rows from `from` to before `to`. */
typedef struct stretch {
    size_t from, to;
} stretch;

typedef struct inspection {
    const kk_batch *batch;
    const kk_row *rows;
    vitals range;
    stretch after;       /* the trouble's end, up to the next setting */
    size_t latest_onset; /* the last row in which the schedule could start a spell */
} inspection;

/* Its backlog is the highest. */
static kk_pulse sum_over(kk_pulse sum, const kk_pulse *pulses, stretch rows) {
    for (size_t row = rows.from; row < rows.to; row++) {
        sum.backlog = fmax(sum.backlog, pulses[row].backlog);
        sum.attempts += pulses[row].attempts;
        sum.succeeded += pulses[row].succeeded;
        sum.failed += pulses[row].failed;
        sum.latency += pulses[row].latency;
    }
    return sum;
}

static vitals vitals_of(const kk_pulse *pulse) {
    return (vitals){pulse->backlog, kk_ratio(pulse->latency, pulse->succeeded),
                    kk_ratio(pulse->failed, pulse->succeeded + pulse->failed)};
}

static double highest_latency(const kk_pulse *pulses, stretch rows, double fewest_attempts) {
    double highest = 0;
    for (size_t row = rows.from; row < rows.to; row++) {
        highest = fmax(
            highest, pulses[row].attempts >= fewest_attempts ? vitals_of(&pulses[row]).latency : 0);
    }
    return highest;
}

/* With some room, since clockwork has a range of no width, and short rows vary more than long ones.
 */
static vitals range_over(const kk_batch *batch, stretch calm) {
    kk_pulse sum = {0};
    double latency = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        sum = sum_over(sum, batch->lanes[i].pulses, calm);
        latency =
            fmax(latency, highest_latency(batch->lanes[i].pulses, calm, ATTEMPTS_FOR_LATENCY));
    }
    const vitals usual = vitals_of(&sum);
    return (vitals){usual.backlog + 1, fmax(1.05 * latency, 1.25 * usual.latency),
                    2 * usual.failed_share + 0.01};
}

/* 1 for a row out of range, and -1 for one within it. A row in which nothing happens is neither. */
static int64_t vote_of(const inspection *in, const kk_pulse *pulse) {
    const vitals seen = vitals_of(pulse);
    const double chance = 1 + 3 / sqrt(pulse->attempts + 1); /* in the mean of so few */
    if (seen.backlog > in->range.backlog || seen.latency > in->range.latency * chance ||
        seen.failed_share > in->range.failed_share) {
        return 1;
    }
    return seen.latency == 0 && seen.backlog != 0 ? 0 : -1;
}

/* Of the stretches that start by row `latest_start`, the one with the most rows out of range, less
 * those within it. So a stray row on either side does not count. It is empty if there is none. */
static stretch worst_stretch(const inspection *in, const kk_pulse *pulses, stretch rows,
                             size_t latest_start) {
    stretch worst = {rows.from, rows.from};
    int64_t most = 0, lead = 0;
    for (size_t row = rows.from, from = row; row < rows.to; row++) {
        if (row <= latest_start && lead <= 0) {
            lead = 0;
            from = row;
        }
        lead += vote_of(in, &pulses[row]);
        if (lead > most) {
            most = lead;
            worst = (stretch){from, row + 1};
        }
    }
    return worst;
}

/* The first that starts at `time` or later. */
static size_t row_at(const kk_run_plan *plan, uint64_t time) {
    size_t row = 0;
    while (row < plan->rows.count && plan->rows.items[row].from < time) {
        row++;
    }
    return row;
}

/* The rows in the last so much of a stretch's time; at least one, if it has any. */
static stretch last_part(const inspection *in, stretch rows, double share) {
    if (rows.from == rows.to) {
        return rows;
    }
    const double end = (double)in->rows[rows.to - 1].to,
                 length = end - (double)in->rows[rows.from].from;
    while (rows.from + 1 < rows.to && (double)in->rows[rows.from].from < end - length * share) {
        rows.from++;
    }
    return rows;
}

/* Whether the settings end up no harder than they were in a calm that was steady. */
static bool returns_to_calm(const inspection *in, stretch calm) {
    const kk_phase *phases = in->batch->plan->estimate->phases.items;
    const kk_phase *before = &phases[in->rows[calm.to - 1].phase];
    const kk_phase *after = &phases[in->rows[in->after.to - 1].phase];
    const double leeway = 1.01; /* for a cache that has all but settled */
    return after->request <= before->request * leeway && after->load <= before->load * leeway &&
           (before->load < 1 || after->load * leeway >= before->load);
}

/* How fast the backlog has lately been shrinking, in a turn; 0 if chance could explain it. */
static double pace_of_drain(const inspection *in, const kk_pulse *pulses) {
    const stretch lately = last_part(in, in->after, 0.5);
    const double before = lately.from > 0 ? pulses[lately.from - 1].backlog : 0;
    const double fall = before - pulses[lately.to - 1].backlog;
    const double turns = (double)(in->rows[lately.to - 1].to - in->rows[lately.from].from);
    return fall > kk_chance_growth(sum_over((kk_pulse){0}, pulses, lately).attempts) / 2
               ? fall / turns
               : 0;
}

/* A run's own end is no range to return to while it is still draining. */
static void time_recoveries(kk_findings *findings, const inspection *in, bool is_own_range,
                            bool must_drain) {
    const size_t runs = in->batch->lane_count;
    const double start = (double)in->batch->plan->estimate->outline.trouble_end;
    kapasite_moments turns = {0};
    size_t recovered = 0, draining = 0;
    double longest_row = 0;
    for (size_t i = 0; i < runs; i++) {
        const kk_pulse *pulses = in->batch->lanes[i].pulses;
        const size_t back = worst_stretch(in, pulses, in->after,
                                          (size_t)kapasite_max(in->after.from, in->latest_onset))
                                .to;
        const double pace = pace_of_drain(in, pulses);
        if (back <= last_part(in, in->after, 0.1).from && !(is_own_range && pace > 0)) {
            recovered++;
            double time = 0;
            if (back > in->after.from) {
                const kk_row *last = &in->rows[back - 1]; /* it came back somewhere in this one */
                longest_row = fmax(longest_row, (double)(last->to - last->from));
                time = (double)(last->from + last->to) / 2 - start;
            }
            kapasite_moments_add(&turns, time);
            continue;
        }
        draining += must_drain || pace > 0;
        if (must_drain && pace > 0 && !is_own_range) {
            const double left = fmax(pulses[in->after.to - 1].backlog - in->range.backlog, 0);
            kapasite_moments_add(&turns,
                                 (double)in->rows[in->after.to - 1].to - start + left / pace);
        }
    }
    findings->recovered_share = (double)recovered / (double)runs;
    if (recovered + draining == runs) {
        findings->recovery = recovered == runs ? KK_RECOVERY_COMPLETE : KK_RECOVERY_UNDER_WAY;
    }
    if (turns.count == runs || findings->recovery == KK_RECOVERY_NEVER) {
        kk_interval *time = &findings->recovery_turns;
        *time = kk_moments_interval(&turns);
        *time =
            (kk_interval){time->mean, fmax(time->low - longest_row, 0), time->high + longest_row};
    }
}

/* A stretch that starts after the schedule is over is chance, unless it is a collapse. */
static stretch spell_in(const inspection *in, const kk_pulse *pulses) {
    const kk_run_plan *plan = in->batch->plan;
    const kk_outline *outline = &plan->estimate->outline;
    const stretch rows = {row_at(plan, outline->first), plan->rows.count};
    const stretch any = worst_stretch(in, pulses, rows, rows.to);
    if (any.to == rows.to && any.to - any.from >= ROWS_IN_COLLAPSE) {
        return any;
    }
    return worst_stretch(in, pulses, rows, in->latest_onset);
}

static void find_worst_spell(kk_findings *findings, const inspection *in) {
    kk_findings sum = {0};
    double spells = 0;
    for (size_t i = 0; i < in->batch->lane_count; i++) {
        const kk_pulse *pulses = in->batch->lanes[i].pulses;
        const stretch spell = spell_in(in, pulses);
        if (spell.to >= spell.from + ROWS_IN_SPELL) {
            const kk_pulse during = sum_over((kk_pulse){0}, pulses, spell);
            const double from = (double)in->rows[spell.from].from,
                         to = (double)in->rows[spell.to - 1].to;
            spells++;
            sum.spell_from += from;
            sum.spell_to += to;
            sum.spell_backlog += during.backlog;
            sum.spell_latency += highest_latency(pulses, spell, 0);
            sum.spell_failed_share += vitals_of(&during).failed_share;
            sum.spell_failures += during.failed;
            sum.spell_goodput += during.succeeded / (to - from);
        }
    }
    if (2 * spells >= (double)in->batch->lane_count ||
        (spells > 0 && findings->recovered_share < 1)) {
        findings->spell_from = sum.spell_from / spells;
        findings->spell_to = sum.spell_to / spells;
        findings->spell_backlog = sum.spell_backlog / spells;
        findings->spell_latency = sum.spell_latency / spells;
        findings->spell_failed_share = sum.spell_failed_share / spells;
        findings->spell_failures = sum.spell_failures / spells;
        findings->spell_goodput = sum.spell_goodput / spells;
    }
}

void kk_find_recovery(kk_findings *findings, const kk_batch *batch) {
    const kk_run_plan *plan = batch->plan;
    const kk_estimate *estimate = plan->estimate;
    const kk_outline *outline = &estimate->outline;
    inspection in = {
        batch, plan->rows.items,
        .after = {row_at(plan, outline->trouble_end), row_at(plan, outline->next_setting)}};
    in.latest_onset = row_at(plan, estimate->effects_until) + 1;
    const stretch before = {row_at(plan, outline->calm_from), row_at(plan, outline->calm_to)};
    const stretch calm = last_part(&in, before, before.from != 0 ? 0.5 : 1);
    const bool is_watched = in.after.from < in.after.to,
               is_last = outline->next_setting == UINT64_MAX;
    const bool is_doomed = is_last && (findings->flags & KK_FOUND_STEADY) == 0;
    const bool is_own_range =
        is_watched && !is_doomed && (calm.from == calm.to || !returns_to_calm(&in, calm));
    in.range = range_over(batch, is_own_range ? last_part(&in, in.after, 0.25) : calm);
    if (!is_watched) {
        findings->recovery = estimate->is_over_capacity ? KK_RECOVERY_NEVER : KK_RECOVERY_UNDER_WAY;
    } else if (!is_doomed || !estimate->is_over_capacity) {
        time_recoveries(findings, &in, is_own_range, is_last && estimate->is_surely_steady);
    }
    if (is_doomed && findings->recovery == KK_RECOVERY_COMPLETE) {
        findings->recovery = KK_RECOVERY_NEVER;
        findings->recovered_share = 0;
    }
    find_worst_spell(findings, &in);
}
