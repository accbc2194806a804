/* From the fields of one line or row, sorted by role, to a request. */
#ifndef COMMAND_READ_REQUESTS_LOGS_FIELDS_H
#define COMMAND_READ_REQUESTS_LOGS_FIELDS_H

#include "read/requests/logs/roles.h"
#include "read/text/timestamp.h"

/* A field that the line lacks has no data. */
typedef struct fields {
    slice of[ROLES];
} fields;

typedef enum status_codes {
    CODES_UNKNOWN, /* 0 may be a success */
    CODES_HTTP,    /* 0 is no answer */
    CODES_GRPC     /* all but 0 are failures */
} status_codes;

/* Follows stamps that have no date past midnight. All zeros has seen none. */
typedef struct day_counter {
    bool has_begun;
    bool has_leapt; /* the stamps are in no order, so a leap of nearly a day may be just that */
    double latest, days;
} day_counter;

/* How one file writes its fields. A unit is that of bare numbers, and may be NULL. */
typedef struct field_rules {
    const unit *units[ROLES];
    stamp_meaning stamps;
    status_codes codes;
    date_order order;
    day_counter clock;
} field_rules;

typedef enum time_result {
    TIME_OK,
    TIME_ABSENT,
    TIME_BARE, /* a number, with no unit to read it in */
    TIME_BAD
} time_result;

/* Empty, "-" or "-1": how logs say that nothing was timed. */
bool is_untimed(slice text);

/* A time as a program logs it, or a list of them, such as "0.010, - : 0.020", added up. `parts`
 * receives how many had a time. */
time_result read_logged_time(slice text, const unit *bare, double *seconds, unsigned *parts);

/* A date and time, or a count of the stamps' unit since the test began. */
bool read_stamp(const fields *line, field_rules *rules, instant *stamp);

/* Completes `found`, which has its duration, and sends it or leaves it out. */
bool send_fields(request_sink *sink, const fields *line, field_rules *rules, request *found,
                 problem *why);

#endif
