/* A pool as the subject of a study. */
#ifndef KAPASITE_STUDY_POOL_SUBJECT_H
#define KAPASITE_STUDY_POOL_SUBJECT_H

#include "study/pool/demand.h"
#include "study/study.h"

#include <kapasite/pool_replication.h>

/* It points into itself, so it stays where it was started. */
typedef struct kk_pool_study {
    kk_pool_model model;
    kk_pool_target target;
    kk_limit_kind limits[KK_POOL_LIMITS];
    kk_study study;
} kk_pool_study;

typedef struct kk_pool_question {
    const kk_pool_config *config;
    const kk_study_options *options;
    const kk_pool_target *target;
    bool needs_target;
    bool finds_workers;    /* so the config needs none */
    uint64_t default_runs; /* at a given length; 0 for the usual */
} kk_pool_question;

/* Checks the caller's inputs. After KAPASITE_OK, finish `pool->study`. */
kapasite_status kk_pool_study_start(kk_pool_study *pool, kk_pool_question asked);

/* Of the latest batch, which `findings` are about. */
kk_pool_estimates kk_estimates_of_pool(const kk_study *study, const kk_findings *findings);

#endif
