#include "report/bars.h"

#include "base/memory.h"
#include "report/record.h"
#include "report/svg.h"

#include <math.h>
#include <stdlib.h>

bar_chart *bar_chart_new(const char *title, quantity kind, bar_style style) {
    bar_chart *made = allocate(1, sizeof *made);
    *made = (bar_chart){printable(slice_of(title)), kind, style, json_array(), json_object(), NULL};
    return made;
}

void bar_charts_free(bar_chart *first) {
    while (first) {
        bar_chart *next = first->next;
        json_decref(first->rows);
        json_decref(first->colours);
        free(first->title);
        free(first);
        first = next;
    }
}

void bars_add_row(bar_chart *drawn, const char *name) {
    json_array_append_new(drawn->rows,
                          json_pack("{sos[]}", "name", safe_string(slice_of(name)), "bars"));
}

static json_t *bars_in(const json_t *row) {
    return json_object_get(row, "bars");
}

void bars_add(bar_chart *drawn, const char *label, double value) {
    json_t *bar = json_pack("{so}", "name", safe_string(slice_of(label)));
    record_set_real(bar, "value", value);
    if (!json_object_get(drawn->colours, record_name(bar))) {
        json_int_t colour = (json_int_t)(json_object_size(drawn->colours) % COLOURS);
        json_object_set_new(drawn->colours, record_name(bar), json_integer(colour));
    }
    json_array_append_new(bars_in(json_array_get(drawn->rows, json_array_size(drawn->rows) - 1)),
                          bar);
}

static double length_of(const json_t *bar) {
    return fmax(record_number(bar, "value"), 0);
}

static const char *colour_of(const bar_chart *drawn, const char *label) {
    return colour((size_t)json_integer_value(json_object_get(drawn->colours, label)));
}

static double longest_bar(const bar_chart *drawn) {
    double longest = 0;
    for (size_t row = 0; row < json_array_size(drawn->rows); row++) {
        const json_t *bars = bars_in(json_array_get(drawn->rows, row));
        for (size_t i = 0; i < json_array_size(bars); i++) {
            longest = fmax(longest, length_of(json_array_get(bars, i)));
        }
    }
    return longest;
}

static void draw_bar(canvas *page, const bar_chart *drawn, const json_t *bar, double x,
                     double width, double height) {
    fprintf(page->out, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%g\" fill=\"%s\">", x,
            page->bottom, width, height, colour_of(drawn, record_name(bar)));
    write_between(page->out, "<title>", record_name(bar), "</title></rect>\n");
}

static void draw_row_name(canvas *page, const char *name) {
    page->bottom += 10;
    page->bottom +=
        draw_text(page, 0, page->bottom, page->width, (text_style){.size = 14}, name) + 2;
}

static void draw_pairs(canvas *page, const bar_chart *drawn) {
    const double room_for_figure = 80;
    text_style style = {.size = SMALL_TEXT, .is_faint = true};
    double longest = longest_bar(drawn);
    double x = 0;
    for (void *at = json_object_iter(drawn->colours); at;
         at = json_object_iter_next(drawn->colours, at)) {
        const char *label = json_object_iter_key(at);
        draw_key(page, &x, KEY_SQUARE, colour_of(drawn, label), label);
    }
    end_legend(page, x);
    for (size_t index = 0; index < json_array_size(drawn->rows); index++) {
        const json_t *row = json_array_get(drawn->rows, index);
        draw_row_name(page, record_name(row));
        for (size_t i = 0; i < json_array_size(bars_in(row)); i++) {
            const json_t *bar = json_array_get(bars_in(row), i);
            double width =
                longest > 0 ? (page->width - room_for_figure) * length_of(bar) / longest : 0;
            draw_bar(page, drawn, bar, 0, width, 14);
            page->bottom += draw_text(page, width + 6, page->bottom - 1, (double)INFINITY, style,
                                      record_show(bar, "value", drawn->kind).text) +
                            1;
        }
    }
}

/* Each stack has its own legend, since a chart may have more labels than there are colours. */
static void draw_stack(canvas *page, const bar_chart *drawn, const json_t *row) {
    const double height = 18;
    const json_t *bars = bars_in(row);
    double total = 0;
    for (size_t i = 0; i < json_array_size(bars); i++) {
        total += length_of(json_array_get(bars, i));
    }
    char *name = formatted("%s: %s", record_name(row), show(drawn->kind, total).text);
    draw_row_name(page, name);
    free(name);
    double x = 0;
    for (size_t i = 0; total > 0 && i < json_array_size(bars); i++) {
        double width = page->width * length_of(json_array_get(bars, i)) / total;
        draw_bar(page, drawn, json_array_get(bars, i), x, fmax(width - 1, width / 2), height);
        x += width;
    }
    page->bottom += height + 3;
    x = 0;
    for (size_t i = 0; i < json_array_size(bars); i++) {
        const json_t *bar = json_array_get(bars, i);
        char *label =
            formatted("%s: %s", record_name(bar), record_show(bar, "value", drawn->kind).text);
        draw_key(page, &x, KEY_SQUARE, colour_of(drawn, record_name(bar)), label);
        free(label);
    }
    end_legend(page, x);
}

static void paint_bars(canvas *page, const void *subject) {
    const bar_chart *drawn = subject;
    draw_heading(page, drawn->title);
    if (drawn->style == BARS_PAIRED) {
        draw_pairs(page, drawn);
    }
    for (size_t i = 0; drawn->style == BARS_STACKED && i < json_array_size(drawn->rows); i++) {
        draw_stack(page, drawn, json_array_get(drawn->rows, i));
    }
}

void write_bar_chart(FILE *out, const bar_chart *drawn) {
    write_figure(out, drawn->title, paint_bars, drawn);
}
