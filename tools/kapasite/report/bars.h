/* A chart of horizontal bars, in named rows. Bars of one label share a colour. Titles and labels
 * are copied and made printable. */
#ifndef COMMAND_REPORT_BARS_H
#define COMMAND_REPORT_BARS_H

#include "base/show.h"

#include <jansson.h>
#include <stdio.h>

typedef enum bar_style {
    BARS_PAIRED, /* one above another, on a scale that all rows share */
    BARS_STACKED /* end to end, as parts of the row's own total */
} bar_style;

typedef struct bar_chart {
    char *title;
    quantity kind;
    bar_style style;
    json_t *rows;    /* each with a "name", and "bars" that have a "name" and a "value" */
    json_t *colours; /* by label */
    struct bar_chart *next;
} bar_chart;

bar_chart *bar_chart_new(const char *title, quantity kind, bar_style style);

/* Frees the charts that follow it too. */
void bar_charts_free(bar_chart *first);

/* Starts a row, which later bars go to. A `value` of NAN is shown as a dash. */
void bars_add_row(bar_chart *drawn, const char *name);
void bars_add(bar_chart *drawn, const char *label, double value);

void write_bar_chart(FILE *out, const bar_chart *drawn);

#endif
