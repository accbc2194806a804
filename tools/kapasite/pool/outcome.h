/* What the runs of one pool measured: as a record in real units, a table and a sentence. */
#ifndef COMMAND_POOL_OUTCOME_H
#define COMMAND_POOL_OUTCOME_H

#include "pool/plan.h"
#include "study/figures.h"
#include "study/findings.h"

typedef struct measurement {
    kk_pool_estimates estimates;
    kk_findings findings;
} measurement;

extern const figure outcome_figures[];

void record_outcome(json_t *record, const measurement *got, const plan *pool);

void conclude_on_outcome(report *found, const json_t *record);

#endif
