/* What was simulated, in words. */
#ifndef COMMAND_COMMANDS_POOL_DESCRIBE_H
#define COMMAND_COMMANDS_POOL_DESCRIBE_H

#include "commands/pool/model.h"
#include "report/report.h"

/* Says only what the options give. */
void describe_model(report *found, const pool_model *model);

#endif
