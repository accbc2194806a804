/* Sets a replay's times beside the measured ones, and says why they differ. */
#ifndef KAPASITE_FIT_CHECK_COMPARISON_H
#define KAPASITE_FIT_CHECK_COMPARISON_H

#include "fit/check/replay.h"

enum {
    KK_JUDGED_STATISTICS = 3
};

static const uint32_t kk_judged[KK_JUDGED_STATISTICS] = {KK_STATISTIC_MEAN, KK_STATISTIC_P50,
                                                         KK_STATISTIC_P99};

/* Fills in `comparisons`. */
bool kk_compare_replay(kk_check *check, const kk_service_report *report);

/* After that: whether a request is among the measured times. A failure is if it was slow, unless
 * the model fails as often. */
bool kk_is_compared(const kk_check *check, const kk_timed *request);

/* After that: fills in the summary's error and its cause. */
void kk_judge_replay(kk_check *check, const kk_service_report *report);

#endif
