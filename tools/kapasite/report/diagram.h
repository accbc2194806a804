/* A graph on the page. As in a chart, the arrows are SVG, stretched to fit, and the boxes are HTML,
 * so that their text keeps its size on any screen. */
#ifndef COMMAND_REPORT_DIAGRAM_H
#define COMMAND_REPORT_DIAGRAM_H

#include "report/graph.h"

#include <stdio.h>

extern const char diagram_style[];

void write_diagram(FILE *out, const graph *drawn);

#endif
