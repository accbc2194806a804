/* The members of a hash, a set or a sorted set. Each has a figure: a field's size, or a score. */
#ifndef COMMAND_READ_CACHE_TRACES_MEMBERS_H
#define COMMAND_READ_CACHE_TRACES_MEMBERS_H

#include "read/cache_traces/keyspace.h"

typedef struct score_range {
    double low, high; /* both inside it */
} score_range;

/* NAN if there is no such member. */
double member_figure(const redis_value *value, span name);

void member_put(redis_value *value, span name, double figure);
void member_remove(redis_value *value, span name);

/* Past 512 members, these two take a sorted set's scores to rise in the order of adding, as times
 * do, so that they cost what they remove. */
void members_pop(redis_value *value, uint64_t count, bool highest);
void members_remove_scored(redis_value *value, score_range range);

void members_unite(redis_value *value, const redis_value *other);

/* Keeps those that are in `other`, or those that are not. */
void members_keep(redis_value *value, const redis_value *other, bool in_other);

#endif
