/* What arithmetic knows of a pool: the load on each of its limits. */
#ifndef KAPASITE_STUDY_POOL_DEMAND_H
#define KAPASITE_STUDY_POOL_DEMAND_H

#include "study/subject.h"

/* A pool has one limit of each kind, numbered by that kind. */
enum {
    KK_POOL_LIMITS = KK_LIMIT_ABSENT
};

typedef struct kk_pool_model {
    kk_pool_config config; /* read by kk_config_read() */
    kk_profile work, call, think, timeout, backoff;
    const kk_pool_target *target; /* or NULL */
} kk_pool_model;

kk_pool_model kk_pool_model_of(const kk_pool_config *config);

/* Applies a variant to a config. Returns the set of kinds of change that would undo it. */
uint32_t kk_apply_variant(kk_pool_config *config, kk_variant variant);

/* A kk_subject's `weigh`, for a kk_pool_model. */
kk_demand kk_weigh_pool(const void *model, kk_variant variant, uint64_t turn, kk_load *loads);

#endif
