/* A pool as the subject of a study. */
#ifndef KAPASITE_STUDY_POOL_SUBJECT_H
#define KAPASITE_STUDY_POOL_SUBJECT_H

#include "study/study.h"

/* The two pools that it shows. The dependency's workers are its slots. */
enum {
    KK_CALLER = 1,
    KK_DEPENDENCY = 2
};

/* `config` has been read, and `target` completed, unless it is NULL. What the config points to must
 * outlast the study. */
void kk_take_pool(kk_study *study, const kk_pool_config *config, const kk_service_target *target);

#endif
