/* How to read one log: which key has each role, and how its values are written. */
#ifndef COMMAND_READ_REQUESTS_LOGS_PLAN_H
#define COMMAND_READ_REQUESTS_LOGS_PLAN_H

#include "read/requests/logs/survey.h"

typedef struct log_plan {
    survey *found; /* owns the keys */
    slice keys[ROLES];
    field_rules rules;
    const char *kind; /* what a request's ROLE_KIND starts with, or NULL */
    bool is_k6;
    size_t decimals; /* that a duration with no name must have, to be the field that was seen */
} log_plan;

/* Looks ahead, goes back, and notes its choices in the account. READ_END, with a problem, if no
 * line has a duration. Free the plan either way. */
read_result plan_log(log_splitter *log, request_sink *sink, log_plan *plan, problem *why);
void log_plan_free(log_plan *plan);

fields fields_by_plan(const log_plan *plan, const pair_list *pairs);

#endif
