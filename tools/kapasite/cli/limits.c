#include "cli/limits.h"

#include <kapasite/pool_config.h>

bool means_no_limit(slice value) {
    return slice_is_any(value, "unlimited none");
}

bool read_pool_count(slice value, void *field, problem *why) {
    return read_count_within(value, 1, KK_MAX_COUNT, field, why);
}

bool read_count_limit(slice value, void *field, problem *why) {
    *(optional_count *)field = (optional_count){0};
    return means_no_limit(value) || read_pool_count(value, field, why);
}

bool read_queue_limit(slice value, void *field, problem *why) {
    *(optional_count *)field = (optional_count){0};
    return means_no_limit(value) || read_count(value, field, why);
}

bool read_rate_limit(slice value, void *field, problem *why) {
    *(optional_real *)field = (optional_real){0};
    return means_no_limit(value) || read_positive_rate(value, field, why);
}

bool read_time_limit(slice value, void *field, problem *why) {
    *(optional_real *)field = (optional_real){0};
    return means_no_limit(value) || read_positive_time(value, field, why);
}

bool read_retries(slice value, void *field, problem *why) {
    return read_count_within(value, 0, KK_MAX_RETRIES, field, why);
}
