/* What was simulated, in words. */
#ifndef COMMAND_POOL_DESCRIBE_H
#define COMMAND_POOL_DESCRIBE_H

#include "pool/model.h"
#include "report/report.h"

/* Says only what the options give. */
void describe_model(report *found, const pool_model *model);

#endif
