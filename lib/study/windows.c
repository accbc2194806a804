#include "study/windows.h"

#include "core/elementary.h"
#include "sim/figures.h"
#include "study/figures.h"

#include <math.h>

enum {
    MOST_LANES = 32,
    FEW_LATE = 100,
    FOCUS_SCALE = 256 /* a histogram counts in whole numbers, and a slot may count in part */
};

static const double standard_errors = 3;

/* The rows from `first` to before `end`, which are pooled. */
typedef struct span {
    size_t first, end;
    double from, to;
    double load; /* if the runs had settled; else INFINITY */
} span;

/* Whole spans from `first` to before `end`, and a share of one more. */
typedef struct window {
    size_t first, end, partial;
    double share;
} window;

typedef struct scorer {
    const kk_batch *batch;
    size_t watch;
    const kk_service_target *target;
    span *spans;
    size_t span_count;
    kk_score score;
    window worst;
    double worst_strain;
    double lasting_load; /* the highest of the settled spans that are as long as a window */
} scorer;

static bool is_settled_in(const kk_batch *batch, size_t row) {
    size_t moving = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        moving += batch->lanes[i].pulses[row].is_moving;
    }
    return 4 * moving <= batch->lane_count;
}

static void list_spans(scorer *s) {
    const kk_run_plan *plan = s->batch->plan;
    if (plan->slots == 1) {
        s->spans[s->span_count++] =
            (span){0, 1, (double)plan->length.warmup_turns, (double)plan->length.turns, 0};
        return;
    }
    bool was_settled = false;
    for (size_t i = plan->first_row; i < plan->rows.count; i++) {
        const kk_row *row = &plan->rows.items[i];
        const kk_phase *phase = &plan->estimate->phases.items[row->phase];
        const bool is_alike =
            phase->is_quiet || (!plan->estimate->is_replay && !plan->estimate->last.is_elastic);
        const bool is_settled = is_alike && is_settled_in(s->batch, i);
        if (!(is_settled && was_settled && row[-1].phase == row->phase)) {
            s->spans[s->span_count++] = (span){.first = i,
                                               .from = (double)row->from,
                                               .load = is_settled ? phase->load : (double)INFINITY};
        }
        s->spans[s->span_count - 1].end = i + 1;
        s->spans[s->span_count - 1].to = (double)row->to;
        was_settled = is_settled;
    }
}

static void add_slot(kk_slot *sum, const kk_slot *slot, double share) {
    sum->timed += slot->timed * share;
    sum->late += slot->late * share;
    sum->sum += slot->sum * share;
    sum->failed += slot->failed * share;
    sum->seen += share > 0 ? slot->seen : -slot->seen;
}

/* Leaves in slot n the sum of spans 0 to n. */
static void accumulate(const scorer *s, kk_slot *slots) {
    kk_slot sum = {0};
    for (size_t n = 0; n < s->span_count; n++) {
        for (size_t i = s->spans[n].first; i < s->spans[n].end; i++) {
            add_slot(&sum, &slots[i], 1);
        }
        slots[n] = sum;
    }
}

static void add_spans(kk_slot *sum, const kk_slot *sums, size_t first, size_t end, double share) {
    if (first < end && share > 0) {
        kk_slot part = sums[end - 1];
        if (first > 0) {
            add_slot(&part, &sums[first - 1], -1);
        }
        add_slot(sum, &part, share);
    }
}

/* A ratio of sums over the lanes. */
typedef struct ratio {
    double parts[MOST_LANES], wholes[MOST_LANES];
} ratio;

static double median_of(const ratio *r, size_t lanes) {
    double shares[MOST_LANES] = {0};
    size_t order[MOST_LANES];
    for (size_t i = 0; i < lanes; i++) {
        shares[i] = fmax(kk_ratio(r->parts[i], r->wholes[i]), 0);
    }
    kk_highest_of(shares, lanes, order, lanes);
    return shares[order[lanes / 2]];
}

/* Late requests come in bursts, so runs that happen to meet few also differ little. The upper bound
 * is therefore taken on a logarithmic scale or, past its own size, on that of a square root.
 * Returns the ratio, with its interval. */
static kk_interval add_to_bounds(kk_bounds *bounds, const ratio *r, size_t lanes, double seen,
                                 bool is_mean) {
    double part = 0, whole = 0, squares = 0;
    for (size_t i = 0; i < lanes; i++) {
        part += r->parts[i];
        whole += r->wholes[i];
    }
    const double value = fmax(kk_ratio(part, whole), 0);
    for (size_t i = 0; i < lanes; i++) {
        const double gap = r->parts[i] - value * r->wholes[i];
        squares += gap * gap;
    }
    const double t = lanes > 1 ? kk_student_t(lanes - 1) : 0;
    double error =
        lanes > 1 ? kk_ratio(sqrt(squares * (double)lanes / (double)(lanes - 1)), whole) : 0;
    /* A few lanes can agree by luck more closely than independent requests would. */
    const bool is_share = !is_mean && bounds->allowed > 0 && seen >= 1;
    if (is_share && error > 0) {
        error = fmax(error, sqrt(value * fmax(1 - value, 0) / seen));
    } else if (is_mean && seen >= 1 && seen < FEW_LATE && (error > 0 || seen < (double)lanes)) {
        error = fmax(error, value / sqrt(seen));
    }
    const double margin = fmax(t, standard_errors) * error;
    const double reach = kk_ratio(margin, value);
    const double high =
        value * fmax(kapasite_exp(fmin(reach, 1)), (1 + reach / 2) * (1 + reach / 2));
    const bool are_few = is_share && value * seen < FEW_LATE;
    const double luck = are_few ? standard_errors / 2 / sqrt(seen) : 0; /* on the scale of a root */
    const double if_independent = sqrt(value) + luck, if_unlucky = fmax(sqrt(value) - luck, 0);
    bounds->low = fmax(bounds->low, fmin(value - margin, if_unlucky * if_unlucky));
    bounds->high = fmax(bounds->high, high);
    bounds->high_if_few = fmax(bounds->high_if_few, fmax(high, if_independent * if_independent));
    return (kk_interval){value, value - t * error, value + t * error};
}

/* A settled window at a lower load than another is seldom the worst, but has few samples, and one
 * of many such would always leave a doubt. So it only counts if most lanes find it to miss. */
static bool is_outdone(const scorer *s, window w) {
    double load = w.share > 0 ? s->spans[w.partial].load : 0;
    for (size_t n = w.first; n < w.end && load < s->lasting_load; n++) {
        load = fmax(load, s->spans[n].load);
    }
    return load < 0.97 * s->lasting_load;
}

static void score_window(scorer *s, window w) {
    const size_t lanes = s->batch->lane_count;
    const bool on_mean = kk_is_on_mean(s->target);
    ratio time, failures;
    kk_slot all = {0};
    for (size_t i = 0; i < lanes; i++) {
        const kk_slot *sums = s->batch->lanes[i].watches[s->watch].slots;
        kk_slot in = {0};
        add_spans(&in, sums, w.first, w.end, 1);
        add_spans(&in, sums, w.partial, w.partial + 1, w.share);
        const double failed = kk_failures_are_late(s->target) ? in.failed : 0;
        time.parts[i] = on_mean ? in.sum : in.late + failed;
        time.wholes[i] = in.timed + failed;
        failures.parts[i] = in.failed;
        failures.wholes[i] = in.timed + in.failed;
        add_slot(&all, &in, 1);
    }
    kk_score *score = &s->score;
    if (is_outdone(s, w) && median_of(&time, lanes) <= score->time.allowed &&
        median_of(&failures, lanes) <= score->failures.allowed) {
        return;
    }
    score->fewest_seen = fmin(score->fewest_seen, all.seen);
    const kk_interval figure = add_to_bounds(&score->time, &time, lanes, all.seen, on_mean);
    const kk_interval failed = add_to_bounds(&score->failures, &failures, lanes, all.seen, false);
    if (failed.mean >= score->failures.worst.mean) {
        score->failures.worst = failed;
        score->failures.median = median_of(&failures, lanes);
    }
    /* Among windows with next to nobody late, or everybody, the slowest on average is the worst. */
    const double mean = kk_ratio(all.sum, all.timed),
                 slowness = kk_ratio(mean, mean + s->target->limit);
    const double strain = figure.mean + score->time.allowed * slowness / 100;
    if (strain > s->worst_strain) {
        s->worst_strain = strain;
        s->worst = w;
        score->time.worst = figure;
        score->time.median = median_of(&time, lanes);
    }
}

/* Each window starts where a span does, or ends where one does. */
static void slide_windows(scorer *s, double length) {
    const span *spans = s->spans;
    const size_t count = s->span_count;
    if (length == 0 || length >= spans[count - 1].to - spans[0].from) {
        score_window(s, (window){0, count, 0, 0});
        return;
    }
    for (size_t n = 0; n < count; n++) {
        if (isfinite(spans[n].load) && spans[n].to - spans[n].from >= length) {
            s->lasting_load = fmax(s->lasting_load, spans[n].load);
        }
    }
    for (size_t first = 0, end = 0;
         first < count && spans[first].from + length < spans[count - 1].to; first++) {
        const double to = spans[first].from + length;
        for (end = (size_t)kapasite_max(end, first); spans[end].to <= to; end++) {
        }
        score_window(s, (window){first, end, end,
                                 (to - spans[end].from) / (spans[end].to - spans[end].from)});
    }
    for (size_t end = count, first = count; end > 0 && spans[end - 1].to - length > spans[0].from;
         end--) {
        const double from = spans[end - 1].to - length;
        for (first = (size_t)kapasite_min(first, end); spans[first - 1].from >= from; first--) {
        }
        const span *partial = &spans[first - 1];
        score_window(s, (window){first, end, first - 1,
                                 (partial->to - from) / (partial->to - partial->from)});
    }
}

/* A window within one span stands for all of it. */
static void note_worst_window(scorer *s, double *focus) {
    const window *w = &s->worst;
    const span *partial = &s->spans[w->partial];
    const double extra = w->share * (partial->to - partial->from);
    const bool is_within = w->first == w->end, reaches_back = !is_within && w->partial < w->first;
    s->score.from =
        is_within ? partial->from : s->spans[w->first].from - (reaches_back ? extra : 0);
    s->score.to =
        is_within ? partial->from + extra : s->spans[w->end - 1].to + (reaches_back ? 0 : extra);
    for (size_t n = 0; focus != NULL && n < s->span_count; n++) {
        const double share = n >= w->first && n < w->end ? 1
                             : n != w->partial           ? 0
                             : is_within                 ? 1
                                                         : w->share;
        for (size_t i = s->spans[n].first; i < s->spans[n].end; i++) {
            focus[i] = share * FOCUS_SCALE;
        }
    }
}

kk_score kk_score_watch(const kk_batch *batch, size_t watch, double *focus, kapasite_arena *arena) {
    const kk_service_target *target = &batch->subject->targets[watch];
    scorer s = {
        .batch = batch,
        .watch = watch,
        .target = target,
        .spans = kapasite_arena_take(arena, batch->plan->slots, sizeof(span)),
        .score = {.time.allowed = kk_is_on_mean(target) ? target->limit : 1 - target->quantile,
                  .failures.allowed = target->max_failed_share},
        .worst_strain = -1};
    if (s.spans == NULL) {
        return s.score;
    }
    list_spans(&s);
    kk_slot whole = {0};
    for (size_t i = 0; i < batch->lane_count; i++) {
        const kk_watch *counted = &batch->lanes[i].watches[watch];
        accumulate(&s, counted->slots);
        add_slot(&whole, &counted->slots[s.span_count - 1], 1);
        s.score.overdue += (double)counted->overdue;
    }
    s.score.overdue /= (double)batch->plan->runs;
    s.score.seen = s.score.fewest_seen = whole.seen;
    s.score.rate = (whole.timed + whole.failed) / (double)batch->plan->runs /
                   (double)(batch->plan->length.turns - batch->plan->length.warmup_turns);
    s.score.failed_share = kk_ratio(whole.failed, whole.timed + whole.failed);
    if (watch < batch->subject->target_count || whole.failed > 0) {
        slide_windows(&s, (double)batch->plan->estimate->window);
        note_worst_window(&s, focus);
    }
    kapasite_arena_give_back(arena, s.spans);
    return s.score;
}

kapasite_histogram kk_pooled_times(const kk_batch *batch, size_t target, kapasite_arena *arena) {
    uint64_t *buckets =
        kapasite_arena_take(arena, kapasite_bucket_of(4 * KK_MAX_TURNS) + 1, sizeof *buckets);
    kapasite_histogram pooled = kapasite_histogram_over(buckets);
    for (size_t i = 0; buckets != NULL && i < batch->lane_count; i++) {
        const kapasite_histogram *times = batch->lanes[i].watches[target].times;
        if (times->count != 0) {
            kapasite_histogram_merge(&pooled, times);
        }
    }
    return pooled;
}

static double quantile_of(const kapasite_histogram *times, double quantile) {
    double time = 0;
    kapasite_histogram_quantiles(times, &quantile, 1, &time);
    return time;
}

static double failed_share_in_focus(const kk_batch *batch, size_t target) {
    double failed = 0, all = 0;
    for (size_t i = 0; i < batch->lane_count; i++) {
        const kk_watch *watch = &batch->lanes[i].watches[target];
        for (size_t slot = 0; slot < batch->plan->slots; slot++) {
            failed += watch->focus[slot] * watch->slots[slot].failed;
            all += watch->focus[slot] * (watch->slots[slot].failed + watch->slots[slot].timed);
        }
    }
    return kk_ratio(failed, all);
}

double kk_on_its_side(double time, const kk_service_target *target, bool is_in_time) {
    if (kk_is_in_time(target, time) == is_in_time) {
        return time;
    }
    const double whole = floor(target->limit);
    const double last_in_time = kk_is_in_time(target, whole) ? whole : whole - 1;
    return is_in_time ? last_in_time : last_in_time + 1;
}

void kk_time_achieved(kk_score *score, const kk_batch *batch, size_t target,
                      kapasite_arena *arena) {
    const kk_service_target *about = &batch->subject->targets[target];
    const double failed = kk_failures_are_late(about) ? failed_share_in_focus(batch, target) : 0;
    if (kk_is_on_mean(about) || about->quantile > 1 - failed) {
        const double never = (double)INFINITY;
        score->achieved =
            kk_is_on_mean(about) ? score->time.worst : (kk_interval){never, never, never};
        return;
    }
    const double quantile = fmin(about->quantile / (1 - failed), 1);
    kapasite_moments lanes = {0};
    for (size_t i = 0; i < batch->lane_count; i++) {
        kapasite_moments_add(&lanes, quantile_of(batch->lanes[i].watches[target].times, quantile));
    }
    const kapasite_histogram pooled = kk_pooled_times(batch, target, arena);
    const double time = kk_on_its_side(quantile_of(&pooled, quantile), about,
                                       score->time.worst.mean <= score->time.allowed * (1 + 1e-9));
    const double margin = kk_moments_interval(&lanes).high - lanes.mean;
    score->achieved = (kk_interval){time, time - margin, time + margin};
    kapasite_arena_give_back(arena, pooled.buckets);
}
