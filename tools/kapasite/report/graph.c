#include "report/graph.h"

#include "base/text.h"

#include <stdlib.h>

void add_box(graph *drawn, const char *name, const char *const lines[BOX_LINES], box_look look,
             double fill) {
    box *added = &drawn->boxes[drawn->count++];
    *added = (box){.name = printable(span_of(name)), .look = look, .fill = fill};
    for (size_t i = 0; i < BOX_LINES; i++) {
        added->lines[i] = printable(span_of(lines[i]));
    }
}

void graph_free(graph *drawn) {
    for (size_t i = 0; drawn && i < drawn->count; i++) {
        free(drawn->boxes[i].name);
        for (size_t line = 0; line < BOX_LINES; line++) {
            free(drawn->boxes[i].lines[line]);
        }
    }
    free(drawn ? drawn->caption : NULL);
    free(drawn);
}
