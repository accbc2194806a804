/* Reads and checks a caller's goal. */
#ifndef KAPASITE_STUDY_SERVICE_GOAL_H
#define KAPASITE_STUDY_SERVICE_GOAL_H

#include "model/model.h"

#include <kapasite/service_study.h>

/* Checks all that it points to as well. */
kapasite_fault kk_goal_read(kk_service_goal *goal, const kk_service_goal *given,
                            const kk_service *model);

/* Reads target number `index` of a goal, as a study takes it, and the part that it is about. */
kapasite_fault kk_goal_target(const kk_service_goal *goal, size_t index, kk_pool_target *target,
                              kk_service_target *about);

#endif
