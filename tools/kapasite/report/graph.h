/* Boxes and arrows, for the page. Texts are copied and made printable. */
#ifndef COMMAND_REPORT_GRAPH_H
#define COMMAND_REPORT_GRAPH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

enum {
    BOX_LINES = 3,
    MOST_BOXES = 200
};

typedef enum box_look {
    BOX_PLAIN,
    BOX_ROUND,  /* a source */
    BOX_DASHED, /* something that has no limit */
    BOX_WARNED,
    BOX_ALARMED
} box_look;

typedef struct box {
    char *name;
    char *lines[BOX_LINES]; /* a heading above the name, and two lines below it */
    box_look look;
    double fill; /* of its gauge, from 0 to 1; NAN for none */
} box;

typedef struct graph {
    char *caption;
    box boxes[MOST_BOXES];
    size_t count;
    bool arrows[MOST_BOXES][MOST_BOXES]; /* from, to */
} graph;

void add_box(graph *drawn, const char *name, const char *const lines[BOX_LINES], box_look look,
             double fill);

/* Takes NULL too. */
void graph_free(graph *drawn);

void write_graph(FILE *out, const graph *drawn);

#endif
