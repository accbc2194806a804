#include "report/bars.h"

#include "base/memory.h"
#include "report/markup.h"
#include "report/record.h"

#include <math.h>
#include <stdlib.h>

const char bars_style[] =
    ".bars h3{margin:.7rem 0 .15rem;font-size:.9rem;font-weight:400}\n"
    ".bars h3 span,.pair{color:var(--soft)}\n"
    ".bars li:before{width:.7rem;margin-bottom:0;border-top-width:.7rem}\n"
    ".bars b{display:block;height:.9rem;background:var(--c)}\n"
    ".pair{display:flex;align-items:center;gap:.4rem;font-size:.8rem;white-space:nowrap}\n"
    ".stack{display:flex;gap:1px;margin-bottom:.15rem}.stack b{height:1.2rem}\n";

bar_chart *bar_chart_new(const char *title, quantity kind, bar_style style) {
    bar_chart *made = allocate(1, sizeof *made);
    *made = (bar_chart){printable(span_of(title)), kind, style, json_array(), json_object(), NULL};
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
                          json_pack("{sos[]}", "name", safe_string(span_of(name)), "bars"));
}

static json_t *bars_in(const json_t *row) {
    return json_object_get(row, "bars");
}

void bars_add(bar_chart *drawn, const char *label, double value) {
    json_t *bar = json_pack("{so}", "name", safe_string(span_of(label)));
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

static int colour_of(const bar_chart *drawn, const char *label) {
    return (int)json_integer_value(json_object_get(drawn->colours, label));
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

static void write_bar(FILE *out, const bar_chart *drawn, const json_t *bar, double scale) {
    fprintf(out, "<b class=\"c%d\" style=\"width:%.2f%%\" ", colour_of(drawn, record_name(bar)),
            scale > 0 ? 100 * length_of(bar) / scale : 0);
    write_between(out, "title=\"", record_name(bar), "\"></b>");
}

static void write_pairs(FILE *out, const bar_chart *drawn) {
    double scale = longest_bar(drawn) * 1.3; /* leaves room for the figure */
    fputs("<ul>", out);
    for (void *at = json_object_iter(drawn->colours); at;
         at = json_object_iter_next(drawn->colours, at)) {
        fprintf(out, "<li class=\"c%d\">", colour_of(drawn, json_object_iter_key(at)));
        write_between(out, "", json_object_iter_key(at), "</li>");
    }
    fputs("</ul>\n", out);
    for (size_t index = 0; index < json_array_size(drawn->rows); index++) {
        const json_t *row = json_array_get(drawn->rows, index);
        write_between(out, "<h3>", record_name(row), "</h3>\n");
        for (size_t i = 0; i < json_array_size(bars_in(row)); i++) {
            const json_t *bar = json_array_get(bars_in(row), i);
            fputs("<div class=\"pair\">", out);
            write_bar(out, drawn, bar, scale);
            fprintf(out, "%s</div>\n", record_show(bar, "value", drawn->kind).text);
        }
    }
}

/* Each stack has its own legend, since a chart may have more labels than there are colours. */
static void write_stack(FILE *out, const bar_chart *drawn, const json_t *row) {
    const json_t *bars = bars_in(row);
    double total = 0;
    for (size_t i = 0; i < json_array_size(bars); i++) {
        total += length_of(json_array_get(bars, i));
    }
    write_between(out, "<h3>", record_name(row), "");
    fprintf(out, " <span>%s</span></h3>\n<div class=\"stack\">", show(drawn->kind, total).text);
    for (size_t i = 0; i < json_array_size(bars); i++) {
        write_bar(out, drawn, json_array_get(bars, i), total);
    }
    fputs("</div>\n<ul>", out);
    for (size_t i = 0; i < json_array_size(bars); i++) {
        const json_t *bar = json_array_get(bars, i);
        fprintf(out, "<li class=\"c%d\">", colour_of(drawn, record_name(bar)));
        write_between(out, "", record_name(bar), ": ");
        fprintf(out, "%s</li>", record_show(bar, "value", drawn->kind).text);
    }
    fputs("</ul>\n", out);
}

void write_bar_chart(FILE *out, const bar_chart *drawn) {
    write_between(out, "<figure class=\"bars\"><figcaption>", drawn->title, "</figcaption>\n");
    if (drawn->style == BARS_PAIRED) {
        write_pairs(out, drawn);
    }
    for (size_t i = 0; drawn->style == BARS_STACKED && i < json_array_size(drawn->rows); i++) {
        write_stack(out, drawn, json_array_get(drawn->rows, i));
    }
    fputs("</figure>\n", out);
}
