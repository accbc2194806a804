#include "study/estimate.h"

#include "sim/figures.h"
#include "sim/turns.h"

#include <math.h>
#include <string.h>

enum {
    MOST_PHASES = 2048, /* from events, and as many again from curves */
    MEMORIES_TO_SETTLE = 8,
    USUAL_WINDOW_SECONDS = 300
};

static const double level_variation = 0.03, negligible_waiting = 0.002;

kk_walk kk_walk_start(kk_study *study, kk_variant variant) {
    kk_walk walk = {.study = study};
    walk.varies_until = study->subject.begin(study->subject.model, variant, &walk.is_replay);
    return walk;
}

kk_demand kk_weigh_between(kk_walk *walk, uint64_t from, uint64_t to, kk_load *loads) {
    const kk_subject *subject = &walk->study->subject;
    for (; walk->next_event < subject->event_count; walk->next_event++) {
        const kk_event event = subject->events[walk->next_event];
        if (event.at > from) {
            break;
        }
        if (!event.is_cancelled) {
            subject->apply(subject->model, event);
        }
    }
    memset(loads, 0, kk_limits_in(subject) * sizeof *loads);
    return subject->weigh(subject->model, from, to, loads);
}

/* The calm starts at the last setting before the last upset, and ends at the first upset after it.
 */
static void draw_outline(kk_estimate *estimate, const kk_subject *subject, uint64_t end) {
    kk_outline *outline = &estimate->outline;
    uint64_t setting = 0, upset = UINT64_MAX;
    size_t under_way = 0;
    *outline = (kk_outline){.first = UINT64_MAX, .next_setting = UINT64_MAX};
    for (size_t i = 0; i < subject->event_count; i++) {
        const kk_event event = subject->events[i];
        if (event.is_cancelled ||
            (event.at >= end && !(event.ends_upset && !event.starts_upset && under_way != 0))) {
            continue;
        }
        outline->first = kapasite_min(outline->first, event.at);
        outline->last = event.at;
        under_way += (size_t)event.starts_upset - (size_t)event.ends_upset;
        if (event.starts_upset) {
            upset = kapasite_min(upset, event.at);
            outline->calm_from = setting;
            outline->calm_to = upset;
            outline->has_upset = true;
        }
        if (event.ends_upset) {
            outline->trouble_end = event.at;
            outline->next_setting = UINT64_MAX;
        } else if (!event.starts_upset) {
            setting = event.at;
            upset = UINT64_MAX;
            if (outline->has_upset && event.at > outline->trouble_end) {
                outline->next_setting = kapasite_min(outline->next_setting, event.at);
            }
        }
    }
    estimate->has_schedule = outline->first != UINT64_MAX;
    if (!outline->has_upset) {
        outline->calm_to = estimate->has_schedule ? outline->first : 0;
        outline->trouble_end = outline->last;
    }
}

static void add_curve_to_outline(kk_estimate *estimate, uint64_t varies_until) {
    kk_outline *outline = &estimate->outline;
    if (varies_until == 0) {
        return;
    }
    if (outline->trouble_end == 0) {
        outline->trouble_end = varies_until;
    }
    /* A replayed log counts as a level rate, so what comes before an upset is still a calm. */
    if (!estimate->is_replay || !outline->has_upset) {
        outline->calm_from = outline->calm_to;
    }
    outline->first = 0;
    outline->last = kapasite_max(outline->last, varies_until);
    estimate->has_schedule = true;
}

/* A model that does not say how long its turns are is taken to count microseconds. In case they are
 * longer, its window is kept within a few times its schedule. */
static uint64_t window_for(const kk_study *study, const kk_estimate *estimate) {
    const double second = study->subject.second;
    if (!estimate->has_schedule || study->options.window_turns != 0) {
        return estimate->has_schedule ? study->options.window_turns : 0;
    }
    if (!kk_chooses_length(study)) {
        return 0;
    }
    const uint64_t usual = kk_whole_turns(USUAL_WINDOW_SECONDS * (second != 0 ? second : 1e6));
    const uint64_t last = estimate->outline.last;
    return second != 0 || last == 0 ? kapasite_max(usual, 1) : kapasite_min(usual, 5 * last);
}

typedef struct survey {
    kk_estimate *estimate;
    kapasite_arena *arena;
    kk_walk walk;
    kk_load *loads;
    uint64_t shortest; /* of the phases that a curve is cut into */
    double most_cost;
} survey;

/* As a fluid, a backlog grows or drains at the gap between the load and the capacity. Returns the
 * time from the phase's start until there is none. */
static double follow_fluid(double *fluid, const kk_load *load, double offered, double turns) {
    const double capacity = load->is_down ? 0 : load->capacity * load->most_replicas;
    const double gap = capacity - offered, before = *fluid;
    if (load->round > 0 || (load->capacity == 0 && !load->is_down)) {
        *fluid = 0;
        return 0;
    }
    const double most = load->room * load->hold.mean * load->most_replicas;
    *fluid = fmin(fmax(before - gap * turns, 0), isfinite(load->room) ? most : (double)INFINITY);
    if (gap < 0) {
        return isfinite(load->room) ? (most - before) / -gap : turns;
    }
    if (before == 0) {
        return 0;
    }
    return gap > 1e-9 * capacity ? before / gap : turns;
}

static bool is_open_and_outgrown(const kk_load *load) {
    return load->round == 0 && kk_is_too_much(load, load->offered);
}

void kk_note_peak(kk_estimate *estimate, size_t limit, double fullness) {
    estimate->limits[limit].peak_load = fmax(estimate->limits[limit].peak_load, fullness);
    estimate->peak_load = fmax(estimate->peak_load, fullness);
}

static void note_limit(kk_estimate *estimate, kk_phase *phase, size_t limit, const kk_load *load,
                       const kk_wait *wait) {
    kk_limit_estimate *noted = &estimate->limits[limit];
    kk_phase_of_group *group = &phase->groups[load->group];
    const double turns = (double)(phase->to - phase->from), fullness = kk_fullness_of(load);
    const double moving = follow_fluid(&noted->fluid, load, load->offered, turns);
    group->unsettled_until = fmax(group->unsettled_until, (double)phase->from + moving);
    phase->drain = noted->fluid == 0 ? fmax(phase->drain, moving) : phase->drain;
    if (load->capacity > 0 && !load->is_lifo && isinf(phase->steadiness)) {
        follow_fluid(&noted->sure_fluid, load, load->sure, turns);
        const double longest = noted->sure_fluid / (load->capacity * load->most_replicas);
        noted->sure_span = longest > noted->sure_wait ? turns : noted->sure_span;
        noted->sure_wait = fmax(noted->sure_wait, longest);
    } else {
        noted->sure_fluid = 0;
    }
    if (wait->chance >= negligible_waiting && isfinite(wait->memory)) {
        group->memory = fmax(group->memory, wait->memory);
        group->swing =
            fmax(group->swing, MEMORIES_TO_SETTLE * wait->scale * load->offered / load->hold.mean);
    }
    const bool is_first = estimate->phases.count == 0;
    if (is_first || load->offered / load->most_replicas >
                        noted->busiest.offered / noted->busiest.most_replicas) {
        noted->busiest = *load;
    }
    const bool lasts = phase->to >= estimate->horizon || turns >= MEMORIES_TO_SETTLE * wait->memory;
    if (lasts && !load->is_down && fullness >= kk_fullness_of(&noted->lasting)) {
        noted->lasting = *load;
        noted->lasting_phase = estimate->phases.count;
    }
    noted->last = *load;
    kk_note_peak(estimate, limit, fullness);
    phase->load = fmax(phase->load, fullness);
}

static void add_phase(survey *s, kk_phase phase, const kk_demand *demand) {
    kk_estimate *estimate = s->estimate;
    const kk_subject *subject = &s->walk.study->subject;
    bool outgrows = false;
    for (size_t limit = 0; limit < kk_limits_in(subject); limit++) {
        const kk_wait wait = kk_wait_at(&s->loads[limit], 0);
        note_limit(estimate, &phase, limit, &s->loads[limit], &wait);
        outgrows = outgrows || is_open_and_outgrown(&s->loads[limit]) ||
                   (s->loads[limit].is_lost && s->loads[limit].offered > 0);
    }
    double cost = 0;
    for (size_t g = 0; g < subject->groups; g++) {
        const kk_group_demand *asked = &demand->groups[g];
        kk_phase_of_group *group = &phase.groups[g];
        group->rate = asked->rate;
        group->cost = asked->cost;
        group->attempts = asked->attempts;
        group->fastest = asked->fastest;
        group->settling = MEMORIES_TO_SETTLE * group->memory + 2 * asked->memory + asked->reach;
        group->unsettled_until = fmax(group->unsettled_until, (double)phase.from + asked->lag);
        estimate->effects_until = kapasite_max(
            estimate->effects_until, asked->lag > 0 ? phase.from + kk_whole_turns(asked->lag) : 0);
        cost += asked->cost;
        phase.rate += asked->rate;
    }
    if (cost > s->most_cost) {
        s->most_cost = cost;
        estimate->busiest_time = phase.from;
    }
    estimate->outgrows = estimate->outgrows || outgrows;
    estimate->time_behind +=
        outgrows && estimate->has_schedule ? (double)(phase.to - phase.from) : 0;
    estimate->behind_until = outgrows ? phase.to : estimate->behind_until;
    estimate->first = estimate->phases.count == 0 ? *demand : estimate->first;
    estimate->last = *demand;
    (void)KAPASITE_APPEND(s->arena, estimate->phases, phase);
}

static bool is_quiet(const survey *s, const kk_demand *demand) {
    for (size_t limit = 0; limit < kk_limits_in(&s->walk.study->subject); limit++) {
        const kk_load *load = &s->loads[limit];
        if (load->is_down || kk_wait_at(load, 0).chance >= negligible_waiting) {
            return false;
        }
    }
    return !demand->is_elastic;
}

/* Halves a span until its rate is level, or does not matter. */
static void add_phases(survey *s, uint64_t from, uint64_t to, bool follows_event) {
    const kk_demand demand = kk_weigh_between(&s->walk, from, to, s->loads);
    const bool quiet = is_quiet(s, &demand);
    if (!quiet && demand.variation > level_variation && to - from > s->shortest) {
        const uint64_t middle = from + (to - from) / 2;
        add_phases(s, from, middle, follows_event);
        add_phases(s, middle, to, false);
        return;
    }
    const double piece = fmin(demand.shortest_piece, (double)(to - from));
    const kk_phase phase = {.from = from,
                            .to = to,
                            .follows_event = follows_event,
                            .is_quiet = quiet,
                            .request = demand.request.mean,
                            .steadiness = demand.variation > 0 ? piece * 0.1 / demand.variation
                                                               : (double)INFINITY};
    add_phase(s, phase, &demand);
}

/* Of very many events, only some start a phase. The others leave theirs with no steadiness. */
static uint64_t add_phases_of_events(survey *s, uint64_t end, bool *follows_event) {
    const kk_subject *subject = &s->walk.study->subject;
    const size_t stride = 1 + subject->event_count / MOST_PHASES;
    uint64_t from = 0;
    for (size_t i = 0, passed = 0; i < subject->event_count && kapasite_arena_ok(s->arena); i++) {
        const kk_event event = subject->events[i];
        if (event.is_cancelled || event.at >= end) {
            continue;
        }
        if (event.at > from && (++passed % stride == 0 || event.at == s->estimate->outline.last)) {
            const size_t first = s->estimate->phases.count;
            add_phases(s, from, event.at, *follows_event);
            for (size_t p = first; stride > 1 && p < s->estimate->phases.count; p++) {
                s->estimate->phases.items[p].steadiness = 0;
            }
            from = event.at;
        }
        *follows_event = true;
    }
    return from;
}

/* Twice what the last event needs to show its effect, and enough for a window to follow it. A
 * drain that the budget cannot follow to its end is timed by its pace. A collapse is dear to
 * follow, so where no target needs the window, a brief look for one comes first. */
static uint64_t horizon_after(survey *s, uint64_t from) {
    const kk_subject *subject = &s->walk.study->subject;
    const kk_demand demand = kk_weigh_between(&s->walk, from, from, s->loads);
    double needed = 0;
    bool has_endless_queues = true;
    for (size_t limit = 0; limit < kk_limits_in(subject); limit++) {
        has_endless_queues = has_endless_queues && !s->loads[limit].is_lifo &&
                             (s->loads[limit].capacity == 0 || isinf(s->loads[limit].room));
        double fluid = s->estimate->limits[limit].fluid;
        needed = fmax(needed, follow_fluid(&fluid, &s->loads[limit], s->loads[limit].offered, 0));
    }
    double cost = 0;
    for (size_t g = 0; g < subject->groups; g++) {
        cost += demand.groups[g].cost;
    }
    needed = fmin(needed, kk_ratio(kk_most_work(s->walk.study) / 4, cost));
    for (size_t g = 0; g < subject->groups; g++) {
        const kk_group_demand *group = &demand.groups[g];
        needed = fmax(needed, group->lag + 2 * group->memory + group->reach);
    }
    const uint64_t window = s->estimate->window;
    const double tail = fmin(fmax(2 * needed, (double)window), 1000.0 * (double)(from + window));
    s->estimate->whole_horizon = kapasite_min(from + kk_round_length(tail), KK_MAX_TURNS / 8 * 7);
    const bool looks_briefly =
        subject->can_collapse && subject->target_count == 0 && has_endless_queues;
    const double brief = fmax(2 * needed, (double)from / 2);
    return looks_briefly && brief < tail / 2 ? from + kk_round_length(brief)
                                             : s->estimate->whole_horizon;
}

static void survey_schedule(survey *s, uint64_t least_horizon) {
    kk_estimate *estimate = s->estimate;
    const kk_study *study = s->walk.study;
    const uint64_t end = kk_chooses_length(study) ? UINT64_MAX : study->given.turns;
    const uint64_t last = kapasite_min(estimate->outline.last, end);
    bool follows_event = false;
    s->shortest = kapasite_max((last + estimate->window) / MOST_PHASES, 1);
    uint64_t from = add_phases_of_events(s, end, &follows_event);
    if (from < last && last < end && !estimate->is_replay) {
        add_phases(s, from, last, follows_event);
        from = last;
        follows_event = false;
    }
    estimate->horizon = end;
    if (kk_chooses_length(study)) {
        estimate->horizon = estimate->is_replay && from < last ? last : horizon_after(s, from);
        estimate->horizon = kapasite_max(kapasite_max(estimate->horizon, least_horizon), from + 1);
        estimate->horizon = kapasite_max(estimate->horizon, study->given.warmup_turns + 1);
    }
    s->shortest = kapasite_max(s->shortest, (estimate->horizon - from) / MOST_PHASES);
    add_phases(s, from, estimate->horizon, follows_event);
    /* A phase is weighed at its worst, which an emptied cache has left behind by the end. */
    if (!estimate->is_replay) {
        kk_weigh_between(&s->walk, estimate->horizon - 1, estimate->horizon, s->loads);
        for (size_t limit = 0; limit < kk_limits_in(&study->subject); limit++) {
            estimate->limits[limit].last = s->loads[limit];
        }
    }
}

static void conclude(kk_estimate *estimate, const kk_subject *subject) {
    estimate->is_surely_steady = estimate->last.loads_suffice;
    for (size_t limit = 0; limit < kk_limits_in(subject); limit++) {
        const kk_load *load = &estimate->limits[limit].last;
        estimate->load = fmax(estimate->load, kk_fullness_of(load));
        estimate->is_surely_steady = estimate->is_surely_steady && !is_open_and_outgrown(load);
        estimate->is_over_capacity = estimate->is_over_capacity || kk_is_too_much(load, load->sure);
    }
    for (size_t i = 0; i < estimate->phases.count; i++) {
        const kk_phase *phase = &estimate->phases.items[i];
        estimate->rate = phase->rate;
        estimate->peak_rate = fmax(estimate->peak_rate, phase->rate);
        estimate->mean_rate +=
            phase->rate * kk_ratio((double)(phase->to - phase->from), (double)estimate->horizon);
    }
    /* The slowest of all requests is a figure of a run, and not of the queue. */
    for (size_t i = 0; !estimate->has_schedule && i < subject->target_count; i++) {
        if (subject->targets[i].quantile < 1) {
            estimate->formulas[i] = subject->formula(subject->model, &subject->targets[i]);
        }
    }
}

kk_estimate kk_estimate_of(kk_study *study, kk_variant variant, uint64_t least_horizon,
                           kapasite_arena *arena) {
    const kk_subject *subject = &study->subject;
    kk_estimate estimate = {
        .limits = kapasite_arena_take(arena, kk_limits_in(subject), sizeof *estimate.limits),
        .formulas = kapasite_arena_take(arena, subject->target_count, sizeof *estimate.formulas)};
    survey s = {.estimate = &estimate,
                .arena = arena,
                .walk = kk_walk_start(study, variant),
                .loads = kapasite_arena_take(arena, kk_limits_in(subject), sizeof *s.loads)};
    if (!kapasite_arena_ok(arena)) {
        return estimate;
    }
    draw_outline(&estimate, subject, kk_chooses_length(study) ? UINT64_MAX : study->given.turns);
    estimate.is_replay = s.walk.is_replay;
    add_curve_to_outline(&estimate, s.walk.varies_until);
    estimate.window = window_for(study, &estimate);
    if (estimate.has_schedule) {
        estimate.effects_until = estimate.outline.last;
        estimate.horizon = UINT64_MAX;
        survey_schedule(&s, least_horizon);
    } else {
        add_phases(&s, 0, 0, false);
    }
    conclude(&estimate, subject);
    kapasite_arena_give_back(arena, s.loads);
    return estimate;
}
