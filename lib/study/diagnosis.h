/* What holds the model back, and what to do about it. It is judged as it is, with each suspect's
 * limits lifted, and with each fix. The what-ifs are ranked by one rule, for a pool and for a
 * service. */
#ifndef KAPASITE_STUDY_DIAGNOSIS_H
#define KAPASITE_STUDY_DIAGNOSIS_H

#include "study/report.h"

/* A gain under this is next to none. */
#define KK_NEGLIGIBLE_GAIN 0.02

/* The report is of that judgement. */
void kk_diagnose(kk_question *question, const kk_judgement *as_it_is);

/* A report's what-if of that kind, or NULL. */
const kk_service_what_if *kk_what_if_in(const kk_service_report *report, uint32_t fix, uint32_t id);

/* A what-if's gain, as pool_diagnosis.h's rule takes it: with a floor under what it is divided by,
 * which keeps chance out of the verdict on a model that has collapsed. */
double kk_weighed_gain(const kk_service_report *report, const kk_service_what_if *what_if);

/* Whether anything ended after the warm-up, as it is or with no limits. */
bool kk_has_evidence(const kk_service_report *report);

/* Whether lifting every limit would serve next to no more, and the model is steady. */
bool kk_serves_all(const kk_service_report *report);

/* Whether retries are what overloads it: to have none ends the overload, or wins back most of what
 * lifting every limit would. */
bool kk_is_retry_storm(const kk_service_report *report);

#endif
