/* A model, with the clock and the config for its runs. */
#ifndef COMMAND_COMMANDS_SERVICE_PLAN_H
#define COMMAND_COMMANDS_SERVICE_PLAN_H

#include "commands/study/timing.h"
#include "read/model_file/reader.h"

typedef struct service_plan {
    kk_service *service;
    timing chosen;
    kk_service_config config;
    size_t late_changes; /* left out, since they would come after --duration */
} service_plan;

/* Reads the model, in turns that suit it. It fills in the source's `second` and `end`. The plan is
 * all zeros or an earlier one, and its service must be destroyed even if this fails. */
bool build_plan(service_plan *plan, model_source source, const timing_settings *length,
                problem *why);

#endif
