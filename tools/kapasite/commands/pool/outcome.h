/* What the runs of one pool measured: as a record in real units, a table and a sentence. */
#ifndef COMMAND_COMMANDS_POOL_OUTCOME_H
#define COMMAND_COMMANDS_POOL_OUTCOME_H

#include "commands/pool/plan.h"
#include "commands/study/figures.h"
#include "commands/study/findings.h"

typedef struct measurement {
    kk_pool_estimates estimates;
    kk_findings findings;
} measurement;

extern const figure outcome_figures[];

void record_outcome(json_t *record, const measurement *got, const plan *pool);

void conclude_on_outcome(report *found, const json_t *record);

#endif
