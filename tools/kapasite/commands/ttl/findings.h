/* What a finished trial shows, as a report. */
#ifndef COMMAND_COMMANDS_TTL_FINDINGS_H
#define COMMAND_COMMANDS_TTL_FINDINGS_H

#include "commands/ttl/trial.h"

/* Finishes the trial, and adds its figures and its conclusion to what `found` already says. */
void add_findings(report *found, trial *run);

#endif
