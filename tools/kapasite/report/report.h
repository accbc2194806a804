/* What a command found, ready for any output. All of its text is printable. */
#ifndef COMMAND_REPORT_REPORT_H
#define COMMAND_REPORT_REPORT_H

#include "report/bars.h"
#include "report/graph.h"
#include "report/plot.h"
#include "report/record.h"
#include "report/series.h"

typedef struct report {
    const char *title;
    json_t *facts;    /* for people: pairs of a label and a line, on what was run */
    json_t *tables;   /* for people: each an array of rows of strings, headings first */
    json_t *document; /* for --format json */
    json_t *rows;     /* for --format csv: one record a row */
    json_t *warnings;
    char *conclusion;
    series over_time;
    plot *plots; /* for the page, as are the bars: lists, in the order added */
    bar_chart *bars;
    graph *picture; /* may be NULL */
} report;

/* `layout` is NULL for a report with no figures over time. */
report report_new(const char *title, const series_layout *layout);
void report_free(report *found);

void report_fact(report *found, const char *label, const char *format, ...) PRINTF_LIKE(3, 4);
void report_warn(report *found, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds to the conclusion. */
void report_say(report *found, const char *format, ...) PRINTF_LIKE(2, 3);

/* Each adds a chart to the page. The report owns it, and the caller fills it in. */
plot *report_add_plot(report *found, const char *title, axis_style across, axis_style up);
bar_chart *report_add_bars(report *found, const char *title, quantity kind, bar_style style);

/* One string of a table, or of the facts. */
static inline const char *cell_text(const json_t *table, size_t row, size_t column) {
    return json_string_value(json_array_get(json_array_get(table, row), column));
}

static inline size_t table_width(const json_t *table) {
    return json_array_size(json_array_get(table, 0));
}

enum figure_option {
    FIGURE_UNLESS_ZERO = 1, /* left out if no record has it above 0, or as text */
    FIGURE_WITH_MARGIN = 2  /* followed by its 95% margin, as a share of it */
};

/* A figure of a record, as a table shows it. A list of them ends at one with no path. */
typedef struct figure {
    const char *path;
    const char *label;
    quantity kind;
    unsigned options;
} figure;

/* Each adds a table: of one record with its intervals, or of records that have a "name". */
void report_estimates(report *found, json_t *record, const figure *figures);
void report_row_each(report *found, const char *corner, const json_t *records,
                     const figure *figures);
void report_column_each(report *found, const json_t *records, const figure *figures);

#endif
