/* The leanest settings of some pools that meet the targets. */
#ifndef KAPASITE_STUDY_SIZING_H
#define KAPASITE_STUDY_SIZING_H

#include "study/allocation.h"
#include "study/report.h"

/* The caller sets each dimension's fields up to `least`. */
void kk_answer_sizing(kk_question *question, kk_dimension *dimensions, size_t count);

#endif
