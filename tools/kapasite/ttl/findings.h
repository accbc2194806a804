/* What a finished trial shows, as a report. */
#ifndef COMMAND_TTL_FINDINGS_H
#define COMMAND_TTL_FINDINGS_H

#include "ttl/trial.h"

/* Finishes the trial, adds its figures to what `found` already says, and writes it all out. */
bool deliver_trial(trial *run, report *found, const output_settings *output, problem *why);

#endif
