/* The rule for recovery and the worst spell that pool_findings.h states. */
#ifndef KAPASITE_STUDY_RECOVERY_H
#define KAPASITE_STUDY_RECOVERY_H

#include "study/runs.h"

/* The batch has a schedule, and all its runs went to the end. KK_FOUND_STEADY is already right. */
void kk_find_recovery(kk_findings *findings, const kk_batch *batch);

#endif
