/* Where a graph's boxes go: in rows, so that arrows point down, except those that close a circle.
 * Arrows that pass a row go through a lane between its boxes, one lane for each source. */
#ifndef COMMAND_REPORT_LAYERS_H
#define COMMAND_REPORT_LAYERS_H

#include "report/graph.h"

/* Widths are in boxes, and so are places, which count from the centre. */
#define LANE_WIDTH 0.06

typedef struct layers {
    size_t count;
    double width;
    size_t row_of[MOST_BOXES];
    size_t last_row_of[MOST_BOXES]; /* that a box or its lane is in */
    /* By box and row: the middle of the box, in its own row, and of its lane, in later ones. */
    double middle[MOST_BOXES][MOST_BOXES];
} layers;

/* The caller frees it. */
layers *lay_out(const graph *drawn);

#endif
