#include "sim/pool/engine/engine.h"

#include "core/assert.h"
#include "sim/pool/engine/loops.h"

static uint64_t limit_or_none(uint64_t limit) {
    return limit != 0 ? limit : UINT64_MAX;
}

static void take_settings(kk_engine *engine, const kk_pool_config *config) {
    engine->config = *config;
    engine->blocks = (config->flags & KK_POOL_NONBLOCKING) == 0;
    engine->is_closed = config->arrivals == KK_ARRIVALS_CLOSED;
    engine->is_lifo = config->queue_order == KK_QUEUE_LIFO;
    engine->has_work = !kk_duration_is_unset(&config->work);
    engine->has_timeout = !kk_duration_is_unset(&config->timeout);
    engine->drops_abandoned = (config->flags & KK_POOL_DROP_ABANDONED) != 0;
    engine->mode = engine->has_timeout || config->retries != 0 ? KK_TRACKED : KK_PLAIN;
    engine->is_reference = (config->flags & KK_POOL_REFERENCE_MODEL) != 0;
    engine->workers = config->workers;
    engine->cores = limit_or_none(config->cores);
    engine->queue_limit =
        (config->flags & KK_POOL_QUEUE_LIMIT) != 0 ? config->queue_limit : UINT64_MAX;
    engine->slots = limit_or_none(config->dependency_slots);
    engine->dependency.burst = config->dependency_burst;
    kk_limiter_set_rate(&engine->dependency, config->dependency_rate, 0);
}

static kapasite_random stream_for(const kk_pool_config *config, kk_purpose purpose) {
    const uint64_t run_seed = kapasite_derive_seed(config->seed, config->run);
    return kapasite_random_start(kapasite_derive_seed(run_seed, purpose), config->rng,
                                 config->rng_context);
}

static bool start_streams(kk_engine *engine, const kk_pool_config *config, uint64_t resample) {
    const kk_duration *const durations[KK_DURATIONS] = {[KK_FOR_WORK] = &config->work,
                                                        [KK_FOR_CALL] = &config->call,
                                                        [KK_FOR_THINK] = &config->think,
                                                        [KK_FOR_TIMEOUT] = &config->timeout,
                                                        [KK_FOR_BACKOFF] = &config->backoff};
    engine->jitter = stream_for(config, KK_FOR_JITTER);
    engine->arrivals.random = stream_for(config, KK_FOR_ARRIVALS);
    engine->arrivals.ziggurats = &engine->ziggurats;
    engine->arrivals.is_poisson = config->arrivals == KK_ARRIVALS_POISSON;
    for (kk_purpose purpose = KK_FOR_WORK; purpose < KK_DURATIONS; purpose++) {
        kk_sampler *sampler = &engine->samplers[purpose];
        sampler->random = stream_for(config, purpose);
        sampler->ziggurats = &engine->ziggurats;
        sampler->source = *durations[purpose];
        if (!kk_duration_own(&sampler->source, &engine->arena)) {
            return false;
        }
        if (resample != 0) {
            kk_duration_resample(&sampler->source, durations[purpose],
                                 kapasite_derive_seed(resample, purpose));
        }
    }
    return true;
}

_Static_assert(KK_MAX_CHANGES <= 1 << KK_INDEX_BITS, "a stamp holds any change's index");

bool kk_schedule_add(kk_schedule *schedule, const kk_change *change, uint64_t resample,
                     kapasite_arena *arena) {
    kk_pending_change pending = {change->value, change->duration, change->kind};
    uint64_t index = 0;
    if (!kk_duration_own(&pending.call, arena) ||
        !kk_slab_take(&schedule->changes, sizeof pending, arena, &index) ||
        !kk_timers_push(&schedule->times,
                        (kk_timer){change->time, kk_slab_stamp(&schedule->changes, index)},
                        arena)) {
        arena->status = KAPASITE_OK; /* the caller may try again */
        return false;
    }
    if (resample != 0) {
        kk_duration_resample(&pending.call, &change->duration, resample);
    }
    memcpy(kk_slab_at(&schedule->changes, index, sizeof pending), &pending, sizeof pending);
    return true;
}

static kk_pending_change next_scheduled(kk_schedule *schedule) {
    kk_pending_change pending;
    const uint64_t index = kk_index_of(kk_timers_pop(&schedule->times));
    memcpy(&pending, kk_slab_at(&schedule->changes, index, sizeof pending), sizeof pending);
    kk_slab_free(&schedule->changes, index, sizeof pending);
    return pending;
}

static bool schedule_listed(kk_engine *engine, const kk_pool_config *config,
                            kk_alterations altered) {
    for (size_t i = 0; i < config->change_count; i++) {
        kk_change change = kk_change_at(config, i);
        if (change.kind == KK_CHANGE_ARRIVAL_RATE) {
            change.value = kk_scaled_rate(change.value, altered.traffic);
        }
        if ((KK_KIND_BIT(change.kind) & altered.ignored_kinds) == 0 &&
            !kk_schedule_add(&engine->schedule, &change, altered.resample, &engine->arena)) {
            return false;
        }
    }
    return true;
}

kk_engine *kk_engine_create(const kk_pool_config *config, kk_alterations altered) {
    kapasite_arena arena = kapasite_arena_start(config->allocator);
    kk_engine *engine = kapasite_arena_take(&arena, 1, sizeof *engine);
    if (engine == NULL) {
        return NULL;
    }
    engine->arena = arena;
    engine->memory = kapasite_arena_capped(config->allocator, config->max_backlog_bytes);
    engine->starts_memory = kapasite_arena_start(config->allocator);
    engine->schedule.times = KK_NO_TIMERS;
    engine->clock = KK_PLAIN_CLOCK;
    engine->calls = engine->work = engine->deadlines = engine->retries = engine->thinking =
        KK_NO_TIMERS;
    take_settings(engine, config);
    if (!kk_meter_start(&engine->meter, &engine->arena) ||
        !start_streams(engine, config, altered.resample) ||
        !schedule_listed(engine, config, altered)) {
        kk_engine_destroy(engine);
        return NULL;
    }
    return engine;
}

void kk_engine_destroy(kk_engine *engine) {
    kapasite_arena_release(&engine->memory);
    kapasite_arena_release(&engine->starts_memory);
    kapasite_arena_release(&engine->arena);
}

/* What is left of a round that is met at a random moment. A round is met in proportion to its
 * length, so a new one replaces `round`, the last client's, with Metropolis's odds. */
static uint64_t rest_of_round(kk_engine *engine, uint64_t *round) {
    kk_sampler *samplers = engine->samplers;
    const uint64_t drawn = kk_sampler_draw(&samplers[KK_FOR_THINK]) +
                           kk_sampler_draw(&samplers[KK_FOR_WORK]) +
                           kk_sampler_draw(&samplers[KK_FOR_CALL]);
    if (kapasite_random_unit(&engine->jitter) * (double)*round <= (double)drawn) {
        *round = drawn;
    }
    return (uint64_t)(kapasite_random_unit(&engine->jitter) * (double)*round);
}

/* The first draws wait until the run starts, so that every failure of the backlog is the run's. */
static void start_traffic(kk_engine *engine) {
    const bool is_staggered = (engine->config.flags & KK_POOL_STAGGERED) != 0;
    engine->has_started = true;
    kk_arrivals_set_rate(&engine->arrivals, engine->config.arrival_rate, 0);
    for (uint64_t client = 0, round = 0; client < engine->config.clients; client++) {
        const uint64_t due = is_staggered ? rest_of_round(engine, &round)
                                          : kk_sampler_draw(&engine->samplers[KK_FOR_THINK]);
        if (!kk_timers_push(&engine->thinking, (kk_timer){due, 0}, &engine->memory)) {
            return;
        }
    }
}

/* The kinds that mean "none" or "no limit" have a value of 0, which means the same here. */
static void apply_change(kk_engine *engine, kk_pending_change change, uint64_t time) {
    switch (change.kind) {
    case KK_CHANGE_ARRIVAL_RATE:
    case KK_CHANGE_NO_ARRIVALS:
        kk_arrivals_set_rate(&engine->arrivals, change.value, engine->now);
        break;
    case KK_CHANGE_WORKERS:
        engine->workers = (uint64_t)change.value;
        break;
    case KK_CHANGE_DEPENDENCY_SLOTS:
    case KK_CHANGE_UNLIMITED_SLOTS:
        engine->slots = limit_or_none((uint64_t)change.value);
        break;
    case KK_CHANGE_DEPENDENCY_RATE:
    case KK_CHANGE_UNLIMITED_RATE:
        kk_limiter_set_rate(&engine->dependency, change.value, engine->now);
        break;
    case KK_CHANGE_OUTAGE:
        engine->outage_end = kapasite_max(engine->outage_end, time + (uint64_t)change.value);
        kk_limiter_close_until(&engine->dependency, kk_turn_at(engine->clock, engine->outage_end));
        break;
    default:
        kapasite_arena_give_back(
            &engine->arena, kapasite_without_const(engine->samplers[KK_FOR_CALL].source.samples));
        engine->samplers[KK_FOR_CALL].source = change.call;
        engine->samplers[KK_FOR_CALL].left = 0;
    }
}

static uint64_t backlog_of(const kk_engine *engine) {
    const kk_level *levels = engine->meter.levels;
    return levels[KK_QUEUED].count + levels[KK_AWAITING_CORE].count +
           levels[KK_AWAITING_DEPENDENCY].count + engine->retries.count;
}

/* Over so many turns no integral wraps, since each thing in a level takes 8 bytes of the cap. */
static uint64_t longest_slice(const kk_engine *engine) {
    const uint64_t greatest_limit = kapasite_max(engine->workers, KK_MAX_COUNT);
    return UINT64_MAX / 2 / kapasite_max(greatest_limit, engine->config.max_backlog_bytes / 8);
}

/* A run that is out of memory may have lost track of the attempt that it was moving. */
static void assert_attempts_are_counted(const kk_engine *engine) {
    const kk_level *levels = engine->meter.levels;
    if (!kapasite_arena_ok(&engine->memory)) {
        return;
    }
    KAPASITE_ASSERT(levels[KK_QUEUED].count == engine->for_worker.count);
    KAPASITE_ASSERT(levels[KK_AWAITING_CORE].count == engine->for_core.count);
    KAPASITE_ASSERT(levels[KK_WORKING].count == engine->work.count);
    KAPASITE_ASSERT(levels[KK_AWAITING_DEPENDENCY].count == engine->for_admission.count);
    KAPASITE_ASSERT(levels[KK_CALLING].count == engine->calls.count);
    KAPASITE_ASSERT(engine->in_flight == engine->for_core.count + engine->work.count +
                                             engine->for_admission.count + engine->calls.count);
    KAPASITE_ASSERT(engine->held_workers ==
                    engine->in_flight - (engine->blocks ? 0 : engine->calls.count));
}

static void run_slice(kk_engine *engine, uint64_t stop) {
    const kk_timers *changes = &engine->schedule.times;
    while (kk_turn_at(engine->clock, changes->next_due) <= engine->now) {
        const uint64_t time = changes->next_due;
        apply_change(engine, next_scheduled(&engine->schedule), time);
    }
    stop = kapasite_min(stop, kk_turn_at(engine->clock, changes->next_due));
    stop = kapasite_min(stop, engine->now + longest_slice(engine));
    (engine->is_reference ? kk_run_reference_turns : kk_run_boundaries)(engine, stop);
    assert_attempts_are_counted(engine);
    kk_meter_integrate(&engine->meter, engine->now, engine->workers, engine->slots);
    engine->meter.tally.backlog = backlog_of(engine);
    engine->meter.tally.tokens_offered = kk_tokens_offered(&engine->dependency, engine->now);
}

void kk_engine_set_speed(kk_engine *engine, uint64_t time, uint64_t speed) {
    engine->clock = (kk_clock){engine->now, time, speed};
    if (engine->outage_end > time) {
        kk_limiter_close_until(&engine->dependency, kk_turn_at(engine->clock, engine->outage_end));
    }
}

void kk_engine_run_row(kk_engine *engine, uint64_t turns) {
    const bool is_warmup = kk_is_warming_up(engine);
    const uint64_t end =
        kk_turn_at(engine->clock, is_warmup ? engine->config.warmup_turns : engine->config.turns);
    const uint64_t stop = engine->now + kapasite_min(turns, end - engine->now);
    kk_meter_open_row(&engine->meter, is_warmup);
    if (!engine->has_started) {
        start_traffic(engine);
    }
    while (engine->now < stop && engine->memory.status == KAPASITE_OK) {
        run_slice(engine, stop);
    }
    kk_meter_close_row(&engine->meter, engine->clock.speed);
}

kapasite_status kk_engine_run(kk_engine *engine) {
    while (!kk_engine_has_ended(engine)) {
        kk_engine_run_row(engine, UINT64_MAX);
    }
    return engine->memory.status;
}
