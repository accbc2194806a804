/* A model in the library's terms. */
#ifndef COMMAND_COMMANDS_SERVICE_PLAN_H
#define COMMAND_COMMANDS_SERVICE_PLAN_H

#include "commands/study/timing.h"
#include "read/model_file/files.h"

#include <kapasite/service.h>

typedef struct service_plan {
    service_model model;
    timing chosen;
    kk_service *service;
    kk_service_config config;
} service_plan;

/* Fills in the rest from `model`, reading its files. A fault is placed at its line. */
bool build_plan(service_plan *plan, const timing_settings *length, model_files *files,
                problem *why);

/* Builds the service again, on the same clock, from a model whose numbers have changed. */
bool rebuild_plan(service_plan *plan, const model_files *files, double traffic_factor,
                  problem *why);

kk_service_findings findings_of(const kk_service_report *result);

/* Also for a plan of zeros, or one that failed. */
void free_service_plan(service_plan *plan);

#endif
