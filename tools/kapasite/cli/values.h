/* Option readers for the kinds of value that many options share. */
#ifndef COMMAND_CLI_VALUES_H
#define COMMAND_CLI_VALUES_H

#include "base/units.h"
#include "cli/options.h"

typedef struct optional_real {
    bool given;
    double value;
} optional_real;

typedef struct optional_count {
    bool given;
    uint64_t value;
} optional_count;

static inline double real_or(optional_real option, double fallback) {
    return option.given ? option.value : fallback;
}

static inline uint64_t count_or(optional_count option, uint64_t fallback) {
    return option.given ? option.value : fallback;
}

/* Into an optional_real, in seconds, per second, or from 0 to 1. */
bool read_time(slice value, void *field, problem *why);
bool read_positive_time(slice value, void *field, problem *why);
bool read_rate(slice value, void *field, problem *why);
bool read_positive_rate(slice value, void *field, problem *why);
bool read_share(slice value, void *field, problem *why);

/* Into an optional_count. */
bool read_count(slice value, void *field, problem *why);
bool read_positive_count(slice value, void *field, problem *why);
bool read_size(slice value, void *field, problem *why);

bool read_switch(slice value, void *field, problem *why);       /* into a bool */
bool read_path(slice value, void *field, problem *why);         /* into a const char * */
bool read_time_unit(slice value, void *field, problem *why);    /* into a const unit * */
bool read_decimal_mark(slice value, void *field, problem *why); /* into a decimal_mark */
bool read_date_order(slice value, void *field, problem *why);   /* into a date_order */

/* A count from `least` to `most`, for a reader with a range of its own. */
bool read_count_within(slice value, uint64_t least, uint64_t most, optional_count *count,
                       problem *why);

#endif
