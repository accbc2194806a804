/* A pool as its options describe it, in seconds. */
#ifndef COMMAND_COMMANDS_POOL_MODEL_H
#define COMMAND_COMMANDS_POOL_MODEL_H

#include "cli/values.h"
#include "commands/pool/schedule.h"

typedef enum step_name {
    STEP_WORK,
    STEP_CALL,
    STEP_THINK,
    STEP_TIMEOUT,
    STEP_BACKOFF,
    STEPS
} step_name;

/* Each is also its option's name. */
extern const char *const step_names[STEPS];

typedef struct pool_model {
    optional_count workers, cores, clients, slots, burst, queue, retries;
    optional_real rate, dependency_rate, jitter;
    bool nonblocking, paced, lifo, drop_abandoned;
    distribution steps[STEPS];
    schedule planned;
} pool_model;

extern const option_spec model_options[];

static inline bool has_step(const pool_model *model, step_name step) {
    return model->steps[step].text.size > 0;
}

/* Whether there are more clients than the pool and its queue hold. A sizing may try one worker. */
bool can_reject_clients(const pool_model *model);

/* Refuses options that contradict each other, or leave the traffic unsaid. */
bool check_model(const pool_model *model, problem *why);

/* The highest arrival rate, at the start or after a change. */
double peak_rate(const pool_model *model);

#endif
