/* The right name that a wrong one most resembles. */
#ifndef COMMAND_CLI_NEAREST_H
#define COMMAND_CLI_NEAREST_H

#include "base/problem.h"

enum {
    MOST_LISTED_NAMES = 16
};

/* Start with `typed` alone, and offer every right name. */
typedef struct name_search {
    slice typed;
    slice nearest;
    size_t distance;
    slice first[MOST_LISTED_NAMES];
    size_t count;
} name_search;

void offer_name(name_search *search, slice name);

/* Returns false, having said "unknown `noun` 'x'", with the nearest name or else the choices. */
bool refuse_name(const name_search *search, const char *noun, problem *why);

#endif
