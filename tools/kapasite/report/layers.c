#include "report/layers.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_BOXES_IN_ROW = 4
};

typedef struct ordering {
    bool is_seen[MOST_BOXES];
    size_t boxes[MOST_BOXES]; /* filled from the end, callers before callees */
    size_t left;
} ordering;

typedef struct slot {
    size_t box;
    double wanted;
} slot;

static void put_in_order(const graph *drawn, ordering *order, size_t from) {
    order->is_seen[from] = true;
    for (size_t to = drawn->count; to-- > 0;) {
        if (drawn->arrows[from][to] && !order->is_seen[to]) {
            put_in_order(drawn, order, to);
        }
    }
    order->boxes[--order->left] = from;
}

static ordering callers_first(const graph *drawn) {
    ordering order = {.left = drawn->count};
    for (size_t i = drawn->count; i-- > 0;) {
        if (drawn->boxes[i].look == BOX_ROUND) {
            put_in_order(drawn, &order, i);
        }
    }
    for (size_t i = 0; i < drawn->count; i++) {
        if (!order.is_seen[i]) {
            put_in_order(drawn, &order, i);
        }
    }
    return order;
}

static void choose_rows(const graph *drawn, layers *made) {
    ordering order = callers_first(drawn);
    size_t filled[MOST_BOXES] = {0};
    for (size_t at = 0; at < drawn->count; at++) {
        size_t placed = order.boxes[at];
        size_t row = 0;
        for (size_t earlier = 0; earlier < at; earlier++) {
            size_t from = order.boxes[earlier];
            row = drawn->arrows[from][placed] && made->row_of[from] >= row ? made->row_of[from] + 1
                                                                           : row;
        }
        while (filled[row] == MOST_BOXES_IN_ROW) {
            row++;
        }
        filled[row]++;
        made->row_of[placed] = made->last_row_of[placed] = row;
        made->count = row >= made->count ? row + 1 : made->count;
    }
}

static void add_lanes(const graph *drawn, layers *made) {
    for (size_t from = 0; from < drawn->count; from++) {
        for (size_t to = 0; to < drawn->count; to++) {
            if (drawn->arrows[from][to] && made->row_of[to] > made->last_row_of[from] + 1) {
                made->last_row_of[from] = made->row_of[to] - 1;
            }
        }
    }
}

/* Under whatever leads to it from the row above, which keeps arrows from crossing. */
static double wanted_place(const graph *drawn, const layers *made, size_t placed, size_t row) {
    if (made->row_of[placed] < row) {
        return made->middle[placed][row - 1];
    }
    double sum = 0;
    double count = 0;
    for (size_t from = 0; from < drawn->count; from++) {
        if (drawn->arrows[from][placed] && made->row_of[from] < row) {
            sum += made->middle[from][row - 1];
            count++;
        }
    }
    return count > 0 ? sum / count : 0;
}

static int by_wanted_place(const void *one, const void *other) {
    const slot *first = one;
    const slot *second = other;
    return first->wanted != second->wanted
               ? (first->wanted > second->wanted ? 1 : -1)
               : (first->box > second->box) - (first->box < second->box);
}

static void fill_row(const graph *drawn, layers *made, size_t row) {
    slot slots[MOST_BOXES];
    size_t count = 0;
    double width = 0;
    for (size_t i = 0; i < drawn->count; i++) {
        if (made->row_of[i] <= row && row <= made->last_row_of[i]) {
            slots[count++] = (slot){i, wanted_place(drawn, made, i, row)};
            width += made->row_of[i] == row ? 1 : LANE_WIDTH;
        }
    }
    qsort(slots, count, sizeof *slots, by_wanted_place);
    double edge = -width / 2;
    for (size_t at = 0; at < count; at++) {
        double own = made->row_of[slots[at].box] == row ? 1 : LANE_WIDTH;
        made->middle[slots[at].box][row] = edge + own / 2;
        edge += own;
    }
    made->width = fmax(made->width, width);
}

layers *lay_out(const graph *drawn) {
    layers *made = allocate(1, sizeof *made);
    choose_rows(drawn, made);
    add_lanes(drawn, made);
    for (size_t row = 0; row < made->count; row++) {
        fill_row(drawn, made, row);
    }
    return made;
}
