#include "sim/service/engine/changes.h"

#include "sim/service/engine/caches.h"
#include "sim/service/engine/fleet.h"
#include "sim/service/engine/pools.h"
#include "sim/service/engine/scaling.h"
#include "sim/service/engine/traffic.h"

/* Whether it could end a deadlock in its pool. */
static bool is_relief(const kk_world *world, const kk_service_change *change) {
    const uint32_t kind = change->kind;
    const bool adds_takers = (kind == KK_SERVICE_SET_REPLICAS || kind == KK_SERVICE_ROLLOUT) &&
                             kk_shares_queue(&world->pools[change->target].settings);
    return (kind == KK_SERVICE_SET_WORKERS || kind == KK_SERVICE_CRASH || adds_takers) &&
           change->time < world->config.turns;
}

bool kk_world_schedule(kk_world *world, const kk_service_change *change) {
    kapasite_arena *arena = &world->arena;
    kk_timers *timers = &world->changes;
    const size_t index = world->schedule.count;
    const kapasite_status before = arena->status;
    if ((timers->count + 2 > timers->array.capacity && !kk_timers_grow(timers, arena)) ||
        !KAPASITE_APPEND(arena, world->schedule, (kk_scheduled){.change = *change})) {
        arena->status = before; /* the caller may try again */
        return false;
    }
    kk_plan_event(world, KK_EVENT_CHANGE, index, change->time);
    if (change->until != 0) {
        kk_plan_event(world, KK_EVENT_SPELL_END, index, change->until);
    }
    if (is_relief(world, change)) {
        world->pools[change->target].reliefs_to_come++;
    }
    return true;
}

static void apply_to_pool(kk_world *world, kk_scheduled *entry, bool is_end) {
    const kk_service_change *change = &entry->change;
    kk_live_pool *pool = &world->pools[change->target];
    pool->reliefs_to_come -= !is_end && is_relief(world, change);
    switch (change->kind) {
    case KK_SERVICE_SLOW:
    case KK_SERVICE_CRASH:
    case KK_SERVICE_HANG:
        kk_fleet_strike(world, entry, is_end);
        break;
    case KK_SERVICE_ROLLOUT:
        kk_fleet_roll_out(world, pool->fleet, change);
        break;
    case KK_SERVICE_SET_REPLICAS:
        kk_fleet_scale(world, pool->fleet, (uint64_t)change->value, change->time);
        break;
    case KK_SERVICE_OUTAGE:
        pool->outages = is_end ? pool->outages - 1 : pool->outages + 1;
        kk_pool_refit(world, pool);
        break;
    default:
        kk_pool_note_change(pool, world->now);
        kk_change_part(&pool->settings, change);
        kk_pool_refit(world, pool);
    }
}

static void apply_to_cache(kk_live_cache *cache, const kk_service_change *change) {
    if (change->kind == KK_SERVICE_FLUSH) {
        kk_cache_empty(cache);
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

static void apply_change(kk_world *world, kk_scheduled *entry, bool is_end) {
    switch (kk_part_changed_by(&entry->change)) {
    case KK_PART_POOL:
        apply_to_pool(world, entry, is_end);
        break;
    case KK_PART_CACHE:
        apply_to_cache(&world->caches[entry->change.target], &entry->change);
        break;
    default:
        apply_to_traffic(world, &entry->change);
    }
}

void kk_apply_next_change(kk_world *world) {
    const uint64_t time = world->changes.next_due, item = kk_timers_pop(&world->changes);
    const kk_event_kind kind = (kk_event_kind)(item >> KK_EVENT_INDEX_BITS);
    const size_t index = (size_t)(item & ((UINT64_C(1) << KK_EVENT_INDEX_BITS) - 1));
    kk_note_next_change(world);
    switch (kind) {
    case KK_EVENT_CHANGE:
    case KK_EVENT_SPELL_END:
        apply_change(world, &world->schedule.items[index], kind == KK_EVENT_SPELL_END);
        break;
    case KK_EVENT_STARTED:
        kk_meet_start(world, &world->replicas[index], time);
        break;
    case KK_EVENT_HEALTH_CHECK:
        kk_meet_health_check(world, &world->replicas[index], time);
        break;
    case KK_EVENT_ROLLOUT_STEP:
        kk_meet_rollout_step(world, world->pools[index].fleet, time);
        break;
    case KK_EVENT_SAMPLE:
        kk_meet_sample(world, world->pools[index].fleet, time);
        break;
    case KK_EVENT_DECISION:
        kk_meet_decision(world, world->pools[index].fleet, time);
        break;
    }
}
