#include "study/service/run.h"

#include "core/random.h"
#include "sim/figures.h"
#include "sim/service/engine/layout.h"
#include "sim/service/engine/run.h"
#include "sim/service/engine/watches.h"

/* The whole service's figures, summed over the groups. */
typedef struct whole {
    kk_pool_summary summary;
    kapasite_histogram times[KK_MEASURE_WAIT + 1];
    double figures[KK_FIGURES];
} whole;

typedef struct runner {
    const kk_studied_service *service;
    kk_run *run;
    kk_world *world;
    size_t group;
} runner;

static bool is_own(const runner *r, uint32_t part, uint32_t id) {
    const uint32_t kind = part == KK_PART_ENDPOINT ? KK_PART_OPERATION : part;
    return r->run->groups == 1 || id == 0 || r->service->group_of[kind][id] == r->group;
}

static void lead_service_in(void *engine, uint64_t turns, uint64_t with_all_traffic) {
    kk_world_lead_in(((runner *)engine)->world, turns, with_all_traffic);
}

static bool advance_service(void *engine, uint64_t from, uint64_t to, uint64_t speed,
                            kk_totals *totals) {
    kk_world *world = ((runner *)engine)->world;
    kk_world_set_speed(world, from, speed);
    if (to > from && !kk_was_cut_short(world)) {
        kk_world_run_row(world, (to - from + speed - 1) / speed);
    }
    *totals = (kk_totals){.turn = world->now, .backlog = (double)kk_whole_backlog(world)};
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        const kk_gauges *gauges = &world->traffics[id].gauges;
        totals->attempts += (double)gauges->total.counts[KK_COUNT_ATTEMPTS];
        totals->failed += (double)gauges->total.counts[KK_COUNT_FAILED];
        totals->succeeded += gauges->earlier_successes;
        totals->latency += gauges->earlier_latency;
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        totals->work += 2 * (double)world->operations[id].gauges.total.counts[KK_COUNT_ATTEMPTS];
    }
    return !kk_was_cut_short(world);
}

static void add_service_queues(const void *engine, kk_queue_state *queues, double sign) {
    const kk_world *world = ((const runner *)engine)->world;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        uint64_t attempts = 0;
        queues[id - 1].backlog += sign * (double)kk_backlog_of_pool(&world->pools[id], &attempts);
        queues[id - 1].attempts += sign * (double)attempts;
    }
}

static void add_ready_replicas(const void *engine, double *replicas) {
    const runner *r = engine;
    for (size_t i = 0; i < r->service->subject->elastic_count; i++) {
        const uint32_t id = r->service->subject->elastic[i];
        replicas[i] += is_own(r, KK_PART_POOL, id) ? r->world->pools[id].count : 0;
    }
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

static void write_sheet(const runner *r, kk_view view) {
    double *sheet =
        r->run->figures + kk_sheet_of(r->service->counts, view.part, view.id) * KK_SHEET_SIZE;
    const kk_pool_summary summary =
        view.part != KK_PART_CACHE ? kk_summary_of(view) : (kk_pool_summary){0};
    kk_figures_set(sheet, &summary);
    for (uint32_t figure = 0; figure < KK_FIGURES; figure++) {
        sheet[KK_SHEET_FIGURES + figure] = kk_figure_of(view, figure);
    }
    if (view.part == KK_PART_POOL) {
        double *usage = r->run->usage + kk_limit_of(view.id, KK_LIMIT_WORKERS);
        usage[KK_LIMIT_WORKERS] = summary.worker_utilization;
        usage[KK_LIMIT_CORES] = summary.core_utilization;
        usage[KK_LIMIT_RATE] = summary.dependency_utilization;
        write_blocking(sheet, view);
    }
    const kk_stretch reach =
        view.part == KK_PART_OPERATION ? r->service->plan->reach_of[view.id] : (kk_stretch){0};
    for (size_t place = reach.first; place < reach.first + reach.count; place++) {
        const kk_account mean = kk_mean_account(view.world, view.id, place);
        memcpy(r->run->figures + kk_account_figure(r->service->counts, place), mean.turns,
               sizeof mean.turns);
    }
}

/* clang-format off */
#define SUMS(SUM)                                                                                  \
    SUM(requests) SUM(succeeded) SUM(failed) SUM(attempts) SUM(completed) SUM(timed_out)           \
    SUM(rejected) SUM(dropped) SUM(calls_started) SUM(delayed) SUM(peak_in_flight)                 \
    SUM(peak_queued) SUM(queued) SUM(awaiting_core) SUM(awaiting_dependency) SUM(awaiting_retry)   \
    SUM(mean_queued) SUM(mean_in_flight) SUM(backlog_growth)
/* clang-format on */
#define ADD(name) sum->summary.name += own.name;

static void add_to_whole(whole *sum, const runner *r) {
    const kk_view view = {r->world, KK_PERIOD_RUN, KK_PART_SERVICE, 0};
    const kk_pool_summary own = kk_summary_of(view);
    SUMS(ADD)
    sum->summary.flags |= own.flags;
    sum->summary.turns = kapasite_max(sum->summary.turns, own.turns);
    sum->summary.oldest_age = kapasite_max(sum->summary.oldest_age, own.oldest_age);
    for (uint32_t measure = 0; measure <= KK_MEASURE_WAIT; measure++) {
        const kapasite_histogram times = kk_times_of(view, measure);
        if (times.count != 0) {
            kapasite_histogram_merge(&sum->times[measure], &times);
        }
    }
    for (uint32_t figure = 0; figure < KK_FIGURES; figure++) {
        sum->figures[figure] += kk_figure_of(view, figure);
    }
}

static void write_whole(whole *sum, const runner *r) {
    const uint32_t *counts = r->service->counts;
    double *sheet = r->run->figures;
    kk_report_shares(&sum->summary);
    kk_report_times(&sum->summary, &sum->times[KK_MEASURE_LATENCY], &sum->times[KK_MEASURE_WAIT]);
    kk_figures_set(sheet, &sum->summary);
    sum->figures[KK_FIGURE_DEADLOCKED] = r->run->is_deadlocked;
    sum->figures[KK_FIGURE_DEADLOCK_TURN] += r->run->is_deadlocked ? 0 : (double)NAN;
    sum->figures[KK_FIGURE_COST_PER_MONTH] = 0;
    for (uint32_t id = 1; id <= counts[KK_PART_POOL]; id++) {
        const double *pool = sheet + kk_sheet_of(counts, KK_PART_POOL, id) * KK_SHEET_SIZE;
        sum->figures[KK_FIGURE_COST_PER_MONTH] += pool[KK_SHEET_FIGURES + KK_FIGURE_COST_PER_MONTH];
    }
    memcpy(sheet + KK_SHEET_FIGURES, sum->figures, sizeof sum->figures);
}

static void read_world(const runner *r, whole *sum) {
    kk_run *run = r->run;
    kk_show_unfinished(r->world);
    run->starved += (double)kk_passed_over_since(r->world, run->middle);
    run->is_deadlocked = run->is_deadlocked || r->world->is_deadlocked;
    run->is_cut_short = run->is_cut_short || r->world->backlog.status != KAPASITE_OK;
    if (run->figures == NULL) {
        return;
    }
    add_to_whole(sum, r);
    for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_CACHE; part++) {
        for (uint32_t id = 1; id <= r->service->counts[part]; id++) {
            if (is_own(r, part, id)) {
                write_sheet(r, (kk_view){r->world, KK_PERIOD_RUN, part, id});
            }
        }
    }
}

/* Timeouts and backoffs are settings, not measurements. */
static void resample_model(kk_service *copy, const kk_service *model, uint64_t seed) {
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_STEP); id++) {
        kk_duration_resample(&kk_step_of(copy, id)->given.duration,
                             &kk_step_of(model, id)->given.duration,
                             kapasite_derive_seed(seed, id));
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_TRAFFIC); id++) {
        kk_duration_resample(&kk_traffic_of(copy, id)->given.think,
                             &kk_traffic_of(model, id)->given.think,
                             kapasite_derive_seed(seed, KK_MAX_STEPS + id));
    }
}

/* The other groups' traffic is stopped. A plan holds the room for replicas, which a variant may
 * set. */
static void draft_group(const runner *r, kk_service *draft, kk_plan *plan) {
    const kk_variant variant = r->run->variant;
    kk_make_variant(draft, variant);
    for (uint32_t id = 1; id <= r->service->counts[KK_PART_TRAFFIC]; id++) {
        if (!is_own(r, KK_PART_TRAFFIC, id)) {
            const kk_field_ref rate = kk_field_of(KK_PART_TRAFFIC, id, "rate");
            kk_set_field(draft, rate, 0);
            kk_cancel_changes(draft, rate);
            kk_cancel_changes(draft, kk_field_of(KK_PART_TRAFFIC, id, "clients"));
        }
    }
    *plan = *r->service->plan;
    for (size_t i = 0; i < variant.count; i++) {
        if (variant.settings[i].at.field->change == KK_SERVICE_SET_REPLICAS) {
            plan->graph.most_replicas[variant.settings[i].at.id] =
                (uint32_t)variant.settings[i].value;
        }
    }
    if (r->run->resample != 0) {
        resample_model(draft, r->service->model, r->run->resample);
    }
}

static kapasite_status run_group(runner *r, kk_plan *plan, whole *sum) {
    static const kk_controls controls = {lead_service_in, advance_service, add_service_queues,
                                         add_ready_replicas};
    const kk_studied_service *service = r->service;
    kk_service_config config = service->config;
    config.turns = r->run->turns;
    config.warmup_turns = r->run->warmup_turns;
    config.run += r->run->number;
    kk_service *draft =
        r->run->resample != 0 ? kk_copy_model(service->model) : kk_service_draft(service->model);
    if (draft == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    draft_group(r, draft, plan);
    r->world = kk_world_create(draft, plan, &config);
    kapasite_status status = KAPASITE_ERR_NO_MEMORY;
    if (r->world != NULL) {
        for (size_t i = 0; i < service->subject->watch_count; i++) {
            const kk_service_target *target = &service->subject->targets[i];
            kk_world_watch(r->world, target->part, target->id, target->measure,
                           &r->run->watches[i]);
        }
        kk_drive(r->run, r->group, &controls, r);
        read_world(r, sum);
        status = r->world->backlog.status;
        kk_world_destroy(r->world);
    }
    kk_service_destroy(draft);
    return status == KAPASITE_ERR_LIMIT ? KAPASITE_OK : status;
}

kapasite_status kk_run_service(const void *model, kk_run *run) {
    runner r = {model, run, NULL, 0};
    kapasite_arena arena = kapasite_arena_start(&r.service->model->arena.allocator);
    const size_t each = kapasite_bucket_of(2 * KK_MAX_TURNS) + 1;
    uint64_t *buckets = kapasite_arena_take(&arena, 2 * each, sizeof *buckets);
    kk_plan *plan = kapasite_arena_take(&arena, 1, sizeof *plan);
    kapasite_status status = arena.status;
    if (status == KAPASITE_OK) {
        whole sum = {
            .times = {kapasite_histogram_over(buckets), kapasite_histogram_over(buckets + each)}};
        for (; status == KAPASITE_OK && r.group < run->groups; r.group++) {
            status = run_group(&r, plan, &sum);
        }
        if (status == KAPASITE_OK && run->figures != NULL) {
            write_whole(&sum, &r);
        }
    }
    kapasite_arena_release(&arena);
    return status;
}
