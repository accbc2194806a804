/* What the runs of one pool measured: as a record in real units, a table and a sentence. */
#ifndef COMMAND_POOL_OUTCOME_H
#define COMMAND_POOL_OUTCOME_H

#include "pool/plan.h"

#include <kapasite/pool_replication.h>

extern const figure outcome_figures[];

void record_outcome(json_t *record, const kk_pool_estimates *estimates, const plan *pool,
                    const timing *chosen);

/* Sets a time in milliseconds with its interval, or nulls if `turns` is NULL. */
void record_time(json_t *record, const char *path, const kk_interval *turns, const timing *chosen);

bool is_steady(const json_t *record);

/* Steady, and next to no request fails. */
bool keeps_up(const json_t *record);

void conclude_on_outcome(report *found, const json_t *record);

#endif
