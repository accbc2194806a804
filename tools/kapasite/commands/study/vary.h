/* --vary NAME=A,B,...: the scenarios that every combination of such lists makes. */
#ifndef COMMAND_COMMANDS_STUDY_VARY_H
#define COMMAND_COMMANDS_STUDY_VARY_H

#include "base/problem.h"
#include "report/record.h"

enum {
    MOST_VARIED = 6,
    MOST_SCENARIOS = 100
};

typedef struct varied_option {
    slice name;
    slice values[MOST_SCENARIOS];
    size_t count;
} varied_option;

typedef struct variations {
    varied_option options[MOST_VARIED];
    size_t count;
} variations;

/* An option reader, which adds to a set of variations. What a name means is the command's affair.
 */
bool read_variation(slice value, void *field, problem *why);

size_t scenario_count(const variations *varied);

/* The value of the varied option at `index` in a scenario. The last option changes fastest. */
slice scenario_value(const variations *varied, size_t scenario, size_t index);

/* A new record with the scenario's "name" and "varied". `source` is its model's file, or NULL if
 * there is only one. The caller frees `*name`. */
json_t *scenario_record(const variations *varied, size_t scenario, const char *source, char **name);

#endif
