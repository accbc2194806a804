#include "sim/service/engine/readout.h"

#include "sim/figures.h"
#include "sim/service/engine/caches.h"

#include <math.h>

kapasite_status kk_part_check(const kk_service *model, uint32_t part, uint32_t id,
                              bool needs_summary) {
    if (part > KK_PART_CHANGE) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const bool exists =
        part == KK_PART_SERVICE ? id == 0 : id != 0 && id <= kk_count_of(model, part);
    return exists && part <= (needs_summary ? KK_PART_POOL : KK_PART_CACHE) ? KAPASITE_OK
                                                                            : KAPASITE_ERR_INVALID;
}

/* A walk over the gauges that make up a part. */
typedef struct gauges_walk {
    const kk_live_traffic *traffic, *traffics_end;
    const kk_live_operation *operation;
    bool is_of_pool;
} gauges_walk;

static gauges_walk walk_over(kk_view view) {
    const kk_world *world = view.world;
    switch (view.part) {
    case KK_PART_SERVICE:
        return (gauges_walk){.traffic = world->traffics + 1,
                             .traffics_end =
                                 world->traffics + 1 + kk_parts_in(world, KK_PART_TRAFFIC)};
    case KK_PART_TRAFFIC:
        return (gauges_walk){.traffic = world->traffics + view.id,
                             .traffics_end = world->traffics + view.id + 1};
    case KK_PART_OPERATION:
        return (gauges_walk){.operation = &world->operations[view.id]};
    case KK_PART_POOL:
        return (gauges_walk){.operation = world->pools[view.id].first_operation,
                             .is_of_pool = true};
    default:
        return (gauges_walk){0};
    }
}

static const kk_gauges *next_gauges(gauges_walk *walk) {
    const kk_live_operation *operation = walk->operation;
    if (operation != NULL) {
        walk->operation = walk->is_of_pool ? operation->next_in_pool : NULL;
        return &operation->gauges;
    }
    return walk->traffic != walk->traffics_end ? &walk->traffic++->gauges : NULL;
}

/* What some gauges gained over a period, and where they stand. */
typedef struct gauges_sum {
    uint64_t counts[KK_COUNTS], totals[KK_COUNTS], levels[KK_PLACES];
    kapasite_wide turns_in[KK_PLACES];
    uint64_t backlog, backlog_before;
} gauges_sum;

static void add_gauges(gauges_sum *sum, const kk_gauges *gauges, uint32_t period) {
    const kk_reading *start = &gauges->start[period], *end = &gauges->total;
    for (size_t count = 0; count < KK_COUNTS; count++) {
        sum->counts[count] += end->counts[count] - start->counts[count];
        sum->totals[count] += end->counts[count];
    }
    for (size_t place = 0; place < KK_PLACES; place++) {
        sum->levels[place] += gauges->levels[place].count;
        sum->turns_in[place] =
            kapasite_wide_add(sum->turns_in[place],
                              kapasite_wide_subtract(end->turns_in[place], start->turns_in[place]));
    }
    sum->backlog += end->backlog;
    sum->backlog_before += start->backlog;
}

static gauges_sum sum_of_part(kk_view view) {
    gauges_sum sum = {0};
    gauges_walk walk = walk_over(view);
    for (const kk_gauges *gauges = next_gauges(&walk); gauges != NULL;
         gauges = next_gauges(&walk)) {
        add_gauges(&sum, gauges, view.period);
    }
    return sum;
}

static gauges_sum sum_of_operations(const kk_world *world, uint32_t period) {
    gauges_sum sum = {0};
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        add_gauges(&sum, &world->operations[id].gauges, period);
    }
    return sum;
}

kapasite_histogram kk_times_of(kk_view view, uint32_t measure) {
    kapasite_histogram sum = kapasite_histogram_over(view.world->spare_buckets[measure]);
    memset(sum.buckets, 0, (kapasite_bucket_of(view.world->now) + 1) * sizeof *sum.buckets);
    gauges_walk walk = walk_over(view);
    for (const kk_gauges *gauges = next_gauges(&walk); gauges != NULL;
         gauges = next_gauges(&walk)) {
        const kapasite_histogram *times = &gauges->times[view.period][measure].values;
        if (times->count != 0) {
            kapasite_histogram_merge(&sum, times);
        }
    }
    return sum;
}

static uint64_t turns_in_view(kk_view view) {
    return view.world->now - view.world->period_start[view.period];
}

static double mean_over(kk_view view, kapasite_wide turns) {
    return kk_ratio(kapasite_wide_to_double(turns), (double)turns_in_view(view));
}

static void read_counts(kk_pool_summary *out, kk_view view, const gauges_sum *sum) {
    const kapasite_histogram latencies = kk_times_of(view, KK_MEASURE_LATENCY);
    const kapasite_histogram waits = kk_times_of(view, KK_MEASURE_WAIT);
    const uint64_t *counts = sum->counts;
    const bool is_traffic = view.part <= KK_PART_TRAFFIC;
    out->attempts = counts[KK_COUNT_ATTEMPTS];
    out->requests = is_traffic ? counts[KK_COUNT_REQUESTS] : out->attempts;
    out->succeeded = latencies.count;
    out->completed = counts[KK_COUNT_COMPLETED];
    out->timed_out = counts[KK_COUNT_TIMED_OUT];
    out->rejected = counts[KK_COUNT_REJECTED];
    out->dropped = counts[KK_COUNT_DROPPED];
    out->failed = is_traffic ? counts[KK_COUNT_FAILED]
                             : out->completed - out->succeeded + out->rejected + out->dropped;
    out->calls_started = waits.count;
    out->delayed = waits.count - waits.buckets[0];
    out->total_attempts = sum->totals[KK_COUNT_ATTEMPTS];
    out->total_completed = sum->totals[KK_COUNT_COMPLETED];
    out->total_rejected = sum->totals[KK_COUNT_REJECTED];
    out->total_dropped = sum->totals[KK_COUNT_DROPPED];
    kk_report_shares(out);
    kk_report_times(out, &latencies, &waits);
}

static const kk_peaks *peaks_of(kk_view view) {
    const kk_world *world = view.world;
    return view.part == KK_PART_TRAFFIC     ? &world->traffics[view.id].gauges.peaks
           : view.part == KK_PART_OPERATION ? &world->operations[view.id].gauges.peaks
           : view.part == KK_PART_POOL      ? &world->pools[view.id].joint.peaks
                                            : &world->joint.peaks;
}

static void read_levels(kk_pool_summary *out, kk_view view, const gauges_sum *sum) {
    const uint64_t *peaks = peaks_of(view)->in[view.period];
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a world has every array of parts */
    out->peak_queued = peaks[KK_IN_QUEUE];
    out->peak_in_flight = peaks[KK_IN_FLIGHT];
    out->queued = sum->levels[KK_IN_QUEUE];
    out->in_flight = sum->levels[KK_IN_FLIGHT];
    out->awaiting_core = sum->levels[KK_RESUMING];
    out->awaiting_retry = sum->levels[KK_BACKING_OFF];
    out->mean_queued = mean_over(view, sum->turns_in[KK_IN_QUEUE]);
    out->mean_in_flight = mean_over(view, sum->turns_in[KK_IN_FLIGHT]);
}

static kapasite_wide held_turns(const kk_live_pool *pool, const gauges_sum *sum) {
    return sum->turns_in[pool->blocks ? KK_IN_FLIGHT : KK_AT_WORK];
}

static uint64_t oldest_age_in(const kk_live_pool *pool, uint64_t now) {
    uint64_t oldest = pool->front.queued != 0 ? pool->front.queue.first->arrived : now;
    for (uint32_t i = 0; pool->joint.counts[KK_IN_QUEUE] != 0 && i < pool->places; i++) {
        const kk_task *first = pool->replicas[i].queue.first;
        oldest = first != NULL ? kapasite_min(oldest, first->arrived) : oldest;
    }
    return now - oldest;
}

/* Steps that slow each other down count as waiting for a core, by as much as they are held up. */
static void read_pool(kk_pool_summary *out, kk_view view, gauges_sum *sum) {
    const kk_live_pool *pool = &view.world->pools[view.id];
    const kk_pool_totals *start = &pool->start[view.period], *end = &pool->total;
    const kapasite_wide held = held_turns(pool, sum), working = sum->turns_in[KK_AT_WORK];
    const kapasite_wide blocked = kapasite_wide_subtract(held, working);
    const double held_in_all = kapasite_wide_to_double(held);
    out->flags |= (working.high | blocked.high) != 0 ? KK_STATS_SATURATED : 0U;
    out->workers = pool->settings.workers;
    out->working_turns = kapasite_wide_saturated(working);
    out->blocked_turns = kapasite_wide_saturated(blocked);
    out->awaiting_core += end->held_up_now;
    out->oldest_age = oldest_age_in(pool, view.world->now);
    out->worker_utilization = kk_ratio(held_in_all, end->workers - start->workers);
    out->wait_share = kk_ratio(kapasite_wide_to_double(blocked), held_in_all);
    out->core_wait_share = kk_ratio(kk_gained(end->held_up, start->held_up), held_in_all);
    out->core_utilization =
        kk_ratio(kk_gained(end->busy_cores, start->busy_cores), end->cores - start->cores);
    out->dependency_utilization =
        kk_ratio((double)(end->tokens_taken - start->tokens_taken), end->tokens - start->tokens);
    sum->backlog += end->held_up_now;
    sum->backlog_before += start->held_up_now;
}

/* The endpoints' queues are among the operations', so they are not counted again. */
static void read_service(kk_pool_summary *out, kk_view view, gauges_sum *sum) {
    const kk_world *world = view.world;
    const gauges_sum inside = sum_of_operations(world, view.period);
    out->awaiting_dependency = inside.levels[KK_IN_QUEUE] - out->queued;
    out->awaiting_core = inside.levels[KK_RESUMING];
    out->awaiting_retry += inside.levels[KK_BACKING_OFF];
    sum->backlog_before = world->backlog_at_start[view.period];
    sum->backlog = kk_whole_backlog(world);
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        const kk_live_pool *pool = &world->pools[id];
        out->awaiting_core += pool->total.held_up_now;
        out->oldest_age = kapasite_max(out->oldest_age, oldest_age_in(pool, world->now));
    }
}

uint64_t kk_whole_backlog(const kk_world *world) {
    uint64_t backlog = 0;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_TRAFFIC); id++) {
        backlog += world->traffics[id].gauges.levels[KK_BACKING_OFF].count;
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_OPERATION); id++) {
        backlog += kk_backlog_at(&world->operations[id].gauges);
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        backlog += world->pools[id].held_up.count;
    }
    return backlog;
}

uint64_t kk_backlog_of_pool(const kk_live_pool *pool, uint64_t *attempts) {
    uint64_t backlog = pool->held_up.count;
    *attempts = 0;
    for (const kk_live_operation *operation = pool->first_operation; operation != NULL;
         operation = operation->next_in_pool) {
        backlog += kk_backlog_at(&operation->gauges);
        *attempts += operation->gauges.total.counts[KK_COUNT_ATTEMPTS];
    }
    return backlog;
}

static void read_steadiness(kk_pool_summary *out, kk_view view, const gauges_sum *sum) {
    const uint64_t clients = view.world->clients;
    out->backlog_growth = (double)kapasite_max(sum->backlog, clients) -
                          (double)kapasite_max(sum->backlog_before, clients);
    if (kk_was_cut_short(view.world)) {
        out->flags |= KK_STATS_CUT_SHORT;
    } else if (kk_is_steady(out->backlog_growth, (double)out->attempts)) {
        out->flags |= KK_STATS_STEADY;
    }
}

kk_pool_summary kk_summary_of(kk_view view) {
    const kk_world *world = view.world;
    const bool is_warmup =
        view.period == KK_PERIOD_ROW ? world->is_row_warmup : kk_is_in_warmup(world);
    kk_pool_summary out = {.filled_size = sizeof out,
                           .flags = is_warmup ? KK_STATS_WARMUP : 0U,
                           .turn = world->now,
                           .turns = turns_in_view(view)};
    gauges_sum sum = sum_of_part(view);
    read_counts(&out, view, &sum);
    read_levels(&out, view, &sum);
    if (view.part == KK_PART_POOL) {
        read_pool(&out, view, &sum);
    } else if (view.part == KK_PART_SERVICE) {
        read_service(&out, view, &sum);
    }
    read_steadiness(&out, view, &sum);
    return out;
}

static double figure_of_cache(kk_view view, uint32_t figure) {
    const kk_live_cache *cache = &view.world->caches[view.id];
    const kk_cache_counts *start = &cache->start[view.period], *end = &cache->total;
    const uint64_t gets = end->gets - start->gets, misses = end->misses - start->misses;
    const uint64_t counts[] = {[KK_FIGURE_GET_RATE] = gets,
                               [KK_FIGURE_MISS_RATE] = misses,
                               [KK_FIGURE_LOAD_RATE] = end->loads - start->loads,
                               [KK_FIGURE_EVICTION_RATE] = end->evictions - start->evictions};
    if (figure == KK_FIGURE_HIT_SHARE) {
        return kk_ratio((double)(gets - misses), (double)gets);
    }
    if (figure == KK_FIGURE_ENTRIES) {
        return (double)kk_cache_live_entries(cache);
    }
    return figure < KK_FIGURE_ENTRIES
               ? kk_ratio((double)counts[figure], (double)turns_in_view(view))
               : 0;
}

static double rate_of_calls(kk_view view, kk_count count) {
    const uint64_t inside =
        view.part == KK_PART_SERVICE ? sum_of_operations(view.world, view.period).counts[count] : 0;
    return kk_ratio((double)(sum_of_part(view).counts[count] + inside),
                    (double)turns_in_view(view));
}

/* Over no time at all, it is the count as it stands. */
static double mean_replicas(kk_view view, double replica_turns, uint32_t count) {
    return turns_in_view(view) != 0 ? replica_turns / (double)turns_in_view(view) : count;
}

static double cost_of_pool(kk_view view, const kk_live_pool *pool) {
    const double paid_for = pool->total.paid_for - pool->start[view.period].paid_for;
    return pool->settings.cost * mean_replicas(view, paid_for, pool->paid_for);
}

static double figure_of_pool(kk_view view, uint32_t figure) {
    const kk_live_pool *pool = &view.world->pools[view.id];
    const kk_pool_totals *start = &pool->start[view.period], *end = &pool->total;
    switch (figure) {
    case KK_FIGURE_BUSY_WORKERS: {
        const gauges_sum sum = sum_of_part(view);
        return mean_over(view, held_turns(pool, &sum));
    }
    case KK_FIGURE_REPLICAS:
        return pool->count;
    case KK_FIGURE_DEADLOCKED:
        return pool->is_deadlocked;
    case KK_FIGURE_REPLICAS_MEAN:
        return mean_replicas(view, end->ready - start->ready, pool->count);
    case KK_FIGURE_REPLICAS_PEAK:
        return turns_in_view(view) != 0 ? pool->most_ready[view.period] : pool->count;
    case KK_FIGURE_REPLICA_TURNS:
        return end->ready - start->ready;
    case KK_FIGURE_THROTTLED_SHARE:
        return fmin(kk_ratio((double)(end->throttling.stopped - start->throttling.stopped),
                             (double)(end->throttling.periods - start->throttling.periods)),
                    1);
    case KK_FIGURE_COST_PER_MONTH:
        return cost_of_pool(view, pool);
    default:
        return 0;
    }
}

static double figure_of_service(kk_view view, uint32_t figure) {
    const kk_world *world = view.world;
    double cost = 0;
    switch (figure) {
    case KK_FIGURE_DEADLOCKED:
        return world->is_deadlocked;
    case KK_FIGURE_DEADLOCK_TURN:
        return (double)world->deadlock_turn;
    case KK_FIGURE_COST_PER_MONTH:
        for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
            cost += cost_of_pool(view, &world->pools[id]);
        }
        return cost;
    default:
        return 0;
    }
}

double kk_figure_of(kk_view view, uint32_t figure) {
    if (view.part == KK_PART_CACHE) {
        return figure_of_cache(view, figure);
    }
    switch (figure) {
    case KK_FIGURE_EXPIRED_SHARE: {
        const gauges_sum sum = sum_of_part(view);
        return kk_ratio((double)sum.counts[KK_COUNT_EXPIRED],
                        (double)sum.counts[KK_COUNT_ATTEMPTS]);
    }
    case KK_FIGURE_RETRY_RATE:
        return rate_of_calls(view, KK_COUNT_RETRIES);
    case KK_FIGURE_DENIED_RETRY_RATE:
        return rate_of_calls(view, KK_COUNT_DENIED);
    case KK_FIGURE_BROKEN_CALL_RATE:
        return rate_of_calls(view, KK_COUNT_BROKEN);
    default:
        break;
    }
    if (view.part == KK_PART_SERVICE) {
        return figure_of_service(view, figure);
    }
    return view.part == KK_PART_POOL ? figure_of_pool(view, figure) : 0;
}

kk_account kk_mean_account(const kk_world *world, uint32_t endpoint, size_t place) {
    const double requests = world->operations[endpoint].ended_requests;
    kk_account mean = world->accounts[place];
    for (size_t use = 0; use < KK_USES; use++) {
        mean.turns[use] = requests != 0 ? mean.turns[use] / requests : (double)NAN;
    }
    return mean;
}

kk_time_part kk_time_part_of(const kk_service *model, uint32_t operation, const double *turns) {
    return (kk_time_part){.filled_size = sizeof(kk_time_part),
                          .operation = operation,
                          .pool = kk_operation_of(model, operation)->given.pool,
                          .queued = turns[KK_USE_QUEUED],
                          .served = turns[KK_USE_SERVED],
                          .backoff = turns[KK_USE_BACKOFF],
                          .joined = turns[KK_USE_JOINED]};
}
