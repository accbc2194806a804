/* Turns a study's latest batch, which has figures, into the report. */
#ifndef KAPASITE_STUDY_SERVICE_READING_H
#define KAPASITE_STUDY_SERVICE_READING_H

#include "study/service/inquiry.h"

/* All but the targets and the what-ifs. The cause is a reading of the queues. */
void kk_read_batch(kk_inquiry *inquiry, kk_variant variant, kk_findings measurement);

/* The kk_service_cause for one of the study's limits. */
uint32_t kk_cause_at(const kk_service *model, size_t limit);

/* The pool that the last outage or slow spell is in, or 0. */
uint32_t kk_pool_of_last_incident(const kk_service *model);

#endif
