/* What a finished trial shows, as a report. */
#ifndef COMMAND_TTL_FINDINGS_H
#define COMMAND_TTL_FINDINGS_H

#include "ttl/trial.h"

/* Finishes the trial, and adds its figures and its conclusion to what `found` already says. */
void add_findings(report *found, trial *run);

#endif
