/* How long to simulate, how often, and how finely. */
#ifndef COMMAND_POOL_TIMING_H
#define COMMAND_POOL_TIMING_H

#include "pool/inputs.h"

typedef struct timing_settings {
    optional_real duration, warmup;
    optional_count runs, seed, jobs;
} timing_settings;

extern const option_spec timing_options[];

/* What a question costs, which sets its default length. */
typedef struct effort {
    double requests_per_run;
    double simulations_per_run; /* about how many it makes of each pool */
    bool lifts_limits;          /* and so lets closed clients ask faster */
} effort;

typedef struct timing {
    double seconds, warmup_seconds;
    double turns_per_second;
    uint64_t runs, seed;
} timing;

/* One timing for all the models, so that their results and charts line up. */
bool choose_timing(const timing_settings *settings, const pool_model *models, size_t count,
                   const inputs *loaded, effort cost, timing *chosen, problem *why);

/* Whole turns stay whole, despite the rounding of decimal seconds. */
double turns_in(const timing *chosen, double seconds);

#endif
