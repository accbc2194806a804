/* The variants of a service that a study tried. */
#ifndef COMMAND_COMMANDS_SERVICE_WHAT_IF_H
#define COMMAND_COMMANDS_SERVICE_WHAT_IF_H

#include "commands/service/plan.h"

/* Their records in the study's order, by keys such as "as_is" and "db.workers=8". Each has a "name"
 * in words. The caller releases the object. */
json_t *what_if_records(const service_plan *plan, const kk_service_report *result);

#endif
