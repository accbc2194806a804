/* What the first lines of a log hold under each key. */
#ifndef COMMAND_READ_REQUESTS_LOGS_SURVEY_H
#define COMMAND_READ_REQUESTS_LOGS_SURVEY_H

#include "read/requests/logs/splitter.h"

enum {
    MOST_SURVEYED_KEYS = 512
};

typedef struct key_facts {
    char *name;
    slice key;     /* the same */
    char *example; /* its first value that is not "-" */
    meaning means;
    size_t seen, filled;

    /* Of the values that could be times: */
    size_t times, with_unit, under_one;
    size_t least_decimals, most_decimals;
    double total;
    bool has_lists;

    /* Of those that could be timestamps: */
    size_t stamps;
    double resolution;
} key_facts;

typedef struct survey {
    key_facts keys[MOST_SURVEYED_KEYS];
    size_t key_count;
    size_t lines; /* that had pairs */
} survey;

/* Looks ahead, and goes back. With a `needed` key, only lines that have it count. */
survey *survey_new(log_splitter *log, slice needed);
void survey_free(survey *found);

/* NULL if no line had the key. */
const key_facts *survey_find(const survey *found, slice key);

/* The digits after the point in a number, or in a list's first. */
size_t decimals_of(slice number);

#endif
