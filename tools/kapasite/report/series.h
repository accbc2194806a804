/* Figures over time: one track of rows for each policy or scenario, and the charts to draw. */
#ifndef COMMAND_REPORT_SERIES_H
#define COMMAND_REPORT_SERIES_H

#include "report/plot.h"

#include <stddef.h>

enum {
    MOST_SERIES_ROWS = 100000,
    MOST_CHART_LINES = 6
};

typedef struct chart_line {
    size_t column;
    const char *label; /* NULL ends a chart's lines */
} chart_line;

typedef struct chart {
    const char *title; /* NULL ends a list of charts */
    quantity kind;
    chart_line lines[MOST_CHART_LINES]; /* with several tracks, only the first is drawn */
} chart;

typedef struct series_layout {
    const char *track_key;      /* the CSV column that holds a track's name */
    const char *const *columns; /* the first is the time in seconds */
    size_t width;
    const chart *charts;
} series_layout;

typedef struct track {
    char *name;
    double *values; /* row after row; NAN where a row has no such figure */
    size_t rows, capacity;
} track;

typedef struct series {
    const series_layout *layout;
    track *tracks;
    size_t count, capacity;
    plot_marks spells;     /* in seconds, on every chart: add with marks_add() */
    size_t opening_charts; /* so many of the first come right after the answer, on one time axis */
} series;

/* Starts a track, which later rows go to. */
void series_add_track(series *all, const char *name);
void series_add_row(series *all, const double *values);
void series_free(series *all);

/* A chart of the series. The caller frees it. */
plot *series_plot(const series *all, const chart *drawn);

static inline double track_value(const series *all, const track *rows, size_t row, size_t column) {
    return rows->values[row * all->layout->width + column];
}

#endif
