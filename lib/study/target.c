#include "study/target.h"

#include "sim/times.h"

#include <math.h>

static const double default_quantile = 0.99, default_failed_share = 0.01;

static kapasite_fault check_fields(const kk_pool_target *target) {
    if (target->measure > KK_MEASURE_WAIT) {
        return kapasite_unsupported("measure: is unknown, or needs a newer library");
    }
    if (target->reserved != 0) {
        return kapasite_unsupported("reserved: must be 0");
    }
    if (!(target->quantile >= 0 && target->quantile <= 1)) {
        return kapasite_invalid("quantile: must be a number from 0 to 1, such as 0.99");
    }
    if ((target->flags & KK_TARGET_MEAN) != 0 && target->quantile != 0) {
        return kapasite_invalid("quantile: must be 0 with KK_TARGET_MEAN");
    }
    if (!(target->limit > 0 ||
          (target->limit == 0 && (target->flags & KK_TARGET_INCLUSIVE) != 0)) ||
        !isfinite(target->limit)) {
        return kapasite_invalid("limit: must be a number of turns above 0");
    }
    if (!(target->max_failed_share >= 0 && target->max_failed_share < 1)) {
        return kapasite_invalid("max_failed_share: must be a number from 0 to below 1");
    }
    if ((target->flags & KK_TARGET_FAILED_SHARE) == 0 && target->max_failed_share != 0) {
        return kapasite_invalid("max_failed_share: needs KK_TARGET_FAILED_SHARE");
    }
    if (target->max_workers > KK_MAX_COUNT) {
        return kapasite_past_limit("max_workers: must be at most 2^24");
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kk_target_read(kk_pool_target *target, const kk_pool_target *given) {
    kapasite_fault fault = kapasite_struct_in(
        target, sizeof *target, given, KAPASITE_SIZE_THROUGH(kk_pool_target, max_workers),
        KK_TARGET_MEAN | KK_TARGET_FAILED_SHARE | KK_TARGET_INCLUSIVE);
    if (fault.text != NULL) {
        return fault;
    }
    fault = check_fields(target);
    if (target->quantile == 0) {
        target->quantile = default_quantile;
    }
    if ((target->flags & KK_TARGET_FAILED_SHARE) == 0) {
        target->max_failed_share = default_failed_share;
    }
    if (target->max_workers == 0) {
        target->max_workers = KK_MAX_COUNT;
    }
    return fault;
}

double kk_target_time(const kk_pool_target *target, const kapasite_histogram *times) {
    double time = kk_mean_time(times);
    if ((target->flags & KK_TARGET_MEAN) == 0) {
        kapasite_histogram_quantiles(times, &target->quantile, 1, &time);
    }
    return time;
}

const char *kk_pool_target_check(const kk_pool_target *target) {
    kk_pool_target local;
    return kk_target_read(&local, target).text;
}
