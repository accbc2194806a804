/* The one chooser of columns. It surveys the first rows, in any syntax, and decides which name has
 * each role, and in what unit. Where that is in doubt, it names the option that settles it. */
#ifndef COMMAND_READ_REQUESTS_COLUMNS_H
#define COMMAND_READ_REQUESTS_COLUMNS_H

#include "read/requests/survey.h"

/* Looks ahead, goes back, and notes its choices in the account. READ_END, with a problem, if no
 * row has what is wanted. Free the plan either way. */
read_result plan_columns(record_reader *records, request_sink *sink, column_plan *plan,
                         problem *why);

/* Whether the column is one of those that `sums_rates` adds up. */
bool holds_amounts(const column_plan *plan, const column *each);

#endif
