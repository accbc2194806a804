/* A report for scripts and spreadsheets. */
#ifndef COMMAND_REPORT_DATA_H
#define COMMAND_REPORT_DATA_H

#include "report/report.h"

#include <stdio.h>

void write_json(FILE *out, const report *found);
void write_csv(FILE *out, const report *found);
void write_series_csv(FILE *out, const report *found);

#endif
