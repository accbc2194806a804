#include "sim/service/engine/pools.h"

#include "sim/service/engine/sharing.h"
#include "sim/service/engine/workers.h"

#include <math.h>

#define QUOTA_SECONDS 0.1

/* Counted from the last change, so that no sum depends on where rows end. A replica that hangs
 * keeps its workers busy, and so offers them even once it is not ready. */
void kk_pool_integrate(kk_live_pool *pool, uint64_t now) {
    const double turns = (double)(now - pool->changed_at);
    const double replica_turns = (double)(pool->count + pool->hung_aside) * turns;
    kk_pool_totals *total = &pool->total;
    total->workers = pool->at_change.workers + (double)pool->settings.workers * replica_turns;
    total->cores = pool->at_change.cores + (double)pool->settings.cores * replica_turns;
    total->tokens = pool->at_change.tokens + pool->settings.rate * replica_turns;
    total->ready = pool->at_change.ready + (double)pool->count * turns;
    total->paid_for = pool->at_change.paid_for + (double)pool->paid_for * turns;
    kk_level_integrate(pool->busy_cores, now, &total->busy_cores);
    kk_level_integrate(pool->held_up, now, &total->held_up);
    total->held_up_now = pool->held_up.count;
    for (size_t period = 0; now > pool->integrated_at && period < KK_PERIODS; period++) {
        pool->most_ready[period] = (uint32_t)kapasite_max(pool->most_ready[period], pool->count);
    }
    pool->integrated_at = now;
}

void kk_pool_note_change(kk_live_pool *pool, uint64_t now) {
    kk_pool_integrate(pool, now);
    pool->at_change = pool->total;
    pool->changed_at = now;
}

static void fit_limiters(kk_world *world, const kk_live_pool *pool) {
    if (pool->replicas->limiter == NULL && pool->settings.rate != 0) {
        kk_limiter *limiters = kapasite_arena_take(&world->arena, pool->places, sizeof *limiters);
        for (uint32_t i = 0; limiters != NULL && i < pool->places; i++) {
            limiters[i].burst = pool->settings.burst;
            pool->replicas[i].limiter = &limiters[i];
        }
    }
    for (uint32_t i = 0; pool->replicas->limiter != NULL && i < pool->places; i++) {
        kk_limiter_set_rate(pool->replicas[i].limiter, pool->settings.rate, world->now);
    }
}

void kk_pool_start_quotas(const kk_world *world, kk_live_pool *pool) {
    const uint64_t period =
        kapasite_max(kk_whole_turns(QUOTA_SECONDS * kk_second_of(world->model) + 0.5), 1);
    const double allowance = pool->settings.cpu_limit * (double)period;
    for (uint32_t i = 0; allowance != 0 && i < pool->places; i++) {
        const uint64_t phase = kapasite_random_below(&pool->fleet->random, period);
        pool->replicas[i].sharing->quota = (kk_quota){
            .allowance = allowance, .left = allowance, .period = period, .period_end = 1 + phase};
    }
}

static void fit_sharing(kk_world *world, kk_live_pool *pool) {
    const bool slows_down = kk_has_slowdown(&pool->settings);
    if (!pool->shares_work && (kk_lasting_cores(&pool->settings) != 0 || slows_down)) {
        kk_sharing *sharings = kapasite_arena_take(&world->arena, pool->places, sizeof *sharings);
        for (uint32_t i = 0; sharings != NULL && i < pool->places; i++) {
            sharings[i] = KK_NO_SHARING;
            sharings[i].throttling = &pool->total.throttling;
            pool->replicas[i].sharing = &sharings[i];
        }
        pool->shares_work = sharings != NULL;
        pool->shares_waits = pool->shares_work && slows_down;
    }
    for (uint32_t i = 0; pool->shares_work && i < pool->places; i++) {
        kk_reshare(world, &pool->replicas[i]);
    }
}

void kk_pool_refit(kk_world *world, kk_live_pool *pool) {
    pool->workers = pool->settings.workers != 0 ? pool->settings.workers : UINT64_MAX;
    fit_limiters(world, pool);
    fit_sharing(world, pool);
    for (kk_replica *replica = pool->replicas; replica < pool->replicas + pool->places; replica++) {
        KAPASITE_ASSERT(replica->rank.load >= replica->queued + replica->held.count);
        KAPASITE_ASSERT(replica->rank.load == 0 || (replica->obstacles & KK_DOWN) == 0);
        replica->obstacles &= ~(uint32_t)KK_IN_OUTAGE;
        replica->obstacles |= pool->outages != 0 ? KK_IN_OUTAGE : 0;
        kk_dispatch(world, replica);
    }
}

void kk_change_slowness(kk_live_pool *pool, kk_slowness *slowness, double factor, bool is_end) {
    if (slowness->spells == 0) {
        *slowness = (kk_slowness){.fraction = 1};
    }
    int exponent = 0;
    slowness->fraction =
        frexp(is_end ? slowness->fraction / factor : slowness->fraction * factor, &exponent);
    slowness->exponent += exponent;
    slowness->factor =
        ldexp(slowness->fraction, (int)fmax(fmin((double)slowness->exponent, 100), -100));
    slowness->spells = is_end ? slowness->spells - 1 : slowness->spells + 1;
    pool->slow_spells = is_end ? pool->slow_spells - 1 : pool->slow_spells + 1;
}
