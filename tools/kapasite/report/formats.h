/* The ways to write a report: for a terminal, for a pull request or a ticket, for scripts and
 * spreadsheets, and as one page that needs no other file and runs no script. */
#ifndef COMMAND_REPORT_FORMATS_H
#define COMMAND_REPORT_FORMATS_H

#include "report/report.h"

void write_text(FILE *out, const report *found);
void write_markdown(FILE *out, const report *found);
void write_json(FILE *out, const report *found);
void write_csv(FILE *out, const report *found);
void write_series_csv(FILE *out, const report *found);
void write_html(FILE *out, const report *found);

#endif
