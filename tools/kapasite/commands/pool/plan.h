/* A model in the library's terms, with a clock of its own. */
#ifndef COMMAND_COMMANDS_POOL_PLAN_H
#define COMMAND_COMMANDS_POOL_PLAN_H

#include "commands/pool/inputs.h"
#include "commands/study/timing.h"

#include <kapasite/pool_config.h>

typedef struct plan {
    const pool_model *model;
    timing chosen;
    kk_pool_config config; /* its length counts only where the settings give one */
    kk_change *changes;
    double **samples; /* of each loaded file, in turns; NULL for one that the model does not name */
    size_t file_count;
} plan;

/* The plan borrows the model. It must be freed even if this fails. */
bool make_plan(plan *made, const pool_model *model, const inputs *loaded,
               const timing_settings *length, problem *why);

/* Leaves it as zeros. */
void free_plan(plan *made);

#endif
