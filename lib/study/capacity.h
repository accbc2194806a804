/* The most traffic that meets the targets, and what gives way first. */
#ifndef KAPASITE_STUDY_CAPACITY_H
#define KAPASITE_STUDY_CAPACITY_H

#include "study/report.h"

void kk_answer_capacity(kk_question *question);

#endif
