#include "report/plot.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>

plot *plot_new(const char *title, axis_style across, axis_style up) {
    plot *made = allocate(1, sizeof *made);
    *made = (plot){.title = printable(span_of(title)), .across = across, .up = up};
    return made;
}

void plots_free(plot *first) {
    while (first) {
        plot *next = first->next;
        for (size_t i = 0; i < first->line_count; i++) {
            free(first->lines[i].label);
            free(first->lines[i].points);
        }
        free(first->lines);
        marks_free(&first->marks);
        free(first->title);
        free(first);
        first = next;
    }
}

void plot_add_line(plot *drawn, const char *label) {
    drawn->lines =
        reserve(drawn->lines, &drawn->line_capacity, drawn->line_count + 1, sizeof *drawn->lines);
    drawn->lines[drawn->line_count++] = (plot_line){.label = printable(span_of(label))};
}

void plot_add_point(plot *drawn, double x, double y) {
    plot_line *line = &drawn->lines[drawn->line_count - 1];
    line->points = reserve(line->points, &line->capacity, line->count + 1, sizeof *line->points);
    line->points[line->count++] = (plot_point){x, y};
}

void marks_add(plot_marks *marks, double from, double to, const char *label) {
    marks->items = reserve(marks->items, &marks->capacity, marks->count + 1, sizeof *marks->items);
    marks->items[marks->count++] = (plot_mark){from, to, printable(span_of(label))};
}

void marks_free(plot_marks *marks) {
    for (size_t i = 0; i < marks->count; i++) {
        free(marks->items[i].label);
    }
    free(marks->items);
}
