#include "sim/service/engine/changes.h"

#include "sim/service/engine/steps.h"
#include "sim/service/engine/traffic.h"

#include <math.h>

/* A timer's item is the change's index. Spells end after the other changes of their boundary, so
 * that nothing slips between one outage and the next. */
#define SPELL_END (UINT64_C(1) << 40)

static bool resizes_in_time(const kk_world *world, const kk_service_change *change) {
    return change->kind == KK_SERVICE_SET_WORKERS && change->time < world->config.turns;
}

bool kk_world_schedule(kk_world *world, const kk_service_change *change) {
    kapasite_arena *arena = &world->arena;
    kk_timers *timers = &world->changes;
    const uint64_t index = world->schedule.count;
    const kapasite_status before = arena->status;
    if ((timers->count + 2 > timers->array.capacity && !kk_timers_grow(timers, arena)) ||
        !KAPASITE_APPEND(arena, world->schedule, *change)) {
        arena->status = before; /* the caller may try again */
        return false;
    }
    kk_timers_push(timers, (kk_timer){change->time, index}, arena);
    if (change->until != 0) {
        kk_timers_push(timers, (kk_timer){change->until, SPELL_END | index}, arena);
    }
    kk_note_next_change(world);
    if (resizes_in_time(world, change)) {
        world->pools[change->target].resizes_to_come++;
    }
    return true;
}

/* Counted from the last change, so that no sum depends on where rows end. */
void kk_pool_integrate(kk_live_pool *pool, uint64_t now) {
    const double replica_turns = (double)pool->count * (double)(now - pool->changed_at);
    kk_supply *total = &pool->total;
    total->workers = pool->at_change.workers + (double)pool->settings.workers * replica_turns;
    total->cores = pool->at_change.cores + (double)pool->settings.cores * replica_turns;
    total->tokens = pool->at_change.tokens + pool->settings.rate * replica_turns;
    kk_level_integrate(pool->busy_cores, now, &total->busy_cores);
    kk_level_integrate(pool->held_up, now, &total->held_up);
    total->held_up_now = pool->held_up.count;
}

static void note_change_to(kk_live_pool *pool, uint64_t now) {
    kk_pool_integrate(pool, now);
    pool->at_change = pool->total;
    pool->changed_at = now;
}

static void fit_gates(kk_world *world, const kk_live_pool *pool) {
    if (pool->replicas->gate == NULL && pool->settings.rate != 0) {
        kk_gate *gates = kapasite_arena_take(&world->arena, pool->room, sizeof *gates);
        for (uint32_t i = 0; gates != NULL && i < pool->room; i++) {
            gates[i].burst = pool->settings.burst;
            pool->replicas[i].gate = &gates[i];
        }
    }
    for (uint32_t i = 0; pool->replicas->gate != NULL && i < pool->room; i++) {
        kk_gate_set_rate(pool->replicas[i].gate, pool->settings.rate, world->now);
    }
}

static void fit_sharing(kk_world *world, kk_live_pool *pool) {
    const bool slows_down = kk_has_slowdown(&pool->settings);
    if (!pool->shares_work && (pool->settings.cores != 0 || slows_down)) {
        kk_sharing *sharings = kapasite_arena_take(&world->arena, pool->room, sizeof *sharings);
        for (uint32_t i = 0; sharings != NULL && i < pool->room; i++) {
            sharings[i] = KK_NO_SHARING;
            pool->replicas[i].sharing = &sharings[i];
        }
        pool->shares_work = sharings != NULL;
        pool->shares_waits = pool->shares_work && slows_down;
    }
    for (uint32_t i = 0; pool->shares_work && i < pool->room; i++) {
        kk_reshare(world, &pool->replicas[i]);
    }
}

static void dispatch_everywhere(kk_world *world, const kk_live_pool *pool) {
    for (uint32_t i = 0; i < pool->room; i++) {
        kk_dispatch(world, &pool->replicas[i]);
    }
}

void kk_pool_refit(kk_world *world, kk_live_pool *pool) {
    pool->workers = pool->settings.workers != 0 ? pool->settings.workers : UINT64_MAX;
    fit_gates(world, pool);
    fit_sharing(world, pool);
    dispatch_everywhere(world, pool);
}

void kk_pool_set_count(kk_world *world, kk_live_pool *pool, uint32_t count) {
    note_change_to(pool, world->now);
    if (pool->settings.balance == KK_BALANCE_LEAST_BUSY && pool->room > 1) {
        for (uint32_t i = 0; i < pool->count; i++) {
            kk_load_order_remove(&pool->load_order, &pool->replicas[i].rank);
        }
        for (uint32_t i = 0; i < count; i++) {
            kk_load_order_add(&pool->load_order, &pool->replicas[i].rank, &world->backlog);
        }
    }
    pool->count = count;
}

static void scale_family(kk_world *world, uint32_t host) {
    const uint32_t had = world->pools[host].count;
    const uint32_t count = (uint32_t)world->pools[host].settings.replicas;
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_POOL); id++) {
        if (world->pools[id].host == host) {
            kk_pool_set_count(world, &world->pools[id], count);
        }
    }
    for (uint32_t id = 1; id <= kk_parts_in(world, KK_PART_CACHE); id++) {
        if (world->caches[id].pool->host == host) {
            kk_cache_empty(&world->caches[id], had, count);
        }
    }
}

static void change_slowness(kk_live_pool *pool, double factor, bool is_end) {
    int exponent = 0;
    const double before = pool->slow_spells != 0 ? pool->slow_fraction : 1;
    pool->slow_fraction = frexp(is_end ? before / factor : before * factor, &exponent);
    pool->slow_exponent = (pool->slow_spells != 0 ? pool->slow_exponent : 0) + exponent;
    pool->slow_spells = is_end ? pool->slow_spells - 1 : pool->slow_spells + 1;
    pool->slowness =
        ldexp(pool->slow_fraction, (int)fmax(fmin((double)pool->slow_exponent, 100), -100));
}

static void apply_to_pool(kk_world *world, const kk_service_change *change, bool is_end) {
    kk_live_pool *pool = &world->pools[change->target];
    if (change->kind == KK_SERVICE_SLOW) {
        change_slowness(pool, change->value, is_end);
        return;
    }
    if (change->kind == KK_SERVICE_OUTAGE) {
        pool->outages = is_end ? pool->outages - 1 : pool->outages + 1;
    }
    pool->resizes_to_come -= resizes_in_time(world, change);
    note_change_to(pool, world->now);
    kk_change_part(&pool->settings, change);
    if (change->kind == KK_SERVICE_SET_REPLICAS) {
        scale_family(world, change->target);
    }
    kk_pool_refit(world, pool);
}

static void apply_to_cache(kk_live_cache *cache, const kk_service_change *change) {
    if (change->kind == KK_SERVICE_FLUSH) {
        kk_cache_empty(cache, 0, cache->pool->room);
    } else {
        kk_change_part(&cache->settings, change);
        kk_cache_refit(cache);
    }
}

static void apply_to_traffic(kk_world *world, const kk_service_change *change) {
    kk_live_traffic *traffic = &world->traffics[change->target];
    kk_change_part(&traffic->settings, change);
    traffic->site.call = traffic->settings.call;
    if (change->kind == KK_SERVICE_SET_TIMEOUT) {
        traffic->site.timeout = (kk_lengths){.fixed = (uint64_t)change->value};
        traffic->site.has_timeout = change->value != 0;
    }
    kk_traffic_refit(world, traffic);
}

void kk_apply_next_change(kk_world *world) {
    const uint64_t item = kk_timers_pop(&world->changes);
    const kk_service_change *change = &world->schedule.items[item % SPELL_END];
    kk_note_next_change(world);
    switch (kk_part_changed_by(change)) {
    case KK_PART_POOL:
        apply_to_pool(world, change, item >= SPELL_END);
        break;
    case KK_PART_CACHE:
        apply_to_cache(&world->caches[change->target], change);
        break;
    default:
        apply_to_traffic(world, change);
    }
}
