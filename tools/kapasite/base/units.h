/* Times, rates, sizes, shares and counts, as typed on a command line. */
#ifndef COMMAND_BASE_UNITS_H
#define COMMAND_BASE_UNITS_H

#include "base/problem.h"

#include <stdint.h>

/* Ten years: the longest time that an option may name. */
#define MOST_SECONDS 315576000.0

typedef struct unit {
    const char *symbol;
    const char *spellings;
    double size; /* in seconds, or in bytes */
} unit;

/* NULL for a word that is no such unit. */
const unit *time_unit_named(slice word);
const unit *byte_unit_named(slice word);

bool parse_seconds(slice text, double *seconds, problem *why); /* 20ms, 1.5s, 1m30s */
bool parse_rate(slice text, double *per_second, problem *why); /* 300/s, 2k/min, 1/10s */
bool parse_bytes(slice text, uint64_t *bytes, problem *why);   /* 512, 64MiB, 1.5GB */
bool parse_share(slice text, double *share, problem *why);     /* 30%, 0.3 */
bool parse_count(slice text, uint64_t *count, problem *why);   /* 8, 10k, 2M */
bool parse_number(slice text, double *number, problem *why);   /* 0.5 */

#endif
