/* Where each endpoint's time goes: waiting for which pool, or being served by it. */
#ifndef COMMAND_COMMANDS_SERVICE_SPENDING_H
#define COMMAND_COMMANDS_SERVICE_SPENDING_H

#include "report/report.h"

/* Adds a chart of the busiest endpoints in a record of record_service(); with `as_table`, the same
 * as a table too. */
void report_spending(report *found, const json_t *record, bool as_table);

#endif
