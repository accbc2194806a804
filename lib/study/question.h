/* The four questions, for either engine. */
#ifndef KAPASITE_STUDY_QUESTION_H
#define KAPASITE_STUDY_QUESTION_H

#include "study/allocation.h"
#include "study/report.h"

/* Whether `asked` is a kk_study_question that takes a goal, or does without. It clears `out`. */
kapasite_status kk_question_check(uint32_t asked, bool has_goal, kk_service_report **out);

/* Fills in the open report. Only sizing uses the dimensions. */
void kk_answer_question(kk_question *question, uint32_t asked, kk_dimension *dimensions,
                        size_t count);

/* The leanest settings of some pools that meet the targets. The caller sets each dimension's fields
 * up to `least`. */
void kk_answer_sizing(kk_question *question, kk_dimension *dimensions, size_t count);

/* The most traffic that meets the targets, and what gives way first. */
void kk_answer_capacity(kk_question *question);

#endif
