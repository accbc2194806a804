/* The options that say what a file of measurements leaves in doubt. */
#ifndef COMMAND_READ_REQUESTS_FILE_OPTIONS_H
#define COMMAND_READ_REQUESTS_FILE_OPTIONS_H

#include "cli/values.h"
#include "read/requests/request.h"

/* Into a file_hints. */
extern const option_spec file_options[];

bool read_words(slice value, void *field, problem *why);         /* into a const char * */
bool read_stamp_meaning(slice value, void *field, problem *why); /* into a stamp_meaning */

/* All but --column, for a table of options whose file_hints is at the offset `at`. */
/* clang-format off */
#define COMMON_FILE_OPTIONS(at)                                                                    \
    {"unit", "UNIT", read_time_unit, (at) + offsetof(file_hints, unit),                            \
     "the unit of bare numbers: ns, us, ms or s (default: the file's own)"},                       \
    {"decimal", "MARK", read_decimal_mark, (at) + offsetof(file_hints, mark),                      \
     "comma or point, where a number such as 1,234 could be either"},                              \
    {"log-format", "TEXT", read_words, (at) + offsetof(file_hints, log_format),                    \
     "a log's own nginx log_format, Apache LogFormat or gunicorn access_log_format"},              \
    {"count-column", "NAME", read_words, (at) + offsetof(file_hints, count_column),                \
     "the column that says how many requests each row stands for, or none"},                       \
    {"rate-column", "NAME", read_words, (at) + offsetof(file_hints, rate_column),                  \
     "the column of a series over time that holds requests a second, or all to add them up"},      \
    {"date-order", "ORDER", read_date_order, (at) + offsetof(file_hints, order),                   \
     "dmy or mdy, where a date such as 01/05/2024 could be either"},                               \
    {"timestamps", "WHICH", read_stamp_meaning, (at) + offsetof(file_hints, stamps),               \
     "start or end: which moment of a request a file's timestamps mark"}
/* clang-format on */

#endif
