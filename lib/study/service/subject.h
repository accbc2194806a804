/* A service as the subject of a study. Its arithmetic is in loads.h, and its runs are in run.h. */
#ifndef KAPASITE_STUDY_SERVICE_SUBJECT_H
#define KAPASITE_STUDY_SERVICE_SUBJECT_H

#include "sim/service/flows.h"
#include "study/study.h"

/* What the schedule has done to a pool or a cache so far. */
typedef struct kk_pool_history {
    size_t outages, strikes; /* under way; a strike is a crash or a hang */
    double lost;             /* replicas that those have taken */
    double settled_at;       /* when its replicas will have followed the latest event */
} kk_pool_history;

typedef struct kk_cache_history {
    double emptied_at, ttl_set_at; /* each is negative if that has not happened */
} kk_cache_history;

typedef struct kk_studied_service {
    const kk_subject *subject;
    const kk_service *model;
    const kk_plan *plan;
    kk_service_config config;
    uint32_t counts[KK_PART_CACHE + 1];
    uint8_t *group_of[KK_PART_CACHE + 1]; /* by kk_part, and then by id */

    /* The arithmetic's. The draft is the variant, as it stands after the events so far. */
    kk_service *draft;
    kk_flows flows;
    kk_pool_history *pools;
    kk_cache_history *caches;
    double *restored; /* by change: the value that its end goes back to */
    double *weights;  /* room for one for each operation */
} kk_studied_service;

/* `draft` is of the model as it is. */
void kk_make_variant(kk_service *draft, kk_variant variant);

#endif
