/* The rule that pool_diagnosis.h states, on the report of a pool's diagnosis. */
#ifndef KAPASITE_STUDY_POOL_VERDICT_H
#define KAPASITE_STUDY_POOL_VERDICT_H

#include <kapasite/pool_diagnosis.h>
#include <kapasite/service_report.h>

uint32_t kk_verdict_on(const kk_service_report *report);

kk_pool_diagnosis kk_diagnosis_in(const kk_service_report *report);

#endif
