#include "report/graph.h"

#include "base/memory.h"
#include "report/svg.h"

#include <math.h>
#include <stdlib.h>

void add_box(graph *drawn, const char *name, const char *const lines[BOX_LINES], box_look look,
             double fill) {
    box *added = &drawn->boxes[drawn->count++];
    *added = (box){.name = printable(slice_of(name)), .look = look, .fill = fill};
    for (size_t i = 0; i < BOX_LINES; i++) {
        added->lines[i] = printable(slice_of(lines[i]));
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

/* ---- Where the boxes go ----
 *
 * They go in rows, so that arrows point down, except those that close a circle. Arrows that pass a
 * row go through a lane between its boxes, one lane for each source. Widths are in boxes, and so
 * are places, which count from the centre. */

#define LANE_WIDTH 0.06

typedef struct layers {
    size_t count, most_in_row;
    double width;
    size_t row_of[MOST_BOXES];
    size_t last_row_of[MOST_BOXES]; /* that a box or its lane is in */
    /* By box and row: the middle of the box, in its own row, and of its lane, in later ones. */
    double middle[MOST_BOXES][MOST_BOXES];
} layers;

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
        while (filled[row] == made->most_in_row) {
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
    if (first->wanted != second->wanted) {
        return first->wanted > second->wanted ? 1 : -1;
    }
    return (first->box > second->box) - (first->box < second->box);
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

/* The caller frees it. */
static layers *lay_out(const graph *drawn, size_t most_in_row) {
    layers *made = allocate(1, sizeof *made);
    made->most_in_row = most_in_row;
    choose_rows(drawn, made);
    add_lanes(drawn, made);
    for (size_t row = 0; row < made->count; row++) {
        fill_row(drawn, made, row);
    }
    return made;
}

/* ---- Drawing ---- */

enum {
    PADDING = 6,
    ROW_GAP = 38,
    ARROW_HEAD = 7,
    SIDE_MARGIN = 18, /* for the arrows that go back */
    USUAL_PITCH = 190,
    LEAST_PITCH = 120
};

#define BOX_SHARE 0.92

static const text_style name_style = {.size = 14, .align = CENTRED, .is_bold = true};
static const text_style detail_style = {.size = SMALL_TEXT, .align = CENTRED};

/* The layers, in pixels. */
typedef struct diagram {
    canvas *page;
    const graph *drawn;
    const layers *places;
    double pitch;                               /* from one box's middle to the next one's */
    double top[MOST_BOXES], height[MOST_BOXES]; /* by row */
} diagram;

static double x_in_row(const diagram *made, size_t index, size_t row) {
    return made->page->width / 2 + made->pitch * made->places->middle[index][row];
}

static double x_of_box(const diagram *made, size_t index) {
    return x_in_row(made, index, made->places->row_of[index]);
}

static double room_for_text(const diagram *made) {
    return BOX_SHARE * made->pitch - 2 * PADDING;
}

/* Boxes are as wide as the longest name needs, if there is room; else names take more lines. */
static void measure_diagram(diagram *made) {
    const graph *drawn = made->drawn;
    double wanted = USUAL_PITCH;
    for (size_t i = 0; i < drawn->count; i++) {
        double name = text_width(slice_of(drawn->boxes[i].name), name_style);
        wanted = fmax(wanted, (name + 2 * PADDING + 1) / BOX_SHARE);
    }
    double room = (made->page->width - 2 * SIDE_MARGIN) / made->places->width;
    made->pitch = fmax(fmin(wanted, room), LEAST_PITCH);
    made->page->width =
        fmax(made->page->width, made->pitch * made->places->width + 2 * SIDE_MARGIN);
    for (size_t i = 0; i < drawn->count; i++) {
        double height =
            2 * PADDING + 3 + text_height(drawn->boxes[i].name, name_style, room_for_text(made));
        for (size_t line = 0; line < BOX_LINES; line++) {
            height += text_height(drawn->boxes[i].lines[line], detail_style, room_for_text(made));
        }
        double *of_row = &made->height[made->places->row_of[i]];
        *of_row = fmax(*of_row, height);
    }
    for (size_t row = 0; row < made->places->count; row++) {
        made->top[row] = made->page->bottom + (row != 0 ? ROW_GAP : 10);
        made->page->bottom = made->top[row] + made->height[row];
    }
}

static void write_bend(const diagram *made, double from, double to, size_t row, double short_by) {
    double top = made->top[row] - ROW_GAP;
    double half = top + (ROW_GAP - short_by) / 2;
    fprintf(made->page->out, "M%.1f %.1fC%.1f %.1f %.1f %.1f %.1f %.1f", from, top, from, half, to,
            half, to, made->top[row] - short_by);
}

static void draw_arrows_down(const diagram *made, size_t from) {
    const layers *places = made->places;
    FILE *out = made->page->out;
    fputs("<path d=\"", out);
    for (size_t row = places->row_of[from] + 1; row <= places->last_row_of[from]; row++) {
        write_bend(made, x_in_row(made, from, row - 1), x_in_row(made, from, row), row, 0);
        fprintf(out, "v%.1f", made->height[row]);
    }
    for (size_t to = 0; to < made->drawn->count; to++) {
        size_t row = places->row_of[to];
        if (made->drawn->arrows[from][to] && row > places->row_of[from]) {
            write_bend(made, x_in_row(made, from, row - 1), x_of_box(made, to), row, ARROW_HEAD);
            fprintf(out, "v%dm-4 -6l4 6l4 -6", ARROW_HEAD - 1);
        }
    }
    fputs("\"/>\n", out);
}

static void draw_arrows_back(const diagram *made, size_t from) {
    size_t low_row = made->places->row_of[from];
    for (size_t to = 0; to < made->drawn->count; to++) {
        size_t high_row = made->places->row_of[to];
        if (made->drawn->arrows[from][to] && high_row <= low_row) {
            double start = x_of_box(made, from) + BOX_SHARE * made->pitch / 2;
            double end = x_of_box(made, to) + BOX_SHARE * made->pitch / 2 + 1;
            double side = fmax(start, end) + 1.6 * SIDE_MARGIN;
            double low = made->top[low_row] + made->height[low_row] * 0.7;
            double high = made->top[high_row] + made->height[high_row] * 0.3;
            fprintf(
                made->page->out,
                "<path stroke-dasharray=\"4 3\" d=\"M%.1f %.1fC%.1f %.1f %.1f %.1f %.1f %.1f\"/>"
                "<path d=\"M%.1f %.1fm6 -4l-6 4l6 4\"/>\n",
                start, low, side, low, side, high, end, high, end, high);
        }
    }
}

static void draw_box(const diagram *made, size_t index) {
    static const char *const classes[] = {"", " round", " dashed", " warned", " alarmed"};
    const box *own = &made->drawn->boxes[index];
    canvas *page = made->page;
    bool is_troubled = own->look >= BOX_WARNED;
    const char *own_colour = own->look == BOX_ALARMED ? ALARM_COLOUR : colour(is_troubled);
    double middle = x_of_box(made, index);
    double width = BOX_SHARE * made->pitch;
    double top = made->top[made->places->row_of[index]];
    double height = made->height[made->places->row_of[index]];
    fprintf(page->out, "<g class=\"box%s\">", classes[own->look]);
    write_between(page->out, "<title>", own->name, "</title>");
    fprintf(page->out,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" rx=\"%d\" fill=\"%s\" "
            "fill-opacity=\"%s\" stroke=\"%s\" stroke-width=\"%d\"%s/>\n",
            middle - width / 2, top, width, height, own->look == BOX_ROUND ? 22 : 5, own_colour,
            own->look == BOX_DASHED ? "0" : ".09", is_troubled ? own_colour : colour(COLOURS - 1),
            is_troubled ? 2 : 1, own->look == BOX_DASHED ? " stroke-dasharray=\"4 3\"" : "");
    if (!isnan(own->fill)) {
        fprintf(page->out, "<path d=\"M%.1f %.1fh%.1f\" stroke=\"%s\" stroke-width=\"3\"/>\n",
                middle - width / 2 + 2, top + height - 2.5, (width - 4) * fmin(1, own->fill),
                own_colour);
    }
    text_style heading = detail_style;
    heading.is_faint = !is_troubled;
    heading.colour = is_troubled ? own_colour : NULL;
    top += PADDING;
    top += draw_text(page, middle, top, room_for_text(made), heading, own->lines[0]);
    top += draw_text(page, middle, top, room_for_text(made), name_style, own->name);
    for (size_t line = 1; line < BOX_LINES; line++) {
        top += draw_text(page, middle, top, room_for_text(made), detail_style, own->lines[line]);
    }
    fputs("</g>\n", page->out);
}

static void paint_graph(canvas *page, const void *subject) {
    const graph *drawn = subject;
    layers *places = lay_out(drawn, page->is_narrow ? 2 : 4);
    diagram made = {.page = page, .drawn = drawn, .places = places};
    draw_heading(page, drawn->caption);
    measure_diagram(&made);
    fprintf(page->out, "<g fill=\"none\" stroke=\"%s\" stroke-width=\"1.25\">\n",
            colour(COLOURS - 1));
    for (size_t i = 0; i < drawn->count; i++) {
        draw_arrows_down(&made, i);
        draw_arrows_back(&made, i);
    }
    fputs("</g>\n", page->out);
    for (size_t i = 0; i < drawn->count; i++) {
        draw_box(&made, i);
    }
    free(places);
}

void write_graph(FILE *out, const graph *drawn) {
    write_figure(out, drawn->caption, paint_graph, drawn);
}
