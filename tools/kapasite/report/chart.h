/* A line chart. The lines are SVG, stretched to fit; the labels are HTML, so that they keep their
 * size on any screen. */
#ifndef COMMAND_REPORT_CHART_H
#define COMMAND_REPORT_CHART_H

#include "report/series.h"

#include <stdio.h>

void write_chart(FILE *out, const series *all, const chart *drawn);

#endif
