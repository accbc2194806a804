/* A report for a terminal. */
#ifndef COMMAND_REPORT_TEXT_H
#define COMMAND_REPORT_TEXT_H

#include "report/report.h"

#include <stdio.h>

void write_text(FILE *out, const report *found);

#endif
