/* How long to simulate, how often, and how finely. */
#ifndef COMMAND_POOL_TIMING_H
#define COMMAND_POOL_TIMING_H

#include "pool/inputs.h"
#include "study/timing.h"

/* What a question costs, which sets its default length. */
typedef struct effort {
    double requests_per_run;
    double simulations_per_run; /* about how many it makes of each pool */
    bool lifts_limits;          /* and so lets closed clients ask faster */
} effort;

/* One timing for all the models, so that their results and charts line up. */
bool choose_length(const timing_settings *settings, const pool_model *models, size_t count,
                   const inputs *loaded, effort cost, timing *chosen, problem *why);

#endif
