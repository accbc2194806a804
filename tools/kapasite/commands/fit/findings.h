/* What a fit found, as a report. */
#ifndef COMMAND_COMMANDS_FIT_FINDINGS_H
#define COMMAND_COMMANDS_FIT_FINDINGS_H

#include "base/problem.h"
#include "report/report.h"

#include <kapasite/fit.h>

typedef struct fitted_model {
    const kk_fit *fit;
    kk_fit_summary summary;
    kk_service *model;
} fitted_model;

kk_fit_pool fitted_pool(const fitted_model *fitted, uint32_t id);
kk_fit_operation fitted_operation(const fitted_model *fitted, uint32_t id);

/* Adds all but the conclusion. It is false if a doubt is a question that must be answered first. */
bool report_fitted(report *found, const fitted_model *fitted, problem *why);

/* `path` is NULL if the model was not written. */
void conclude_fit(report *found, const fitted_model *fitted, const char *path, size_t data_files);

#endif
