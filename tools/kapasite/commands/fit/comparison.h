/* What a model predicts for a log's arrivals, beside what the log measured. */
#ifndef COMMAND_COMMANDS_FIT_COMPARISON_H
#define COMMAND_COMMANDS_FIT_COMPARISON_H

#include "commands/fit/recording.h"
#include "commands/service/plan.h"

typedef struct comparison {
    const recording *log;
    const service_plan *plan; /* has adopted the study's length */
    const kk_service_report *result;
    uint32_t traffic; /* that replays the log */
} comparison;

/* Adds the figures, the table, the charts and the conclusion. */
void report_comparison(report *found, const comparison *both);

#endif
