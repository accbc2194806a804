/* A service's limits, as a study numbers them, and the model that a variant of them makes.
 *
 * Each pool has five. Then come the whole service's, and one for each cache, whose lifting gives it
 * single flight. A size is a count of workers or cores, or a factor on a rate. */
#ifndef KAPASITE_STUDY_SERVICE_VARIANT_H
#define KAPASITE_STUDY_SERVICE_VARIANT_H

#include "model/model.h"
#include "study/subject.h"

#define KK_SUGGESTED_BUDGET 0.1

typedef enum kk_pool_limit {
    KK_ON_WORKERS,
    KK_ON_CORES,
    KK_ON_SPEEDUP,
    KK_ON_RATE,
    KK_ON_BLOCKING,
    KK_LIMITS_OF_POOL
} kk_pool_limit;

typedef enum kk_shared_limit {
    KK_ON_INCIDENTS,
    KK_ON_RETRIES,
    KK_ON_UNBUDGETED_RETRIES,
    KK_ON_FIRST_CACHE
} kk_shared_limit;

static inline size_t kk_limit_of_pool(uint32_t pool, kk_pool_limit limit) {
    return (size_t)(pool - 1) * KK_LIMITS_OF_POOL + limit;
}

static inline size_t kk_limit_of_service(const kk_service *model, size_t shared) {
    return (size_t)kk_count_of(model, KK_PART_POOL) * KK_LIMITS_OF_POOL + shared;
}

static inline size_t kk_limit_of_cache(const kk_service *model, uint32_t cache) {
    return kk_limit_of_service(model, KK_ON_FIRST_CACHE + (size_t)cache - 1);
}

static inline size_t kk_limits_in(const kk_service *model) {
    return kk_limit_of_cache(model, kk_count_of(model, KK_PART_CACHE) + 1);
}

/* 0 if it is no pool's. */
static inline uint32_t kk_pool_of_limit(const kk_service *model, size_t limit) {
    return limit < kk_limit_of_service(model, 0) ? (uint32_t)(limit / KK_LIMITS_OF_POOL) + 1 : 0;
}

/* As the model has it: 0 is no limit. */
static inline uint64_t kk_count_in_variant(uint64_t given, uint64_t size) {
    return size == KK_AS_GIVEN ? given : size == KK_LIFTED ? 0 : size;
}

/* What the model has no use for is KK_LIMIT_ABSENT. */
void kk_list_limits(const kk_service *model, kk_limit_kind *kinds);

/* A change that the variant sets aside gets kind 0. */
void kk_make_variant(kk_service *draft, kk_variant variant);

/* Redraws every duration's samples in a full copy of `model`. */
void kk_resample_model(kk_service *copy, const kk_service *model, uint64_t seed);

#endif
