#include "study/service/outcome.h"

#include "sim/service/engine/layout.h"
#include "sim/service/engine/run.h"
#include "sim/service/engine/tasks.h"
#include "sim/times.h"
#include "study/service/variant.h"
#include "study/target.h"

#include <math.h>

static kk_pulse pulse_of_world(const kk_world *world) {
    kk_pulse pulse = {.backlog = (double)kk_whole_backlog(world)};
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        const kk_gauges *gauges = &world->traffics[id].gauges;
        const kapasite_histogram *row = &gauges->times[KK_PERIOD_ROW][KK_MEASURE_LATENCY].values;
        pulse.attempts += (double)gauges->total.counts[KK_COUNT_ATTEMPTS];
        pulse.failed += (double)gauges->total.counts[KK_COUNT_FAILED];
        pulse.succeeded += gauges->earlier_successes + (double)row->count;
        pulse.latency_sum += gauges->earlier_latency + kapasite_wide_to_double(row->sum);
    }
    return pulse;
}

/* `sign` is -1 at the start of the watched rows, and 1 at their end. */
static void add_to_trends(kk_trend *trends, const kk_world *world, double sign) {
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        kk_trend *trend = &trends[kk_limit_of_pool(id, KK_ON_WORKERS)];
        uint64_t attempts = 0;
        trend->growth += sign * (double)kk_backlog_of_pool(&world->pools[id], &attempts);
        trend->attempts += sign * (double)attempts;
    }
}

static void take_pulse(kk_outcome *outcome, const kk_world *world, const kk_run_order *order) {
    const uint64_t row = world->now / order->row_turns - 1;
    if (row < order->rows) {
        outcome->pulse[row] = pulse_of_world(world);
    }
    if (row == order->watched_row || row == order->rows - 1) {
        add_to_trends(outcome->trends, world, row == order->watched_row ? -1 : 1);
    }
}

static void run_row_with_pulse(kk_world *world, const kk_run_order *order, kk_outcome *outcome) {
    const uint64_t end = kk_world_open_row(world), row_turns = order->row_turns;
    do {
        const uint64_t beat =
            outcome->pulse != NULL ? (world->now / row_turns + 1) * row_turns : KK_NEVER;
        kk_world_advance(world, kapasite_min(beat, end));
        if (outcome->pulse != NULL && world->now == beat) {
            take_pulse(outcome, world, order);
        }
    } while (world->now < end && !kk_was_cut_short(world));
    kk_world_close_row(world);
}

static bool is_part_of(const kk_task *task, kk_view view) {
    const kk_world *world = view.world;
    const kk_live_traffic *traffic = task->call.site->traffic;
    switch (view.part) {
    case KK_PART_SERVICE:
        return traffic != NULL;
    case KK_PART_TRAFFIC:
        return traffic == &world->traffics[view.id];
    case KK_PART_OPERATION:
        return task->call.operation->id == view.id;
    default:
        return task->call.operation->pool == &world->pools[view.id];
    }
}

/* Whether the task's time is yet to be among the part's; if so, `since` is when it began. */
static bool is_unfinished(const kk_task *task, kk_view view, uint32_t measure, uint64_t *since) {
    const bool is_of_requests = view.part <= KK_PART_TRAFFIC && measure == KK_MEASURE_LATENCY;
    const bool is_open = measure == KK_MEASURE_WAIT
                             ? task->state == KK_TASK_QUEUED
                             : task->state >= KK_TASK_QUEUED ||
                                   (is_of_requests && task->state == KK_TASK_BACKING_OFF);
    *since = is_of_requests ? task->call.born : task->arrived;
    return is_open && !task->is_abandoned && is_part_of(task, view);
}

static kk_score score_of_part(kk_view view, const kk_pool_target *target, double all_failed_share) {
    const kk_pool_summary summary = kk_summary_of(view);
    kapasite_histogram times = kk_times_of(view, target->measure);
    const uint64_t finished = times.count;
    for (size_t i = 0; i < kk_task_count(view.world); i++) {
        uint64_t since = 0;
        if (is_unfinished(kk_task_at(view.world, i), view, target->measure, &since) &&
            (double)(view.world->now - since) > target->limit) {
            kapasite_histogram_add(&times, view.world->now - since);
        }
    }
    return (kk_score){kk_target_time(target, &times), (double)(times.count - finished),
                      (double)(summary.succeeded + summary.failed),
                      fmax(summary.failed_share, all_failed_share)};
}

static double starved_in(const kk_world *world) {
    const uint64_t middle = (world->config.warmup_turns + world->now) / 2;
    uint64_t starved = 0;
    for (size_t i = 0; i < kk_task_count(world); i++) {
        const kk_task *task = kk_task_at(world, i);
        starved += task->state == KK_TASK_QUEUED && !task->is_abandoned &&
                   (task->replica->pool->settings.flags & KK_SERVICE_POOL_LIFO) != 0 &&
                   task->arrived < middle;
    }
    return (double)starved;
}

/* Peaks are measured over all replicas, and the busiest is taken to have twice its share. */
static void write_usage(kk_usage *usage, kk_view view) {
    const kk_pool_summary summary = kk_summary_of(view);
    const kk_live_pool *pool = &view.world->pools[view.id];
    const double held = kk_figure_of(view, KK_FIGURE_BUSY_WORKERS) / pool->count;
    const double peak = ceil((double)summary.peak_in_flight * fmin(2.0 / pool->count, 1));
    usage[KK_ON_WORKERS] = (kk_usage){held, peak, summary.worker_utilization};
    usage[KK_ON_CORES].share = summary.core_utilization;
    usage[KK_ON_RATE].share = summary.dependency_utilization;
}

static double lost_by(const kk_live_step *step) {
    return step != NULL && step->site != NULL ? step->site->lost_at_callee + step->site->lost_below
                                              : 0;
}

static const kk_live_step *costliest_call(const kk_live_operation *operation,
                                          const kk_live_step *so_far) {
    for (const kk_live_step *step = operation->steps; step->kind != KK_STEP_END; step++) {
        so_far = lost_by(step) > lost_by(so_far) ? step : so_far;
    }
    return so_far;
}

/* Follows the calls that lose most time, down to the queue that they lose it in. */
static void write_blocking(double *sheet, kk_view view) {
    const kk_live_pool *pool = &view.world->pools[view.id];
    const kk_live_step *call = NULL, *deeper = NULL;
    double lost = 0;
    for (const kk_live_operation *operation = pool->first_operation;
         pool->blocks && operation != NULL; operation = operation->next_in_pool) {
        lost += operation->lost_below;
        call = costliest_call(operation, call);
    }
    while (call != NULL && call->site->lost_below > call->site->lost_at_callee &&
           (deeper = costliest_call(call->callee, NULL)) != NULL) {
        call = deeper;
    }
    const double held = sheet[KK_SHEET_FIGURES + KK_FIGURE_BUSY_WORKERS] *
                        (double)(view.world->now - view.world->period_start[view.period]);
    sheet[KK_SHEET_BLOCKED_ON] =
        call != NULL ? (double)(call->callee->pool - view.world->pools) : 0;
    sheet[KK_SHEET_BLOCKED_SHARE] = fmin(kk_ratio(lost, held), 1);
}

static void write_sheet(double *figures, kk_view view) {
    double *sheet = figures + kk_sheet_of(view.world->model, view.part, view.id) * KK_SHEET_SIZE;
    if (view.part != KK_PART_CACHE) {
        const kk_pool_summary summary = kk_summary_of(view);
        kk_figures_set(sheet, &summary);
    }
    for (uint32_t figure = 0; figure < KK_FIGURES; figure++) {
        sheet[KK_SHEET_FIGURES + figure] = kk_figure_of(view, figure);
    }
    if (view.part == KK_PART_POOL) {
        write_blocking(sheet, view);
    }
    if (view.part == KK_PART_SERVICE && !view.world->is_deadlocked) {
        sheet[KK_SHEET_FIGURES + KK_FIGURE_DEADLOCK_TURN] = (double)NAN;
    }
}

static void write_figures(double *figures, const kk_world *world) {
    write_sheet(figures, (kk_view){world, KK_PERIOD_RUN, KK_PART_SERVICE, 0});
    for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_CACHE; part++) {
        for (uint32_t id = 1; id <= kk_parts_in(world, part); id++) {
            write_sheet(figures, (kk_view){world, KK_PERIOD_RUN, part, id});
        }
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        const kk_stretch reach = world->plan->reach_of[id];
        for (size_t place = reach.first; place < reach.first + reach.count; place++) {
            const kk_account mean = kk_mean_account(world, id, place);
            memcpy(figures + kk_account_figure(world->model, place), mean.turns, sizeof mean.turns);
        }
    }
}

static void write_outcome(kk_outcome *outcome, const kk_world *world, const kk_brief *brief) {
    const kk_pool_summary all = kk_summary_of((kk_view){world, KK_PERIOD_RUN, KK_PART_SERVICE, 0});
    kk_outcome_set(outcome, &all);
    outcome->is_deadlocked = world->is_deadlocked;
    outcome->is_cut_short = world->backlog.status != KAPASITE_OK;
    outcome->starved = starved_in(world);
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        write_usage(outcome->usage + kk_limit_of_pool(id, KK_ON_WORKERS),
                    (kk_view){world, KK_PERIOD_RUN, KK_PART_POOL, id});
    }
    for (size_t i = 0; i < brief->target_count; i++) {
        const kk_view view = {world, KK_PERIOD_RUN, brief->about[i].part, brief->about[i].id};
        outcome->scores[i] = score_of_part(view, &brief->targets[i], all.failed_share);
    }
    if (outcome->figures != NULL) {
        write_figures(outcome->figures, world);
    }
}

/* A replay at another pace ends sooner or later. */
static kk_run_order at_pace_of_replay(const kk_brief *brief, kk_run_order order) {
    const double pace = brief->lasts_as_replay ? order.variant.traffic : 1;
    order.turns = kapasite_min(kk_whole_turns(ceil((double)order.turns / pace)), KK_MAX_TURNS);
    order.warmup_turns =
        kapasite_min(kk_whole_turns((double)order.warmup_turns / pace), order.turns - 1);
    order.row_turns = kapasite_max(kk_whole_turns((double)order.row_turns / pace), 1);
    return order;
}

static kapasite_status run_draft(const kk_brief *brief, const kk_service *draft,
                                 const kk_run_order *given, kk_outcome *outcome) {
    const kk_run_order order = at_pace_of_replay(brief, *given);
    kk_service_config config = brief->config;
    config.turns = order.turns;
    config.warmup_turns = order.warmup_turns;
    config.run += order.run;
    kk_world *world = kk_world_create(draft, brief->plan, &config);
    if (world == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    while (!kk_world_has_ended(world)) {
        run_row_with_pulse(world, &order, outcome);
    }
    const kapasite_status status = world->backlog.status;
    write_outcome(outcome, world, brief);
    kk_world_destroy(world);
    return status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

kapasite_status kk_run_service(const kk_brief *brief, const kk_run_order *order,
                               kk_outcome *outcome) {
    kk_service *draft =
        order->resample != 0 ? kk_copy_model(brief->model) : kk_service_draft(brief->model);
    if (draft == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    kk_make_variant(draft, order->variant);
    if (order->resample != 0) {
        kk_resample_model(draft, brief->model, order->resample);
    }
    const kapasite_status status = run_draft(brief, draft, order, outcome);
    kk_service_destroy(draft);
    return status;
}
