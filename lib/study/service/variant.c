#include "study/service/variant.h"

#include "core/random.h"
#include "model/settings.h"

#include <math.h>

/* The limit that a change is about, or kk_limits_in() for none. */
static size_t limit_changed_by(const kk_service *model, const kk_service_change *change) {
    switch (change->kind) {
    case KK_SERVICE_SET_WORKERS:
        return kk_limit_of_pool(change->target, KK_ON_WORKERS);
    case KK_SERVICE_SET_CORES:
        return kk_limit_of_pool(change->target, KK_ON_CORES);
    case KK_SERVICE_SET_POOL_RATE:
        return kk_limit_of_pool(change->target, KK_ON_RATE);
    case KK_SERVICE_SET_RETRIES:
        return kk_limit_of_service(model, KK_ON_RETRIES);
    default:
        return kk_is_incident(change) ? kk_limit_of_service(model, KK_ON_INCIDENTS)
                                      : kk_limits_in(model);
    }
}

static kk_limit_kind kind_of_limit(const kk_service *model, size_t limit) {
    static const kk_limit_kind of_pool[] = {KK_LIMIT_WORKERS, KK_LIMIT_CORES, KK_LIMIT_SLOTS,
                                            KK_LIMIT_RATE, KK_LIMIT_BLOCKING};
    static const kk_limit_kind shared[] = {KK_LIMIT_OUTAGES, KK_LIMIT_RETRIES, KK_LIMIT_RETRIES,
                                           KK_LIMIT_BLOCKING};
    return kk_pool_of_limit(model, limit) != 0
               ? of_pool[limit % KK_LIMITS_OF_POOL]
               : shared[kapasite_min(limit - kk_limit_of_service(model, 0), KK_ON_FIRST_CACHE)];
}

static void note_limit(const kk_service *model, kk_limit_kind *kinds, size_t limit, bool applies) {
    if (applies) {
        kinds[limit] = kind_of_limit(model, limit);
    }
}

static bool has_tight_budget(const kk_call_options *call) {
    return (call->flags & KK_CALL_RETRY_BUDGET) != 0 && call->retry_budget <= KK_SUGGESTED_BUDGET;
}

static void note_retries(const kk_service *model, kk_limit_kind *kinds,
                         const kk_call_options *call) {
    note_limit(model, kinds, kk_limit_of_service(model, KK_ON_RETRIES), call->retries != 0);
    note_limit(model, kinds, kk_limit_of_service(model, KK_ON_UNBUDGETED_RETRIES),
               call->retries != 0 && !has_tight_budget(call));
}

static bool has_step(const kk_service *model, uint32_t operation, uint32_t kind) {
    const kk_model_step *step = kk_first_step(model, operation);
    while (step != NULL && step->given.kind != kind) {
        step = kk_next_step(model, step);
    }
    return step != NULL;
}

/* Without work, not to block would only mean to have no limit. */
static void note_steps(const kk_service *model, kk_limit_kind *kinds, uint32_t operation) {
    const uint32_t id = kk_operation_of(model, operation)->given.pool;
    const kk_service_pool *pool = kk_pool_of(model, id);
    const bool could_let_go = pool->workers != 0 && kk_holds_workers_throughout(pool) &&
                              has_step(model, operation, KK_STEP_WORK);
    for (const kk_model_step *step = kk_first_step(model, operation); step != NULL;
         step = kk_next_step(model, step)) {
        const uint32_t cache = step->given.cache;
        const bool shares_loads =
            (kk_cache_of(model, cache)->flags & KK_SERVICE_CACHE_SINGLE_FLIGHT) != 0;
        note_retries(model, kinds, &step->call);
        note_limit(model, kinds, kk_limit_of_pool(id, KK_ON_BLOCKING),
                   could_let_go && step->given.kind != KK_STEP_WORK);
        note_limit(model, kinds, kk_limit_of_cache(model, cache),
                   cache != 0 && step->given.operation != 0 && !shares_loads);
    }
}

void kk_list_limits(const kk_service *model, kk_limit_kind *kinds) {
    for (size_t limit = 0; limit < kk_limits_in(model); limit++) {
        kinds[limit] = KK_LIMIT_ABSENT;
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_POOL); id++) {
        const kk_service_pool *pool = kk_pool_of(model, id);
        note_limit(model, kinds, kk_limit_of_pool(id, KK_ON_WORKERS), pool->workers != 0);
        note_limit(model, kinds, kk_limit_of_pool(id, KK_ON_CORES), pool->cores != 0);
        note_limit(model, kinds, kk_limit_of_pool(id, KK_ON_SPEEDUP), kk_has_slowdown(pool));
        note_limit(model, kinds, kk_limit_of_pool(id, KK_ON_RATE), pool->rate != 0);
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_OPERATION); id++) {
        note_steps(model, kinds, id);
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_TRAFFIC); id++) {
        note_retries(model, kinds, &kk_traffic_of(model, id)->call);
    }
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CHANGE); id++) {
        const size_t limit = limit_changed_by(model, kk_change_of(model, id));
        note_limit(model, kinds, limit, limit != kk_limits_in(model));
    }
}

static void vary_pool(kk_service_pool *pool, const uint64_t *sizes) {
    pool->workers = kk_count_in_variant(pool->workers, sizes[KK_ON_WORKERS]);
    pool->cores = kk_count_in_variant(pool->cores, sizes[KK_ON_CORES]);
    pool->rate =
        sizes[KK_ON_RATE] == KK_LIFTED
            ? 0
            : kk_scaled_rate(pool->rate, (double)kk_count_in_variant(1, sizes[KK_ON_RATE]));
    if (sizes[KK_ON_SPEEDUP] == KK_LIFTED) {
        pool->contention = pool->coherency = 0;
    }
    pool->flags |= sizes[KK_ON_BLOCKING] == KK_LIFTED ? KK_SERVICE_POOL_NONBLOCKING : 0U;
}

static void vary_call(kk_call_options *call, const uint64_t *shared) {
    call->retries = shared[KK_ON_RETRIES] == KK_LIFTED ? 0 : call->retries;
    if (shared[KK_ON_UNBUDGETED_RETRIES] == KK_LIFTED && !has_tight_budget(call)) {
        call->flags |= KK_CALL_RETRY_BUDGET;
        call->retry_budget = KK_SUGGESTED_BUDGET;
    }
}

static void vary_change(kk_service_change *change, const kk_service *model, kk_variant variant) {
    const size_t limit = limit_changed_by(model, change);
    if (limit != kk_limits_in(model) && variant.sizes[limit] != KK_AS_GIVEN) {
        change->kind = 0;
    }
}

void kk_make_variant(kk_service *draft, kk_variant variant) {
    const uint64_t *shared = variant.sizes + kk_limit_of_service(draft, 0);
    kk_service_pool *pools = kk_parts_to_alter(draft, KK_PART_POOL);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_POOL); id++) {
        vary_pool(&pools[id], variant.sizes + kk_limit_of_pool(id, KK_ON_WORKERS));
    }
    kk_service_cache *caches = kk_parts_to_alter(draft, KK_PART_CACHE);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_CACHE); id++) {
        const bool is_lifted = variant.sizes[kk_limit_of_cache(draft, id)] == KK_LIFTED;
        caches[id].flags |= is_lifted ? KK_SERVICE_CACHE_SINGLE_FLIGHT : 0U;
    }
    kk_model_step *steps = kk_parts_to_alter(draft, KK_PART_STEP);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_STEP); id++) {
        vary_call(&steps[id].call, shared);
    }
    kk_model_traffic *traffics = kk_parts_to_alter(draft, KK_PART_TRAFFIC);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_TRAFFIC); id++) {
        vary_call(&traffics[id].call, shared);
    }
    kk_scale_traffic(draft, 0, variant.traffic);
    kk_service_change *changes = kk_parts_to_alter(draft, KK_PART_CHANGE);
    for (uint32_t id = 1; id <= kk_count_of(draft, KK_PART_CHANGE); id++) {
        vary_change(&changes[id], draft, variant);
    }
}

/* Timeouts and backoffs are settings, not measurements. */
void kk_resample_model(kk_service *copy, const kk_service *model, uint64_t seed) {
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
