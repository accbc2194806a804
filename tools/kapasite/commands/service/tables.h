/* A service's facts and tables, for people. */
#ifndef COMMAND_COMMANDS_SERVICE_TABLES_H
#define COMMAND_COMMANDS_SERVICE_TABLES_H

#include "commands/study/scenario.h"

void describe_changes(report *found, const kk_service *model);

/* A table for each kind of part, and a chart of where the busiest endpoints' time goes;
 * `with_spending` adds that as a table too. */
void report_parts(report *found, const scenario *one, bool with_spending);

#endif
