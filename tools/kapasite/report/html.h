/* A report as one page that needs no script and no other file. */
#ifndef COMMAND_REPORT_HTML_H
#define COMMAND_REPORT_HTML_H

#include "report/report.h"

#include <stdio.h>

void write_html(FILE *out, const report *found);

#endif
