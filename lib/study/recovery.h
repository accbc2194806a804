/* The recovery rule that pool_findings.h states. */
#ifndef KAPASITE_STUDY_RECOVERY_H
#define KAPASITE_STUDY_RECOVERY_H

#include "study/outlook.h"

#include <kapasite/pool_findings.h>

/* Sets the recovery and the worst spell from the latest batch. KK_FOUND_STEADY is already right. */
void kk_find_recovery(kk_findings *findings, kk_study *study, const kk_outlook *outlook);

#endif
