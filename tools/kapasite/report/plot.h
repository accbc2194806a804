/* A line chart: lines of points, with marks along the horizontal axis. No value is below 0. Titles
 * and labels are copied and made printable. */
#ifndef COMMAND_REPORT_PLOT_H
#define COMMAND_REPORT_PLOT_H

#include "base/show.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

typedef struct axis_style {
    quantity kind;
    bool is_logarithmic;
    const char *label; /* a literal, shown under the horizontal axis; NULL for none */
} axis_style;

typedef struct plot_point {
    double x, y;
} plot_point;

typedef struct plot_line {
    char *label;
    plot_point *points;
    size_t count, capacity;
} plot_line;

typedef struct plot_mark {
    double from, to;
    char *label;
} plot_mark;

typedef struct plot_marks {
    plot_mark *items;
    size_t count, capacity;
} plot_marks;

/* A height, such as a target; or a point, such as today's traffic. It is named on the chart. */
typedef struct plot_note {
    plot_point at; /* `x` is NAN for a height */
    char *label;
} plot_note;

typedef struct plot {
    char *title;
    axis_style across, up;
    plot_line *lines;
    size_t line_count, line_capacity;
    plot_marks marks;
    plot_note *notes;
    size_t note_count, note_capacity;
    bool shares_axis; /* it is drawn under the plot before it, on the same horizontal axis */
    struct plot *next;
} plot;

plot *plot_new(const char *title, axis_style across, axis_style up);

/* Frees the plots that follow it too. */
void plots_free(plot *first);

/* Starts a line, which later points go to. A `y` of NAN leaves a gap. */
void plot_add_line(plot *drawn, const char *label);
void plot_add_point(plot *drawn, double x, double y);

void plot_add_level(plot *drawn, double y, const char *label);
void plot_add_callout(plot *drawn, double x, double y, const char *label);

/* Writes the plots that follow it too. */
void write_plots(FILE *out, const plot *first);

/* A band, or a rule if `to` is `from`. `to` may be INFINITY. Marks of one label look alike. */
void marks_add(plot_marks *marks, double from, double to, const char *label);
void marks_free(plot_marks *marks);

#endif
