/* Which of a log's keys holds the durations, and in what unit. Where that is in doubt, the problem
 * names the option that settles it. */
#ifndef COMMAND_READ_REQUESTS_LOGS_DURATION_KEY_H
#define COMMAND_READ_REQUESTS_LOGS_DURATION_KEY_H

#include "read/requests/logs/survey.h"

/* `wanted` is the user's choice, a key or a field's number, or NULL. */
bool choose_duration_key(const log_splitter *log, const survey *found, const char *wanted,
                         const key_facts **chosen, problem *why);

/* The unit of a key's bare numbers, as far as the file shows it; else NULL. */
const unit *unit_shown_by(const log_format *format, const key_facts *facts);

/* Whether a field with no name has times as nginx writes them, or gunicorn's %(L)s. */
bool is_bare_seconds(const key_facts *facts);

/* Always false. */
bool ask_for_unit(const key_facts *facts, problem *why);

#endif
