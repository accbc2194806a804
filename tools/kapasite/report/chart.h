/* A line chart. The lines are SVG, stretched to fit; the labels are HTML, so that they keep their
 * size on any screen. */
#ifndef COMMAND_REPORT_CHART_H
#define COMMAND_REPORT_CHART_H

#include "report/plot.h"

#include <stdio.h>

extern const char chart_style[];

void write_plot(FILE *out, const plot *drawn);

#endif
