/* --vary NAME=A,B,...: the scenarios that every combination of such lists makes. */
#ifndef COMMAND_POOL_VARY_H
#define COMMAND_POOL_VARY_H

#include "pool/model.h"

enum {
    MOST_VARIED = 6,
    MOST_SCENARIOS = 100
};

typedef struct varied_option {
    const option_spec *option;
    span values[MOST_SCENARIOS];
    size_t count;
} varied_option;

typedef struct variations {
    varied_option options[MOST_VARIED];
    size_t count;
} variations;

/* An option reader, which adds to a set of variations. */
bool read_variation(span value, void *field, problem *why);

size_t scenario_count(const variations *varied);

/* The value of the varied option at `index` in a scenario. The last option changes fastest. */
span scenario_value(const variations *varied, size_t scenario, size_t index);

/* Applies a scenario's values to `model`. */
bool apply_scenario(const variations *varied, size_t scenario, pool_model *model, problem *why);

#endif
