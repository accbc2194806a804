/* A model in the library's terms. */
#ifndef COMMAND_POOL_PLAN_H
#define COMMAND_POOL_PLAN_H

#include "pool/timing.h"

#include <kapasite/pool_config.h>

typedef struct plan {
    const pool_model *model;
    kk_pool_config config;
    kk_change *changes;
} plan;

/* Turns the files' samples from seconds into turns, where they are. Call it once, before any plan.
 */
void convert_samples(inputs *loaded, const timing *chosen);

/* The plan borrows the model and the samples. It must be freed even if this fails. */
bool make_plan(plan *made, const pool_model *model, const inputs *loaded, const timing *chosen,
               problem *why);
void free_plan(plan *made);

#endif
