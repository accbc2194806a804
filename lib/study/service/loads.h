/* A service's arithmetic: the calls of kk_subject that have these names. */
#ifndef KAPASITE_STUDY_SERVICE_LOADS_H
#define KAPASITE_STUDY_SERVICE_LOADS_H

#include "study/service/subject.h"

uint64_t kk_service_begin(void *model, kk_variant variant, bool *is_replay);
void kk_service_apply(void *model, kk_event event);
kk_demand kk_service_weigh(void *model, uint64_t from, uint64_t to, kk_load *loads);
void kk_service_delay(void *model, const kk_profile *waits, kk_load *loads);
void kk_service_visits(void *model, const kk_service_target *target, double *visits);
kk_formula kk_service_formula(const void *model, const kk_service_target *target);

/* The loads of the flows as they stand. */
void kk_set_service_loads(const kk_studied_service *service, kk_load *loads);

#endif
