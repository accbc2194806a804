#include "report/series.h"

#include "base/memory.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void series_add_track(series *all, const char *name) {
    all->tracks = reserve(all->tracks, &all->capacity, all->count + 1, sizeof *all->tracks);
    all->tracks[all->count++] = (track){.name = printable(span_of(name))};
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
}
