/* Measured beside predicted latencies, as `check` and a fit's self-check both show them. */
#ifndef COMMAND_COMMANDS_FIT_COMPARISON_H
#define COMMAND_COMMANDS_FIT_COMPARISON_H

#include "report/report.h"

#include <kapasite/fit.h>

typedef struct compared_operation {
    const char *name;
    uint32_t id; /* 0 for all requests */
    kk_comparison figures;
} compared_operation;

/* All requests, and then each operation that had some, busiest first. */
typedef struct comparison_list {
    compared_operation *items;
    size_t count;
} comparison_list;

/* From the check, or if that is NULL from the fit. The caller frees the items. */
comparison_list list_comparisons(const kk_service *model, const kk_check *check, const kk_fit *fit);

/* Adds the figures of all requests to `record`, with the others' under "operations". Each also
 * joins `rows`, unless that is NULL. */
void record_comparisons(json_t *record, json_t *rows, comparison_list list);

/* The table and the charts. */
void show_comparisons(report *found, comparison_list list);

/* The judged statistic that is furthest off, of those that enough requests stand behind. */
uint32_t worst_statistic(const compared_operation *compared);

/* The size of its error; NAN if there are too few requests for any. */
double error_worth_saying(const compared_operation *compared);

/* "median is 12% too low" */
shown show_error(const kk_comparison *figures, uint32_t statistic);

#endif
