#include "study/runs.h"

#include "sim/figures.h"
#include "sim/turns.h"

#include <math.h>

enum {
    USUAL_RUNS = 10,
    FEWEST_RUNS = 3,
    MOST_LANES = 32,
    ROWS_IN_STEADY_RUN = 40,
    MOST_ROWS = 4096,
    ROWS_IN_DOUBLING = 50, /* of the time since an event */
    ROWS_IN_DRAIN = 100,   /* the fineness around the time at which a backlog should be gone */
    REQUESTS_IN_ROW = 30,  /* at least, so that it shows a latency */
    ATTEMPTS_TO_SETTLE = 1000,
    BACKLOGS_TO_SETTLE = 20, /* in attempts: a large backlog may be draining slowly */
    WORK_OF_ROW = 8,
    /* Runs that each hold so many requests at once are made one at a time, to save memory. */
    CROWD = 50000
};

typedef struct planner {
    const kk_study *study;
    const kk_estimate *estimate;
    kapasite_arena *arena;
    kk_run_plan plan;
    size_t groups; /* the subject's */
} planner;

static void add_row(planner *p, uint64_t from, uint64_t to, size_t phase) {
    const uint64_t warmup = p->plan.length.warmup_turns;
    if (from < warmup && warmup < to) {
        add_row(p, from, warmup, phase);
        from = warmup;
    }
    const kk_row row = {from, to, {1, 1, 1, 1}, phase};
    if (from < to && KAPASITE_APPEND(p->arena, p->plan.rows, row) && to <= warmup) {
        p->plan.first_row = p->plan.rows.count;
    }
}

/* Over capacity, requests succeed until the waits have outgrown the timeouts. In order of arrival,
 * one that starts at time t has waited t (1 - 1 / load). */
static double turns_with_all_traffic(const kk_estimate *estimate, size_t group) {
    const bool collapses = estimate->is_over_capacity && !estimate->has_schedule;
    const double collapse = 1.5 * estimate->first.timeout / fmax(1 - 1 / estimate->load, 1e-9);
    return 2 * estimate->first.groups[group].memory + (collapses ? collapse : 0);
}

double kk_turns_to_fill(const kk_estimate *estimate, size_t group) {
    return estimate->phases.items[0].groups[group].settling +
           turns_with_all_traffic(estimate, group) - 2 * estimate->first.groups[group].memory;
}

/* What the warm-up leaves undone of filling a group, as far as `work` allows. */
static void plan_lead_in(planner *p, size_t group, double warmup, double work) {
    const kk_group_demand *demand = &p->estimate->first.groups[group];
    if (!kk_chooses_warmup(p->study) || p->estimate->first.starts_empty || demand->cost == 0) {
        return;
    }
    const kk_phase_of_group *first = &p->estimate->phases.items[0].groups[group];
    const double most = kk_most_work(p->study) / USUAL_RUNS;
    const double queues =
        p->estimate->has_schedule ? fmin(first->settling - demand->reach, work / demand->cost) : 0;
    const double wanted = fmax(turns_with_all_traffic(p->estimate, group), queues) - warmup;
    const double with_all = fmax(fmin(wanted, most / demand->cost), 0);
    const double reach = demand->reach * fmin(kk_ratio(most, demand->fill), 1);
    const double turns = fmin(fmax(reach - warmup, with_all), (double)KK_MAX_TURNS / 8);
    const size_t at = p->plan.groups > 1 ? group : 0;
    p->plan.lead_in[at] = kapasite_max(p->plan.lead_in[at], kk_whole_turns(turns));
    p->plan.with_all_traffic[at] =
        kapasite_max(p->plan.with_all_traffic[at], kk_whole_turns(fmin(with_all, turns)));
    p->plan.is_short_of_filling |= with_all < wanted || reach + warmup < demand->reach;
    p->plan.cost +=
        with_all * demand->cost + demand->fill * kk_ratio(turns - with_all, demand->reach);
}

static uint64_t warmup_within(const planner *p, uint64_t turns, const uint64_t *speeds) {
    if (!kk_chooses_warmup(p->study)) {
        return p->study->given.warmup_turns;
    }
    double wanted = 0;
    for (size_t g = 0; g < p->groups; g++) {
        wanted = fmax(wanted, kk_turns_to_fill(p->estimate, g) * (double)speeds[g]);
    }
    return kapasite_min(kapasite_max(kk_round_length(wanted), turns / 10), turns / 2);
}

/* Each group gets an equal share of the work, and the slowest sets the length. A group is measured
 * for at least a quarter of what it costs to fill. */
static uint64_t choose_steady_length(const planner *p, double work, uint64_t *speeds) {
    double turns[KK_MOST_GROUPS] = {0}, longest = 2;
    for (size_t g = 0; g < p->groups; g++) {
        const kk_group_demand *demand = &p->estimate->first.groups[g];
        const double filling = fmin(demand->fill + 2 * demand->memory * demand->cost,
                                    kk_most_work(p->study) / USUAL_RUNS);
        turns[g] = kk_ratio(fmax(work / (double)p->groups, filling / 4), demand->cost);
        longest = fmax(longest, turns[g]);
    }
    const uint64_t length = kk_round_length(longest > 2 ? longest : work);
    for (size_t g = 0; g < p->groups; g++) {
        speeds[g] =
            turns[g] > 0 ? kapasite_max(kk_whole_turns((double)length / fmax(turns[g], 2)), 1) : 1;
    }
    return kk_chooses_warmup(p->study) ? length : length + p->study->given.warmup_turns;
}

static void plan_steady_run(planner *p, double work) {
    kk_run_plan *plan = &p->plan;
    uint64_t speeds[KK_MOST_GROUPS] = {1, 1, 1, 1};
    uint64_t turns = p->study->given.turns;
    if (kk_chooses_length(p->study)) {
        plan->groups = p->groups;
        turns = kapasite_min(choose_steady_length(p, work, speeds), KK_MAX_TURNS);
    }
    const uint64_t warmup = warmup_within(p, turns, speeds);
    const bool is_plain = p->estimate->is_surely_steady || p->estimate->is_over_capacity;
    const uint64_t rows = is_plain ? 2 : ROWS_IN_STEADY_RUN, measured = turns - warmup;
    plan->length = (kk_length){turns, warmup};
    add_row(p, 0, warmup, 0);
    for (uint64_t i = 0; i < rows; i++) {
        add_row(p, warmup + measured * i / rows, warmup + measured * (i + 1) / rows, 0);
    }
    plan->watched_row = plan->first_row;
    for (size_t g = 0; g < p->groups; g++) {
        plan_lead_in(p, g, (double)warmup / (double)speeds[g], 0);
        for (size_t i = kk_chooses_warmup(p->study) ? 0 : plan->first_row; i < plan->rows.count;
             i++) {
            plan->rows.items[i].speeds[g] = speeds[g];
        }
    }
}

/* A phase that is short beside the next one is as sudden as an event. False if there would be too
 * many rows at this fineness. */
static bool cut_into_rows(planner *p, double fineness) {
    const kk_phase *phases = p->estimate->phases.items;
    uint64_t event = 0;
    p->plan.rows.count = 0;
    for (size_t i = 0; i < p->estimate->phases.count; i++) {
        const kk_phase *phase = &phases[i];
        const double turns = (double)(phase->to - phase->from), rate = phase->rate;
        const bool is_sudden = i > 0 && 8 * (double)(phases[i - 1].to - phases[i - 1].from) < turns;
        event = phase->follows_event || is_sudden ? phase->from : event;
        const double least = rate > 0 ? fmin(REQUESTS_IN_ROW / rate, turns / 8) : turns / 8;
        const bool drifts =
            !phase->is_quiet && isfinite(phase->steadiness) && p->estimate->window != 0;
        const double most = drifts ? (double)p->estimate->window / 4 : turns;
        for (uint64_t from = phase->from, to = 0; from < phase->to; from = to) {
            double length = fmin(fmax(least, (double)(from - event) / ROWS_IN_DOUBLING), most);
            if (fabs((double)(from - phase->from) - phase->drain) < phase->drain / 3) {
                length = fmin(length, phase->drain / ROWS_IN_DRAIN);
            }
            to = kapasite_min(from + 1 + kk_whole_turns(length / fineness), phase->to);
            add_row(p, from, to, i);
        }
        if (p->plan.rows.count > MOST_ROWS + i) {
            return false;
        }
    }
    return true;
}

/* The share of a run's samples that a phase gets. Most go to the highest load, where targets are
 * decided, and the rest are spread for the sake of the other windows and of the averages. */
static double weight_of_phase(const planner *p, size_t index, const double *totals) {
    const kk_estimate *estimate = p->estimate;
    const kk_phase *phase = &estimate->phases.items[index];
    const double requests = phase->rate * (double)(phase->to - phase->from);
    const bool is_peak = phase->load >= 0.95 * estimate->peak_load;
    const double is_last = index + 1 == estimate->phases.count;
    return (kk_ratio(requests, totals[0]) + 2 * (is_peak ? kk_ratio(requests, totals[1]) : 0) +
            1 / (double)estimate->phases.count + is_last / 4) /
           4.25;
}

static uint64_t speed_in(const kk_phase *phase, size_t group, double work) {
    const kk_phase_of_group *own = &phase->groups[group];
    const double turns = (double)(phase->to - phase->from);
    double speed = own->cost > 0 ? turns / fmax(work / own->cost, 4 * own->memory) : turns;
    if (!phase->is_quiet) {
        speed = fmin(speed, phase->steadiness / fmax(own->memory, phase->request));
    }
    if (own->fastest != 0) {
        return kapasite_max(kk_whole_turns(fmin(fmin(speed, turns), own->fastest)), 1);
    }
    /* Neighbouring phases then seldom differ, and an engine has less to add up. */
    const uint64_t whole = kapasite_max(kk_whole_turns(fmin(speed, turns)), 1);
    return isfinite(phase->steadiness) ? UINT64_C(1) << kapasite_highest_bit(whole) : whole;
}

/* Rows in which something is known to be moving go turn by turn. */
static void choose_speeds(planner *p, size_t group, double work) {
    const kk_estimate *estimate = p->estimate;
    double totals[2] = {0, 0}; /* the requests of all phases, and of those at the highest load */
    for (size_t i = 0; i < estimate->phases.count; i++) {
        const kk_phase *phase = &estimate->phases.items[i];
        const double requests = phase->rate * (double)(phase->to - phase->from);
        totals[0] += requests;
        totals[1] += phase->load >= 0.95 * estimate->peak_load ? requests : 0;
    }
    double unsettled_until = 0, affordable = kk_most_work(p->study);
    for (size_t i = 0; i < p->plan.rows.count; i++) {
        kk_row *row = &p->plan.rows.items[i];
        const kk_phase *phase = &estimate->phases.items[row->phase];
        const kk_phase_of_group *own = &phase->groups[group];
        unsettled_until = fmax(unsettled_until, fmin(own->unsettled_until, (double)phase->to));
        if ((double)row->from < unsettled_until && (affordable > 0 || phase->load >= 1)) {
            affordable -= own->cost * (double)(row->to - row->from);
        } else if (i >= p->plan.first_row) {
            p->plan.is_short_of_filling |= (double)row->from < unsettled_until;
            row->speeds[group] =
                speed_in(phase, group, work * weight_of_phase(p, row->phase, totals));
        }
    }
}

static double settling_in(const kk_run_plan *plan, const kk_phase *phase, size_t group) {
    const kk_phase_of_group *own = &phase->groups[group];
    return fmax(fmin(own->settling, plan->longest_settling[group]),
                kk_ratio(ATTEMPTS_TO_SETTLE, own->rate));
}

/* As kk_drive() would go, if each backlog settles as soon as it can. */
static void add_cost_of_rows(planner *p) {
    for (size_t g = 0; g < p->groups; g++) {
        double moving_until = 0;
        for (size_t i = 0; i < p->plan.rows.count; i++) {
            const kk_row *row = &p->plan.rows.items[i];
            const kk_phase *phase = &p->estimate->phases.items[row->phase];
            if (phase->follows_event && row->from == phase->from) {
                moving_until = (double)row->from + settling_in(&p->plan, phase, g);
            }
            const double speed = (double)row->from < moving_until ? 1 : (double)row->speeds[g];
            const double turns = (double)(row->to - row->from) / speed;
            p->plan.cost += turns * phase->groups[g].cost + WORK_OF_ROW;
            p->plan.attempts += turns * phase->groups[g].attempts;
        }
    }
}

/* A given length is run turn by turn, unless the runs are the study's to choose and that would cost
 * far more than its budget. */
static bool may_speed_up(const planner *p) {
    if (p->estimate->is_replay || kk_chooses_length(p->study)) {
        return !p->estimate->is_replay;
    }
    double cost = 0;
    for (size_t i = 0; i < p->estimate->phases.count; i++) {
        const kk_phase *phase = &p->estimate->phases.items[i];
        for (size_t g = 0; g < p->groups; g++) {
            cost += phase->groups[g].cost * (double)(phase->to - phase->from);
        }
    }
    return p->study->options.runs == 0 && cost * USUAL_RUNS > 2 * kk_most_work(p->study);
}

static void plan_scheduled_run(planner *p, double work) {
    const kk_estimate *estimate = p->estimate;
    kk_run_plan *plan = &p->plan;
    const bool speeds_up = may_speed_up(p);
    plan->length = (kk_length){estimate->horizon,
                               kk_chooses_warmup(p->study) ? 0 : p->study->given.warmup_turns};
    plan->groups = speeds_up ? p->groups : 1;
    for (double fineness = 1; !cut_into_rows(p, fineness) && kapasite_arena_ok(p->arena);) {
        fineness /= 4;
    }
    for (size_t g = 0; g < p->groups; g++) {
        const double cost = estimate->last.groups[g].cost;
        plan->longest_settling[g] = kk_ratio(kk_most_work(p->study) / USUAL_RUNS, cost);
        plan_lead_in(p, g, 0, fmax(work, kk_usual_work(p->study) / USUAL_RUNS));
        if (speeds_up) {
            choose_speeds(p, g, work / (double)p->groups);
        }
    }
    const uint64_t last = kapasite_min(estimate->outline.last, estimate->horizon);
    /* Nothing arrives after a log's end, so the time after it cannot show a backlog to be steady.
     */
    const uint64_t watched_from = last < estimate->horizon && !estimate->is_replay
                                      ? last + (estimate->horizon - last) / 2
                                      : plan->length.warmup_turns;
    while (plan->watched_row + 1 < plan->rows.count &&
           plan->rows.items[plan->watched_row].from < watched_from) {
        plan->watched_row++;
    }
}

/* Where runs cannot be made longer, more of them take up the work. They only serve the targets. */
static size_t count_runs(const planner *p, double work, double cost) {
    const kk_study *study = p->study;
    if (study->options.runs != 0) {
        return (size_t)study->options.runs;
    }
    const bool is_literal =
        !kk_chooses_length(study) && (!p->estimate->has_schedule || !may_speed_up(p));
    const double fewest = is_literal                                                 ? USUAL_RUNS
                          : cost <= kk_most_work(study) || study->options.effort < 1 ? FEWEST_RUNS
                                                                                     : 1;
    const bool has_fixed_length = p->estimate->has_schedule || !kk_chooses_length(study);
    const double most =
        has_fixed_length && study->subject.target_count != 0 ? KK_MAX_RUNS : USUAL_RUNS;
    const size_t runs =
        (size_t)fmax(fmin(2 * work / cost, fmin(most, fmax(work / cost, USUAL_RUNS))), fewest);
    return runs > USUAL_RUNS ? runs / USUAL_RUNS * USUAL_RUNS : runs;
}

static kk_counting counting_for(const planner *p) {
    for (size_t limit = 0; limit < kk_limits_in(&p->study->subject); limit++) {
        if (p->estimate->limits[limit].last.is_lifo) {
            return KK_COUNT_BOTH;
        }
    }
    const bool starts_full =
        kk_chooses_warmup(p->study) && !p->estimate->has_schedule && !p->plan.is_short_of_filling;
    if (starts_full) {
        return KK_COUNT_ENDED;
    }
    return p->plan.slots > 1 ? KK_COUNT_ARRIVED : KK_COUNT_BOTH;
}

kk_run_plan kk_plan_runs(const kk_study *study, const kk_estimate *estimate, double work,
                         double known_cost, kapasite_arena *arena) {
    planner p = {
        study, estimate, arena, {.estimate = estimate, .groups = 1}, study->subject.groups};
    const size_t given_runs = (size_t)study->options.runs;
    double each = work / USUAL_RUNS;
    if (!estimate->has_schedule) {
        plan_steady_run(&p, each);
    } else {
        /* What happens after an event is only sampled by more runs. */
        const bool repeats = given_runs == 0 && study->subject.target_count != 0;
        plan_scheduled_run(&p, repeats ? fmin(each, sqrt(each * kk_usual_work(study) / USUAL_RUNS))
                                       : each);
    }
    add_cost_of_rows(&p);
    p.plan.cost = fmax(p.plan.cost + WORK_OF_ROW * ROWS_IN_STEADY_RUN,
                       estimate->has_schedule ? known_cost : 0);
    p.plan.runs = count_runs(&p, work, p.plan.cost);
    p.plan.shown = given_runs != 0 ? given_runs : (size_t)kapasite_min(p.plan.runs, USUAL_RUNS);
    p.plan.slots =
        estimate->window != 0 && study->subject.target_count != 0 ? p.plan.rows.count : 1;
    p.plan.counting = counting_for(&p);
    return p.plan;
}

double kk_turns_simulated(const kk_run_plan *plan, size_t phase, size_t group) {
    double turns = 0;
    for (size_t i = plan->first_row; i < plan->rows.count; i++) {
        const kk_row *row = &plan->rows.items[i];
        turns +=
            row->phase == phase ? (double)(row->to - row->from) / (double)row->speeds[group] : 0;
    }
    return turns * (double)plan->runs;
}

/* Watches a run's backlog. It has settled once it has stayed for long enough within what chance
 * explains. */
typedef struct tremor {
    kk_totals since;
    double low, high;
    bool is_moving;
} tremor;

static tremor stir(const kk_totals *now) {
    return (tremor){*now, now->backlog, now->backlog, true};
}

/* Once it has settled, only an autoscaler can set it moving before the next event. To slow down for
 * a chance pile-up would make that count for less than the calm around it. */
static void follow_backlog(tremor *t, const kk_totals *now, const kk_run_plan *plan,
                           const kk_phase *phase, size_t group) {
    const kk_phase_of_group *own = &phase->groups[group];
    const double settling = settling_in(plan, phase, group);
    const double attempts = fmax(now->attempts - t->since.attempts, settling * own->rate);
    t->low = fmin(t->low, now->backlog);
    t->high = fmax(t->high, now->backlog);
    if (t->high - t->low <= fmax(kk_chance_growth(attempts), own->swing)) {
        const bool could_tell = (double)(now->turn - t->since.turn) >= settling &&
                                attempts >= BACKLOGS_TO_SETTLE * now->backlog;
        t->is_moving = t->is_moving && !could_tell;
    } else if (t->is_moving || plan->estimate->last.is_elastic) {
        *t = stir(now);
    }
}

static void take_pulse(kk_pulse *pulse, const kk_totals *before, const kk_totals *now,
                       double weight) {
    pulse->backlog += now->backlog;
    pulse->attempts += now->attempts - before->attempts;
    pulse->succeeded += (now->succeeded - before->succeeded) * weight;
    pulse->failed += (now->failed - before->failed) * weight;
    pulse->latency += (now->latency - before->latency) * weight;
}

void kk_drive(kk_run *run, size_t group, const kk_controls *controls, void *engine) {
    const kk_run_plan *plan = run->plan;
    kk_lane *lane = run->lane;
    const uint64_t middle = (plan->length.warmup_turns + plan->length.turns) / 2;
    kk_totals now = {0};
    lane->log.count = 0;
    if (plan->lead_in[group] != 0) {
        controls->lead_in(engine, plan->lead_in[group], plan->with_all_traffic[group]);
    }
    bool goes_on = controls->advance(engine, 0, 0, 1, &now);
    tremor backlog = {now, now.backlog, now.backlog, false};
    for (size_t i = 0; goes_on && i < plan->rows.count; i++) {
        const kk_row *row = &plan->rows.items[i];
        const kk_phase *phase = &plan->estimate->phases.items[row->phase];
        const kk_totals before = now;
        if (phase->follows_event && row->from == phase->from) {
            backlog = stir(&now);
        }
        const uint64_t speed = backlog.is_moving ? 1 : row->speeds[group];
        if (i >= plan->first_row) {
            lane->log.rows[lane->log.count++] =
                (kk_logged_row){now.turn, (double)speed, plan->slots > 1 ? i : 0};
        }
        if (i == plan->watched_row && !lane->is_past_first && controls->add_queues != NULL) {
            controls->add_queues(engine, lane->growth, -1);
        }
        run->middle = row->from <= middle ? now.turn : run->middle;
        goes_on = controls->advance(engine, row->from, row->to, speed, &now);
        if (!lane->is_past_first) {
            take_pulse(&lane->pulses[i], &before, &now, (double)speed);
            lane->pulses[i].is_moving |=
                backlog.is_moving || (double)row->from < phase->groups[group].unsettled_until;
        }
        if (!lane->is_past_first && lane->replicas != NULL) {
            controls->add_replicas(engine, lane->replicas + i * run->elastic_count);
        }
        if (plan->estimate->has_schedule) {
            follow_backlog(&backlog, &now, plan, phase, group);
        }
    }
    if (!lane->is_past_first && controls->add_queues != NULL) {
        controls->add_queues(engine, lane->growth, 1);
    }
    lane->work += now.work;
}

static void run_lane(void *context, uint64_t index) {
    const kk_batch *batch = context;
    const kk_subject *subject = batch->subject;
    const kk_run_plan *plan = batch->plan;
    if (index >= batch->lane_count) {
        return;
    }
    kk_lane *lane = &batch->lanes[index];
    lane->status = KAPASITE_OK;
    for (size_t number = (size_t)index; number < plan->runs && lane->status == KAPASITE_OK;
         number += batch->lane_count) {
        const bool is_shown = number < plan->shown;
        kk_run run = {.variant = batch->variant,
                      .turns = plan->length.turns,
                      .warmup_turns = plan->length.warmup_turns,
                      .number = batch->resamples ? 0 : number,
                      .resample = batch->resamples ? 1 + number : 0,
                      .groups = plan->groups,
                      .watches = lane->watches,
                      .figures = is_shown ? batch->figures + number * subject->figure_count : NULL,
                      .usage = is_shown ? lane->usage : NULL,
                      .lane = lane,
                      .plan = plan,
                      .elastic_count = subject->elastic_count};
        lane->status = subject->run(subject->model, &run);
        lane->starved = lane->is_past_first ? lane->starved : run.starved;
        lane->deadlocked_runs += run.is_deadlocked;
        lane->is_cut_short |= run.is_cut_short;
        lane->is_past_first = true;
        if ((run.is_deadlocked || run.is_cut_short) && !is_shown) {
            return;
        }
    }
}

static kk_watch watch_for(const kk_batch *batch, size_t index, kk_lane *lane,
                          kapasite_arena *arena) {
    static const double all = 1;
    const kk_service_target *target = &batch->subject->targets[index];
    const uint64_t whole = kk_whole_turns(target->limit);
    kk_watch watch = {.log = &lane->log,
                      .first_late = whole + (kk_is_in_time(target, (double)whole) ? 1 : 0),
                      .slots = kapasite_arena_take(arena, batch->plan->slots, sizeof(kk_slot))};
    if (index < batch->subject->target_count) {
        watch.focus = batch->plan->slots == 1 ? &all
                      : batch->focus != NULL  ? batch->focus[index]
                                              : NULL;
    }
    if (watch.focus != NULL) {
        const uint64_t longest = batch->plan->length.turns + KK_MAX_TURNS / 8;
        uint64_t *buckets =
            kapasite_arena_take(arena, kapasite_bucket_of(2 * longest) + 1, sizeof *buckets);
        const kapasite_histogram times = kapasite_histogram_over(buckets);
        watch.times = kapasite_arena_copy(arena, &times, 1, sizeof times);
    }
    return watch;
}

static void prepare_lane(const kk_batch *batch, kk_lane *lane, kapasite_arena *arena) {
    const kk_subject *subject = batch->subject;
    const size_t rows = batch->plan->rows.count;
    lane->status = KAPASITE_AGAIN;
    lane->log.rows = kapasite_arena_take(arena, rows, sizeof *lane->log.rows);
    lane->log.counting = batch->plan->counting;
    lane->pulses = kapasite_arena_take(arena, rows, sizeof *lane->pulses);
    lane->growth = kapasite_arena_take(arena, subject->pools, sizeof *lane->growth);
    lane->usage = kapasite_arena_take(arena, kk_limits_in(subject), sizeof *lane->usage);
    if (subject->elastic_count != 0) {
        lane->replicas = kapasite_arena_take(arena, rows * subject->elastic_count, sizeof(double));
    }
    lane->watches = kapasite_arena_take(arena, subject->watch_count, sizeof *lane->watches);
    for (size_t i = 0; kapasite_arena_ok(arena) && i < subject->watch_count; i++) {
        lane->watches[i] = watch_for(batch, i, lane, arena);
    }
}

void kk_run_batch(kk_study *study, kk_batch *batch, kapasite_arena *arena) {
    const kk_run_plan *plan = batch->plan;
    const double most_requests = (double)study->options.max_requests;
    if (most_requests != 0 && plan->attempts * (double)plan->runs > most_requests) {
        kk_study_fail(study, KAPASITE_ERR_LIMIT);
    }
    if (!kk_study_ok(study)) {
        return;
    }
    batch->subject = &study->subject;
    batch->lane_count = (size_t)kapasite_min(plan->shown, MOST_LANES);
    batch->lanes = kapasite_arena_take(arena, batch->lane_count, sizeof *batch->lanes);
    batch->figures =
        kapasite_arena_take(arena, plan->shown, study->subject.figure_count * sizeof(double));
    for (size_t i = 0; kapasite_arena_ok(arena) && i < batch->lane_count; i++) {
        prepare_lane(batch, &batch->lanes[i], arena);
    }
    kk_study_fail(study, arena->status);
    const kk_estimate *estimate = plan->estimate;
    if (kk_study_ok(study) && estimate->rate * estimate->last.request.mean > CROWD) {
        kk_spread_in_turn(NULL, run_lane, batch, batch->lane_count);
    } else if (kk_study_ok(study)) {
        study->options.spread(study->options.spread_context, run_lane, batch, batch->lane_count);
    }
    for (size_t i = 0; kk_study_ok(study) && i < batch->lane_count; i++) {
        kk_study_fail(study, batch->lanes[i].status);
        study->spent += batch->lanes[i].work;
    }
}
