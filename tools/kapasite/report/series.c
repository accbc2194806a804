#include "report/series.h"

#include "base/memory.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_POINTS = 1000
};

void series_add_track(series *all, const char *name) {
    all->tracks = reserve(all->tracks, &all->capacity, all->count + 1, sizeof *all->tracks);
    all->tracks[all->count++] = (track){.name = printable(slice_of(name))};
}

void series_add_row(series *all, const double *values) {
    track *last = &all->tracks[all->count - 1];
    size_t width = all->layout->width;
    last->values = reserve(last->values, &last->capacity, last->rows + 1, width * sizeof *values);
    memcpy(last->values + last->rows++ * width, values, width * sizeof *values);
}

void series_free(series *all) {
    for (size_t i = 0; i < all->count; i++) {
        free(all->tracks[i].name);
        free(all->tracks[i].values);
    }
    free(all->tracks);
    marks_free(&all->spells);
}

/* Where rows share a point, it shows their greatest value, so that no spike is lost. */
static void add_line(plot *made, const series *all, const track *rows, size_t column,
                     const char *label) {
    size_t stride = rows->rows / (MOST_POINTS + 1) + 1;
    plot_add_line(made, label);
    for (size_t first = 0; first < rows->rows; first += stride) {
        double most = (double)NAN;
        for (size_t row = first; row < first + stride && row < rows->rows; row++) {
            most = fmax(most, track_value(all, rows, row, column));
        }
        plot_add_point(made, track_value(all, rows, first, 0), most);
    }
}

plot *series_plot(const series *all, const chart *drawn) {
    const chart_line *lines = drawn->lines;
    bool names_its_line = all->count > 1 && lines[1].label;
    char *title = formatted("%s%s%s", drawn->title, names_its_line ? ": " : "",
                            names_its_line ? lines->label : "");
    plot *made =
        plot_new(title, (axis_style){.kind = AS_SECONDS}, (axis_style){.kind = drawn->kind});
    free(title);
    for (size_t i = 0; all->count > 1 && i < all->count; i++) {
        add_line(made, all, &all->tracks[i], lines->column, all->tracks[i].name);
    }
    for (size_t i = 0; all->count == 1 && i < MOST_CHART_LINES && lines[i].label; i++) {
        add_line(made, all, all->tracks, lines[i].column, lines[i].label);
    }
    for (size_t i = 0; i < all->spells.count; i++) {
        const plot_mark *spell = &all->spells.items[i];
        marks_add(&made->marks, spell->from, spell->to, spell->label);
    }
    return made;
}
