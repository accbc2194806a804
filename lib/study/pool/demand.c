#include "study/pool/demand.h"

#include "sim/pool/config/config.h"
#include "sim/pool/engine/engine.h"
#include "study/target.h"

#include <math.h>

/* Rounding to turns makes shorter steps noticeably less than exponential. */
static const double least_smooth_step = 100;

kk_pool_model kk_pool_model_of(const kk_pool_config *config) {
    return (kk_pool_model){.config = *config,
                           .work = kk_profile_of(&config->work),
                           .call = kk_profile_of(&config->call),
                           .think = kk_profile_of(&config->think),
                           .timeout = kk_profile_of(&config->timeout),
                           .backoff = kk_profile_of(&config->backoff)};
}

uint32_t kk_apply_variant(kk_pool_config *config, kk_variant variant) {
    const uint64_t *sizes = variant.sizes;
    uint32_t ignored_kinds =
        sizes[KK_LIMIT_OUTAGES] == KK_LIFTED ? KK_KIND_BIT(KK_CHANGE_OUTAGE) : 0;
    if (sizes[KK_LIMIT_WORKERS] != KK_AS_GIVEN) {
        config->workers = kapasite_min(sizes[KK_LIMIT_WORKERS], KK_UNLIMITED_WORKERS);
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_WORKERS);
    }
    if (sizes[KK_LIMIT_SLOTS] == KK_LIFTED) {
        config->dependency_slots = 0;
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_DEPENDENCY_SLOTS);
    }
    if (sizes[KK_LIMIT_RATE] == KK_LIFTED) {
        config->dependency_rate = 0;
        ignored_kinds |= KK_KIND_BIT(KK_CHANGE_DEPENDENCY_RATE);
    }
    config->cores = sizes[KK_LIMIT_CORES] == KK_LIFTED ? 0 : config->cores;
    config->retries = sizes[KK_LIMIT_RETRIES] == KK_LIFTED ? 0 : config->retries;
    config->flags |= sizes[KK_LIMIT_BLOCKING] == KK_LIFTED ? KK_POOL_NONBLOCKING : 0U;
    config->arrival_rate = kk_scaled_rate(config->arrival_rate, variant.traffic);
    if (config->clients != 0) {
        const double clients = floor((double)config->clients * variant.traffic + 0.5);
        config->clients = (uint64_t)fmin(fmax(clients, 1), KK_MAX_COUNT);
    }
    return ignored_kinds;
}

/* Kinds that set the same thing share a place. */
static uint32_t setting_of(uint32_t kind) {
    const bool is_second_form = kind == KK_CHANGE_NO_ARRIVALS ||
                                kind == KK_CHANGE_UNLIMITED_SLOTS ||
                                kind == KK_CHANGE_UNLIMITED_RATE;
    return kind - is_second_form;
}

static void apply_setting(kk_pool_model *pool, const kk_change *change, double traffic) {
    switch (setting_of(change->kind)) {
    case KK_CHANGE_ARRIVAL_RATE:
        pool->config.arrival_rate = kk_scaled_rate(change->value, traffic);
        break;
    case KK_CHANGE_WORKERS:
        pool->config.workers = (uint64_t)change->value;
        break;
    case KK_CHANGE_DEPENDENCY_SLOTS:
        pool->config.dependency_slots = (uint64_t)change->value;
        break;
    case KK_CHANGE_DEPENDENCY_RATE:
        pool->config.dependency_rate = change->value;
        break;
    case KK_CHANGE_CALL:
        pool->config.call = change->duration;
        pool->call = kk_profile_of(&change->duration);
        break;
    default:
        break;
    }
}

static kk_pool_model as_it_stands(const kk_pool_model *model, kk_variant variant, uint64_t turn) {
    kk_pool_model pool = *model;
    const uint32_t ignored_kinds = kk_apply_variant(&pool.config, variant);
    kk_change latest[KK_CHANGE_OUTAGE + 1] = {{0}};
    for (size_t i = 0; i < pool.config.change_count; i++) {
        const kk_change change = kk_change_at(&pool.config, i);
        kk_change *kept = &latest[setting_of(change.kind)];
        if (change.time <= turn && change.time >= kept->time &&
            (KK_KIND_BIT(change.kind) & ignored_kinds) == 0) {
            *kept = change;
        }
    }
    for (size_t setting = 0; setting <= KK_CHANGE_OUTAGE; setting++) {
        apply_setting(&pool, &latest[setting], variant.traffic);
    }
    return pool;
}

static bool has_flag(const kk_pool_model *pool, uint32_t flag) {
    return (pool->config.flags & flag) != 0;
}

static bool can_retry(const kk_pool_model *pool) {
    return pool->config.retries != 0 &&
           (pool->timeout.mean > 0 || has_flag(pool, KK_POOL_QUEUE_LIMIT));
}

/* In the reference model, taking a token costs a worker's turn. */
static kk_profile token_turn(const kk_pool_model *pool) {
    const double turns = has_flag(pool, KK_POOL_REFERENCE_MODEL) ? 1 : 0;
    return (kk_profile){turns, 0, turns};
}

static void set_loads(kk_load *loads, const kk_pool_model *pool, double rate) {
    const kk_pool_config *config = &pool->config;
    const kk_profile before_call = kk_profile_sum(pool->work, token_turn(pool));
    loads[KK_LIMIT_WORKERS].hold =
        has_flag(pool, KK_POOL_NONBLOCKING) ? before_call : kk_profile_sum(before_call, pool->call);
    loads[KK_LIMIT_WORKERS].capacity =
        config->workers != KK_UNLIMITED_WORKERS ? (double)config->workers : 0;
    loads[KK_LIMIT_CORES].hold = pool->work;
    loads[KK_LIMIT_CORES].capacity = (double)config->cores;
    loads[KK_LIMIT_SLOTS].hold = pool->call;
    loads[KK_LIMIT_SLOTS].capacity = (double)config->dependency_slots;
    loads[KK_LIMIT_RATE].capacity = config->dependency_rate;
    const double room =
        fmin(has_flag(pool, KK_POOL_QUEUE_LIMIT) ? (double)config->queue_limit + 1 : 0x1p64,
             has_flag(pool, KK_POOL_DROP_ABANDONED) ? rate * pool->timeout.mean + 1 : 0x1p64);
    for (size_t limit = KK_LIMIT_WORKERS; limit <= KK_LIMIT_RATE; limit++) {
        kk_load *load = &loads[limit];
        load->offered = limit == KK_LIMIT_RATE ? rate : rate * load->hold.mean;
        load->is_closed = config->clients != 0;
        load->is_shed = has_flag(pool, KK_POOL_QUEUE_LIMIT | KK_POOL_DROP_ABANDONED);
        load->room = load->is_shed && limit != KK_LIMIT_WORKERS ? room + loads[0].capacity : room;
    }
}

static double fullest_of(const kk_load *loads) {
    double fullest = 0;
    for (size_t limit = KK_LIMIT_WORKERS; limit <= KK_LIMIT_RATE; limit++) {
        fullest = fmax(fullest, kk_ratio(loads[limit].offered, loads[limit].capacity));
    }
    return fullest;
}

/* Clients ask again as soon as they are answered, time out or are turned away. */
static double closed_rate(const kk_pool_model *pool, double unhindered, double fullest) {
    const kk_pool_config *config = &pool->config;
    const double clients = (double)config->clients;
    const double served = unhindered / fmax(fullest, 1);
    if (has_flag(pool, KK_POOL_QUEUE_LIMIT) && config->clients > config->workers &&
        config->clients - config->workers > config->queue_limit) {
        return fmax(served, clients / fmax(pool->think.mean + pool->backoff.mean, 1));
    }
    const double impatient = clients / fmax(pool->think.mean + pool->timeout.mean, 1);
    return pool->timeout.mean > 0 ? fmax(served, impatient) : served;
}

/* Workers that wait for another limit serve less than their own load suggests, unless they are so
 * many that it is never left idle for want of them. A token bucket loses what it cannot save. */
static bool limits_interact(const kk_pool_model *pool, const kk_load *loads) {
    size_t limits = 0;
    for (size_t limit = KK_LIMIT_WORKERS; limit <= KK_LIMIT_RATE; limit++) {
        limits += loads[limit].capacity > 0 && loads[limit].offered > 0;
    }
    const bool holds_workers = loads[KK_LIMIT_WORKERS].capacity > 0 && limits > 1;
    return holds_workers ||
           (loads[KK_LIMIT_SLOTS].capacity > 0 && pool->config.dependency_rate > 0);
}

static bool is_erlang(const kk_pool_model *pool, const kk_demand *demand) {
    const kk_pool_config *config = &pool->config;
    const kk_duration *step = pool->work.mean == 0 ? &config->call : &config->work;
    const bool has_one_step = pool->work.mean == 0 || pool->call.mean == 0;
    const bool has_other_limits =
        config->cores != 0 || config->dependency_slots != 0 || config->dependency_rate != 0;
    return config->arrivals == KK_ARRIVALS_POISSON && config->arrival_rate > 0 &&
           config->flags == 0 && !demand->is_lifo && pool->timeout.mean == 0 && !has_other_limits &&
           has_one_step && step->shape == KK_DURATION_EXPONENTIAL &&
           step->mean >= least_smooth_step;
}

/* Measured against the plain loop. Deep heaps of timers miss the cache. */
static double cost_of(const kk_pool_model *pool, const kk_load *loads, double in_flight) {
    const bool is_plain = pool->timeout.mean == 0 && pool->config.retries == 0 &&
                          pool->config.clients == 0 && !limits_interact(pool, loads) &&
                          !loads[KK_LIMIT_WORKERS].is_shed;
    const double retries = can_retry(pool) ? (double)pool->config.retries : 0;
    const double timers = pool->think.mean > 0 ? (double)pool->config.clients : in_flight;
    return (is_plain ? 1 : 2) *
           (timers > 50000 ? 4
            : timers > 500 ? 1.5
                           : 1) *
           (1 + retries * (fullest_of(loads) > 0.9 ? 0.5 : 0.1));
}

/* Backoffs matter only where requests are refused or time out in numbers. */
static double memory_of(const kk_pool_model *pool, double rate, double fullest) {
    const uint64_t doublings = can_retry(pool) && fullest > 0.9 ? pool->config.retries : 0;
    const double backoffs = pool->backoff.mean * (double)((1U << kapasite_min(doublings, 10)) - 1);
    const double round = pool->config.clients != 0 ? (double)pool->config.clients / rate : 0;
    return backoffs + fmax(round, pool->think.reach / 2);
}

kk_demand kk_weigh_pool(const void *model, kk_variant variant, uint64_t turn, kk_load *loads) {
    const kk_pool_model pool = as_it_stands(model, variant, turn);
    const kk_pool_config *config = &pool.config;
    const kk_profile request =
        kk_profile_sum(kk_profile_sum(pool.work, token_turn(&pool)), pool.call);
    const bool is_closed = config->clients != 0;
    const double offered = is_closed
                               ? (double)config->clients / fmax(pool.think.mean + request.mean, 1)
                               : config->arrival_rate;
    set_loads(loads, &pool, offered);
    const double fullest = fullest_of(loads);
    const double rate = is_closed ? closed_rate(&pool, offered, fullest) : offered;
    kk_demand demand = {
        .request_rate = rate,
        .deciding_rate = pool.target != NULL ? rate * kk_deciding_share(pool.target) : 0,
        .attempts = can_retry(&pool) ? 1 + (double)config->retries : 1,
        .cost = cost_of(&pool, loads, offered * request.mean),
        .request = request,
        .memory = memory_of(&pool, rate, fullest),
        .timeout = pool.timeout.reach,
        .is_lifo = config->queue_order == KK_QUEUE_LIFO,
        .is_paced = config->arrivals == KK_ARRIVALS_PACED,
        .loads_suffice = !can_retry(&pool) && !has_flag(&pool, KK_POOL_REFERENCE_MODEL) &&
                         (is_closed ? pool.timeout.mean == 0 : !limits_interact(&pool, loads)),
        .can_fail = pool.timeout.mean > 0 || loads[KK_LIMIT_WORKERS].is_shed,
    };
    demand.is_one_line = !is_closed && !has_flag(&pool, KK_POOL_REFERENCE_MODEL) &&
                         !(demand.is_lifo && loads[KK_LIMIT_WORKERS].is_shed);
    if (is_closed && fullest > 1 && !demand.can_fail && !demand.is_lifo) {
        demand.forced_wait = (fullest - 1) * (pool.think.mean + request.mean);
    }
    demand.is_erlang = is_erlang(&pool, &demand);
    return demand;
}
