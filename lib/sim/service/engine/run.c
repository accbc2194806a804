#include "sim/service/engine/run.h"

#include "sim/service/engine/changes.h"
#include "sim/service/engine/deadlock.h"
#include "sim/service/engine/pools.h"
#include "sim/service/engine/readout.h"
#include "sim/service/engine/scaling.h"
#include "sim/service/engine/steps.h"
#include "sim/service/engine/traffic.h"

/* A search for a deadlock looks at every task, so it comes only after many times as many events. */
enum {
    EVENTS_FOR_EACH_TASK = 16,
    FEWEST_EVENTS = 64
};

enum {
    CACHE_LINE_BYTES = 64
};

static uint64_t attempts_so_far(const kk_world *world) {
    uint64_t attempts = 0;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        attempts += world->operations[id].gauges.total.counts[KK_COUNT_ATTEMPTS];
    }
    return attempts;
}

static KAPASITE_NOINLINE void check_on_run(kk_world *world) {
    kk_calendar_fit(&world->calendar, world->now, &world->step_ends, &world->backlog,
                    &world->arena);
    kk_world_fail(world, world->arena.status);
    if (world->config.max_attempts != 0 && attempts_so_far(world) > world->config.max_attempts) {
        kk_world_fail(world, KAPASITE_ERR_LIMIT);
    }
    if (world->plan->graph.may_deadlock && world->backlog.status == KAPASITE_OK) {
        kk_look_for_deadlock(world);
    }
    world->events_to_check = FEWEST_EVENTS + EVENTS_FOR_EACH_TASK * kk_task_count(world) +
                             kk_parts_in(world, KK_PART_OPERATION);
}

/* With many in flight, the task that ends next has long left the processor's cache. */
static KAPASITE_ALWAYS_INLINE void fetch_task_of(const kk_world *world, uint64_t stamp) {
    if (kk_owner_of(stamp) == KK_OWNER_TASK) {
        const char *task = (const char *)kk_task_at(world, kk_owner_index(stamp));
        for (size_t offset = 0; offset < sizeof(kk_task); offset += CACHE_LINE_BYTES) {
            KAPASITE_PREFETCH(task + offset);
        }
    }
}

/* Each of these three returns the task that goes on, if any. */
static KAPASITE_NOINLINE kk_task *end_shared_step(kk_world *world, uint64_t stamp) {
    kk_task *task = kk_end_shared_step(world, &world->replicas[kk_owner_index(stamp)], stamp);
    if (task != NULL) {
        kk_end_timed_step(world, task);
    }
    return task;
}

static inline kk_task *end_next_step(kk_world *world) {
    kk_calendar_entry *entry = kk_calendar_pop(&world->calendar);
    if (KAPASITE_UNLIKELY(kk_owner_of(entry->timer.item) != KK_OWNER_TASK)) {
        return end_shared_step(world, entry->timer.item);
    }
    kk_end_timed_step(world, (kk_task *)entry);
    return (kk_task *)entry;
}

static KAPASITE_NOINLINE kk_task *end_next_kept_step(kk_world *world) {
    const kk_timer kept = {world->now, kk_timers_peek(&world->step_ends)};
    if (world->calendar.next_due == world->now &&
        kk_timer_precedes(kk_calendar_first(&world->calendar)->timer, kept)) {
        return end_next_step(world);
    }
    kk_timers_pop(&world->step_ends);
    world->calendar.taken++;
    if (world->step_ends.is_heap && world->step_ends.count != 0) {
        fetch_task_of(world, kk_timers_peek(&world->step_ends));
    }
    if (kk_owner_of(kept.item) != KK_OWNER_TASK) {
        return end_shared_step(world, kept.item);
    }
    kk_task *task = kk_task_at(world, kk_owner_index(kept.item));
    kk_end_timed_step(world, task);
    return task;
}

static KAPASITE_NOINLINE void meet_next_deadline(kk_world *world) {
    const uint64_t stamp = kk_timers_pop(&world->deadlines);
    kk_task *task = kk_task_at(world, kk_owner_index(stamp));
    if (task->timeout == stamp) {
        kk_time_out(world, task);
    } else if (task->max_wait == stamp) {
        kk_expire(world, task);
    }
}

static KAPASITE_NOINLINE void wake_next(kk_world *world) {
    const uint64_t stamp = kk_timers_pop(&world->wakeups);
    const size_t index = kk_owner_index(stamp);
    if (kk_owner_of(stamp) == KK_OWNER_TASK) {
        kk_end_backoff(world, kk_task_at(world, index));
    } else if (kk_owner_of(stamp) == KK_OWNER_TRAFFIC) {
        kk_wake_client(world, &world->traffics[index]);
    } else if (world->replicas[index].token_alarm.item == stamp) {
        world->replicas[index].token_alarm = KK_NO_ALARM;
        kk_dispatch(world, &world->replicas[index]);
    }
}

static inline void begin_next_thing(kk_world *world) {
    if (KAPASITE_UNLIKELY(world->next_change == world->now)) {
        kk_apply_next_change(world);
    } else if (world->wakeups.next_due == world->now) {
        wake_next(world);
    } else {
        kk_take_arrival(world);
    }
}

static inline kk_task *next_on_agenda(kk_world *world) {
    kk_task *task = world->agenda;
    if (task != NULL) {
        world->agenda = task->next;
        world->agenda_end = task->next != NULL ? world->agenda_end : &world->agenda;
    }
    return task;
}

/* Ends come before a row's end on their boundary, and beginnings after it. */
static inline uint64_t next_end(const kk_world *world) {
    return kapasite_min(world->calendar.next_due,
                        kapasite_min(world->step_ends.next_due, world->deadlines.next_due));
}

static inline uint64_t next_beginning(const kk_world *world) {
    return kapasite_min(kapasite_min(world->next_change, world->wakeups.next_due),
                        world->arrivals.next_due);
}

static inline bool has_event_by(const kk_world *world, uint64_t until) {
    return next_end(world) <= until || next_beginning(world) < until;
}

/* Returns the first task to go on, if any. */
static inline kk_task *take_next_event(kk_world *world) {
    const uint64_t end = next_end(world), beginning = next_beginning(world);
    KAPASITE_ASSERT(world->agenda == NULL && kapasite_min(end, beginning) >= world->now);
    world->now = kapasite_min(end, beginning);
    if (KAPASITE_UNLIKELY(world->step_ends.next_due == world->now)) {
        return end_next_kept_step(world);
    }
    if (world->calendar.next_due == world->now) {
        return end_next_step(world);
    }
    if (end == world->now) {
        meet_next_deadline(world);
    } else {
        begin_next_thing(world);
    }
    return next_on_agenda(world);
}

static KAPASITE_INLINE_CALLEES KAPASITE_NOINLINE void take_events(kk_world *world, uint64_t until) {
    while (!kk_was_cut_short(world) && has_event_by(world, until)) {
        for (kk_task *task = take_next_event(world); task != NULL; task = next_on_agenda(world)) {
            kk_go_on(world, task);
        }
        if (KAPASITE_UNLIKELY(--world->events_to_check == 0)) {
            check_on_run(world);
        }
    }
}

static size_t gauges_count(const kk_world *world) {
    return (size_t)kk_parts_in(world, KK_PART_OPERATION) + kk_parts_in(world, KK_PART_TRAFFIC);
}

static kk_gauges *gauges_at(const kk_world *world, size_t index) {
    const size_t operations = kk_parts_in(world, KK_PART_OPERATION);
    return index < operations ? &world->operations[1 + index].gauges
                              : &world->traffics[1 + index - operations].gauges;
}

/* Where all traffic is to one endpoint, its attempts are measured only there. */
static void catch_up_gauges(kk_world *world) {
    kapasite_arena *memory = &world->arena;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        kk_gauges_catch_up(&world->operations[id].gauges, world->now, memory);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        kk_live_traffic *traffic = &world->traffics[id];
        if (!traffic->site.shows_attempts) {
            kk_gauges_mirror(&traffic->gauges, &world->joint, &traffic->operation->gauges);
        }
        kk_gauges_catch_up(&traffic->gauges, world->now, memory);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        kk_pool_integrate(&world->pools[id], world->now);
    }
}

/* The search after the last event falls on the same turn wherever rows end. */
void kk_world_advance(kk_world *world, uint64_t until) {
    const uint64_t end = kk_turn_at(world->clock, world->config.turns);
    do {
        const uint64_t slice_end = kapasite_min(until, world->now + KK_LONGEST_SLICE);
        const bool had_events = has_event_by(world, end);
        take_events(world, slice_end);
        if (had_events && !has_event_by(world, end) && !kk_was_cut_short(world)) {
            check_on_run(world);
        }
        kk_world_fail(world, world->arena.status);
        world->now = kk_was_cut_short(world) ? world->now : slice_end;
        catch_up_gauges(world);
    } while (world->now < until && !kk_was_cut_short(world));
    if (world->clock.speed > 1) {
        kk_caches_catch_up(world);
    }
}

/* Starts the autoscalers and the caches as the first turn's traffic would have left them. `draft`
 * is of the model, and `flows` are of the draft. */
static void settle_start(kk_world *world, kk_service *draft, kk_flows *flows) {
    kk_service_pool *pools = kk_parts_to_alter(draft, KK_PART_POOL);
    bool has_autoscaler = false;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        if (kk_is_autoscaled(&pools[id])) {
            pools[id].replicas = pools[id].autoscale_max;
            has_autoscaler = true;
        }
    }
    kk_flows_work_out(flows);
    if (has_autoscaler) {
        for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
            if (kk_is_autoscaled(&pools[id])) {
                kk_autoscaling_start(world, world->pools[id].fleet, flows);
                pools[id].replicas = world->pools[id].count;
            }
        }
        kk_flows_work_out(flows);
    }
    kk_caches_start(world, flows);
}

/* `longest` is as `turns` of kk_traffic_admit(). */
static void begin_run(kk_world *world, double longest) {
    world->has_begun = true;
    world->events_to_check = FEWEST_EVENTS;
    kk_service *draft = kk_service_draft(world->model);
    if (draft == NULL) {
        world->arena.status = KAPASITE_ERR_NO_MEMORY;
        return;
    }
    kk_flows flows = kk_flows_start(draft, world->plan, &world->arena);
    if (!kapasite_arena_ok(&world->arena)) {
        kk_service_destroy(draft);
        return;
    }
    settle_start(world, draft, &flows);
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        kk_pool_start_quotas(world, &world->pools[id]);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        world->operations[id].reach = flows.operations[id].effort.latency.reach;
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        world->traffics[id].request_time = flows.traffics[id].request.latency.mean;
        kk_traffic_admit(world, &world->traffics[id], longest);
    }
    kk_service_destroy(draft);
}

static void start_period_here(kk_world *world, uint32_t period) {
    world->period_start[period] = world->now;
    world->backlog_at_start[period] = kk_whole_backlog(world);
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        world->pools[id].start[period] = world->pools[id].total;
        world->pools[id].most_ready[period] = 0;
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        world->caches[id].start[period] = world->caches[id].total;
    }
}

uint64_t kk_world_open_row(kk_world *world) {
    if (!world->has_begun) {
        begin_run(world, 0);
    }
    for (size_t i = 0; i < gauges_count(world); i++) {
        kk_gauges_open_row(gauges_at(world, i));
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        kk_joint_peaks_open_row(&world->pools[id].joint);
    }
    kk_joint_peaks_open_row(&world->joint);
    start_period_here(world, KK_PERIOD_ROW);
    world->is_row_warmup = kk_is_in_warmup(world);
    if (world->clock.speed > 1) {
        kk_ledger_scale(world, 1 / (double)world->clock.speed);
    }
    return kk_turn_at(world->clock,
                      world->is_row_warmup ? world->config.warmup_turns : world->config.turns);
}

/* Makes the row count `times` more in the run's figures, but for those of the gauges. */
static void weigh_row(kk_world *world, uint64_t times) {
    kk_count_again(&world->period_start[KK_PERIOD_RUN], world->period_start[KK_PERIOD_ROW],
                   world->now, times);
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        kk_live_pool *pool = &world->pools[id];
        kk_pool_totals *run = &pool->start[KK_PERIOD_RUN];
        const kk_pool_totals *row = &pool->start[KK_PERIOD_ROW], *end = &pool->total;
        run->workers -= (end->workers - row->workers) * (double)times;
        run->cores -= (end->cores - row->cores) * (double)times;
        run->tokens -= (end->tokens - row->tokens) * (double)times;
        run->ready -= (end->ready - row->ready) * (double)times;
        run->paid_for -= (end->paid_for - row->paid_for) * (double)times;
        kk_count_again(&run->throttling.periods, row->throttling.periods, end->throttling.periods,
                       times);
        kk_count_again(&run->throttling.stopped, row->throttling.stopped, end->throttling.stopped,
                       times);
        kk_count_wide_again(&run->busy_cores, row->busy_cores, end->busy_cores, times);
        kk_count_wide_again(&run->held_up, row->held_up, end->held_up, times);
        kk_count_again(&run->tokens_taken, row->tokens_taken, end->tokens_taken, times);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        kk_live_cache *cache = &world->caches[id];
        kk_cache_counts *run = &cache->start[KK_PERIOD_RUN];
        const kk_cache_counts *row = &cache->start[KK_PERIOD_ROW], *end = &cache->total;
        kk_count_again(&run->gets, row->gets, end->gets, times);
        kk_count_again(&run->misses, row->misses, end->misses, times);
        kk_count_again(&run->loads, row->loads, end->loads, times);
        kk_count_again(&run->evictions, row->evictions, end->evictions, times);
    }
    kk_ledger_scale(world, (double)times + 1);
}

void kk_world_close_row(kk_world *world) {
    kk_live_traffic *first = &world->traffics[1];
    if (!first->site.shows_attempts) {
        kk_gauges_mirror_waits(&first->gauges, &first->operation->gauges, &world->arena);
    }
    for (size_t i = 0; i < gauges_count(world); i++) {
        kk_gauges_close_row(gauges_at(world, i), world->is_row_warmup, world->clock.speed,
                            &world->arena);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        kk_joint_peaks_close_row(&world->pools[id].joint, world->is_row_warmup);
    }
    kk_joint_peaks_close_row(&world->joint, world->is_row_warmup);
    if (world->is_row_warmup) {
        start_period_here(world, KK_PERIOD_RUN);
        kk_ledger_scale(world, 0);
    } else if (world->clock.speed > 1) {
        weigh_row(world, world->clock.speed - 1);
    }
    kk_world_fail(world, world->arena.status);
}

void kk_world_run_row(kk_world *world, uint64_t turns) {
    const uint64_t latest = kk_world_open_row(world);
    kk_world_advance(world, world->now + kapasite_min(turns, latest - world->now));
    kk_world_close_row(world);
}

void kk_world_set_speed(kk_world *world, uint64_t time, uint64_t speed) {
    world->clock = (kk_clock){world->now, time, speed};
    kk_note_next_change(world);
    for (uint32_t id = 1; world->has_begun && id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        kk_traffic_refit(world, &world->traffics[id]);
    }
}

/* Each stage is half of what is left. */
void kk_world_lead_in(kk_world *world, uint64_t turns, uint64_t with_all) {
    kk_world_set_speed(world, 0, 0);
    for (uint64_t left = turns; left != 0 && !kk_was_cut_short(world);) {
        const uint64_t next = left > with_all ? kapasite_max(left / 2, with_all) : 0;
        if (!world->has_begun) {
            begin_run(world, (double)next);
        }
        for (uint32_t id = 1;
             kapasite_arena_ok(&world->arena) && id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
            kk_traffic_admit(world, &world->traffics[id], (double)next);
        }
        if (next == 0 && left != turns) {
            kk_caches_warm_again(world);
        }
        kk_world_run_row(world, left - next);
        left = next;
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        if (kk_is_autoscaled(&world->pools[id].settings)) {
            kk_autoscaling_after_lead_in(world, world->pools[id].fleet);
        }
    }
    kk_world_set_speed(world, 0, 1);
}
