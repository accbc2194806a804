/* The logs that are known by sight. */
#ifndef COMMAND_READ_REQUESTS_LOGS_FORMATS_H
#define COMMAND_READ_REQUESTS_LOGS_FORMATS_H

#include "read/requests/logs/fields.h"
#include "read/text/pairs.h"

typedef struct log_format {
    file_format format;
    const char *template; /* of its lines; NULL for JSON or key=value */
    const char *signs;    /* else keys that one line must all have, separated by spaces */
    const char *duration; /* its key; NULL leaves it to the names */
    const char *unit;     /* of bare times whose names give none */
    stamp_meaning stamps;
    status_codes codes;
    const char *kind_key, *kind; /* only lines whose key starts with this are requests */
    size_t next_word;    /* the number of the first word after the template; 0 ignores them */
    bool is_all_numbers; /* so one line that matches proves nothing */
    const char *cure;    /* for a log with no duration */
} log_format;

/* Each ends at one with no key. Of two that fit as well, the earlier is taken. */
extern const log_format templated_formats[];
extern const log_format keyed_formats[];

extern const log_format nginx_format, apache_format, gunicorn_format, w3c_format;
extern const log_format json_format, key_value_format;

bool has_signs(const log_format *format, const pair_list *pairs);

/* The metric to read from k6's output, of which `start` is the first part. */
const char *k6_metric(slice start, const char *wanted);

/* Accounts for a row of another metric. */
bool omit_k6_metric(request_sink *sink, slice metric);

#endif
