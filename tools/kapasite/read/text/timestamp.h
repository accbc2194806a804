/* Dates and times of day, as logs, ISO 8601 and spreadsheets write them. */
#ifndef COMMAND_READ_TEXT_TIMESTAMP_H
#define COMMAND_READ_TEXT_TIMESTAMP_H

#include "base/text.h"

typedef enum date_order {
    ORDER_UNKNOWN,
    ORDER_DAY_FIRST,
    ORDER_MONTH_FIRST
} date_order;

typedef enum date_result {
    DATE_OK,
    DATE_MISSING,
    DATE_AMBIGUOUS /* as 01/05/2024 is, while the order is unknown */
} date_result;

/* Reads "2024-05-01T12:00:00.250+02:00" or "5/14/2024 1:30 PM" as milliseconds since 1970. The
 * date, the time, or its seconds may be missing. No zone is UTC. A date that shows the order of day
 * and month settles an unknown `order`. */
date_result read_timestamp(slice text, date_order *order, int64_t *milliseconds);

typedef struct instant {
    double seconds;
    double resolution; /* the step of its last digit, in seconds */
} instant;

/* The same to the microsecond, and as logs write it: "01/May/2024:12:00:00 +0200", "Wed May  1
 * 12:00:00 2024", or a count of seconds, ms, us or ns since 1970, told apart by its size. */
bool read_instant(slice text, date_order *order, instant *read);

/* The first timestamp such as "2024-05-01 12:00:00.250" within the text; empty if there is none. */
slice find_timestamp(slice text);

#endif
