/* The four questions, for either engine. */
#ifndef KAPASITE_STUDY_QUESTION_H
#define KAPASITE_STUDY_QUESTION_H

#include "study/sizing.h"

/* Whether `asked` is a kk_study_question that takes a goal, or does without. It clears `out`. */
kapasite_status kk_question_check(uint32_t asked, bool has_goal, kk_service_report **out);

/* Fills in the open report. Only sizing uses the dimensions. */
void kk_answer_question(kk_question *question, uint32_t asked, kk_dimension *dimensions,
                        size_t count);

#endif
