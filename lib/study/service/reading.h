/* Reads each part's figures from a judgement's runs, and the bottleneck from their queues. */
#ifndef KAPASITE_STUDY_SERVICE_READING_H
#define KAPASITE_STUDY_SERVICE_READING_H

#include "study/report.h"

/* As kk_question::read_parts. */
void kk_read_service(kk_question *question, const kk_judgement *judgement);

#endif
