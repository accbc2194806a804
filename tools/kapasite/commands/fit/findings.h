/* What a fit found, and how far it can be trusted, as a report. */
#ifndef COMMAND_COMMANDS_FIT_FINDINGS_H
#define COMMAND_COMMANDS_FIT_FINDINGS_H

#include "commands/fit/fitted.h"
#include "report/report.h"

/* Adds the figures, facts, tables and warnings. */
void report_fitted(report *found, const fitted_model *model);

/* Says what to do next. `path` is NULL if no model was written. */
void conclude_fit(report *found, const fitted_model *model, const char *path, size_t sample_files);

#endif
