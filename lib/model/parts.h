/* A model's parts as it keeps them: copied from the caller's, checked one by one, and with their
 * defaults filled in. What takes two parts to check is in graph.h. */
#ifndef KAPASITE_MODEL_PARTS_H
#define KAPASITE_MODEL_PARTS_H

#include "core/structs.h"
#include "model/profile.h"

#include <kapasite/service_parts.h>

typedef struct kk_model_step {
    kk_service_step given; /* without its `options` */
    kk_call_options call;  /* `chance` and `times` are always set */
    kk_profile profile;    /* of its duration */
    uint32_t next;         /* its operation's next step, or 0 */
} kk_model_step;

typedef struct kk_model_operation {
    uint32_t pool;
    uint32_t first_step, last_step, step_count;
} kk_model_operation;

typedef struct kk_model_traffic {
    kk_service_traffic given; /* without its `options` */
    kk_call_options call;
    double think_time; /* the mean */
    double pace;       /* how many times faster than given it is replayed */
} kk_model_traffic;

static inline bool kk_has_slowdown(const kk_service_pool *pool) {
    return pool->contention != 0 || pool->coherency != 0;
}

/* How many times slower each of `count` steps runs, of at least 1. */
static inline double kk_slowdown_at(const kk_service_pool *pool, double count) {
    return 1 + (count - 1) * (pool->contention + pool->coherency * count);
}

static inline bool kk_holds_workers_throughout(const kk_service_pool *pool) {
    return (pool->flags & KK_SERVICE_POOL_NONBLOCKING) == 0;
}

kapasite_fault kk_service_pool_read(kk_service_pool *pool, const kk_service_pool *given);

kapasite_fault kk_service_cache_read(kk_service_cache *cache, const kk_service_cache *given);

kapasite_fault kk_service_operation_read(kk_model_operation *operation,
                                         const kk_service_operation *given);

kapasite_fault kk_service_step_read(kk_model_step *step, const kk_service_step *given);

/* `item` receives the number of a wrong entry of the mix or the arrivals. */
kapasite_fault kk_service_traffic_read(kk_model_traffic *traffic, const kk_service_traffic *given,
                                       uint64_t *item);

#define KK_GREATEST_ZIPF 10.0

#endif
