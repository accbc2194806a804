#include "report/diagram.h"

#include "report/layers.h"
#include "report/markup.h"

#include <math.h>
#include <stdlib.h>

/* Heights are in rem, and widths in boxes. */
#define BOX_HEIGHT 5.0
#define ROW_HEIGHT 7.5
#define BOX_WIDTH 0.9
#define ARROW_HEAD 0.45
#define SIDE_MARGIN 0.14

const char diagram_style[] =
    ".graph{position:relative;margin:.75rem auto}.graph>*{position:absolute}\n"
    ".graph svg{width:100%;height:100%}\n"
    ".graph path{fill:none;stroke:var(--soft);stroke-width:1.25;vector-effect:non-scaling-stroke}\n"
    ".graph path.back{stroke-dasharray:4 3}\n"
    ".graph>i{border:.3rem solid transparent;border-top:.45rem solid var(--soft);"
    "border-bottom:0;margin-left:-.3rem}\n"
    ".graph>i.back{transform:rotate(90deg);margin:-.22rem 0 0 -.1rem}\n"
    ".box{--c:#2a7ad4;box-sizing:border-box;height:5rem;padding:.25rem .3rem;overflow:hidden;"
    "border:1px solid var(--soft);border-radius:.3rem;background:var(--tint);text-align:center;"
    "font-size:.75rem;line-height:1rem}\n"
    ".box>*{display:block;overflow:hidden;white-space:nowrap;text-overflow:ellipsis}\n"
    ".box strong{font-size:.95rem;line-height:1.25rem}.box small{color:var(--soft)}\n"
    ".box b{position:absolute;left:0;bottom:0;height:.2rem;background:var(--c)}\n"
    ".box.round{border-radius:1.5rem}.box.dashed{border-style:dashed;background:var(--paper)}\n"
    ".box.warned{--c:#e0821a}.box.alarmed{--c:#d63a3a}\n"
    ".box.warned,.box.alarmed{border:2px solid var(--c);"
    "background:color-mix(in srgb,var(--c) 12%,var(--paper))}\n"
    ".box.warned small,.box.alarmed small{color:inherit;font-weight:700}\n"
    "@media(max-width:30rem){.box{padding-inline:.1rem;font-size:.68rem}}\n";

static double full_width(const layers *places) {
    return places->width + 2 * SIDE_MARGIN;
}

static double percent_across(const layers *places, double place) {
    return 50 + 100 * place / full_width(places);
}

static double top_of(size_t row) {
    return ROW_HEIGHT * (double)row;
}

static double middle_of(const layers *places, size_t index) {
    return places->middle[index][places->row_of[index]];
}

static void write_bend(FILE *out, double from, double to, size_t row, double short_by) {
    double top = top_of(row - 1) + BOX_HEIGHT;
    double half = (top + top_of(row) - short_by) / 2;
    fprintf(out, "M%.3f %.2fC%.3f %.2f %.3f %.2f %.3f %.2f", from, top, from, half, to, half, to,
            top_of(row) - short_by);
}

static void write_arrows_down(FILE *out, const graph *drawn, const layers *places, size_t from) {
    const double *middle = places->middle[from];
    fputs("<path d=\"", out);
    for (size_t row = places->row_of[from] + 1; row <= places->last_row_of[from]; row++) {
        write_bend(out, middle[row - 1], middle[row], row, 0);
        fprintf(out, "v%.2f", BOX_HEIGHT);
    }
    for (size_t to = 0; to < drawn->count; to++) {
        size_t row = places->row_of[to];
        if (drawn->arrows[from][to] && row > places->row_of[from]) {
            write_bend(out, middle[row - 1], middle_of(places, to), row, ARROW_HEAD);
        }
    }
    fputs("\"/>\n", out);
}

static void write_arrows_back(FILE *out, const graph *drawn, const layers *places, size_t from) {
    for (size_t to = 0; to < drawn->count; to++) {
        if (drawn->arrows[from][to] && places->row_of[to] <= places->row_of[from]) {
            double start = middle_of(places, from) + BOX_WIDTH / 2;
            double end = middle_of(places, to) + BOX_WIDTH / 2;
            double side = fmax(start, end) + 1.6 * SIDE_MARGIN;
            double low = top_of(places->row_of[from]) + BOX_HEIGHT * 0.7;
            double high = top_of(places->row_of[to]) + BOX_HEIGHT * 0.3;
            fprintf(out, "<path class=\"back\" d=\"M%.3f %.2fC%.3f %.2f %.3f %.2f %.3f %.2f\"/>\n",
                    start, low, side, low, side, high, end, high);
        }
    }
}

static void write_arrow_heads(FILE *out, const graph *drawn, const layers *places, size_t to) {
    bool from_above = false;
    bool from_below = false;
    for (size_t from = 0; from < drawn->count; from++) {
        bool is_above = places->row_of[from] < places->row_of[to];
        from_above |= drawn->arrows[from][to] && is_above;
        from_below |= drawn->arrows[from][to] && !is_above;
    }
    double top = top_of(places->row_of[to]);
    if (from_above) {
        fprintf(out, "<i style=\"left:%.2f%%;top:%.2frem\"></i>",
                percent_across(places, middle_of(places, to)), top - ARROW_HEAD);
    }
    if (from_below) {
        fprintf(out, "<i class=\"back\" style=\"left:%.2f%%;top:%.2frem\"></i>",
                percent_across(places, middle_of(places, to) + BOX_WIDTH / 2),
                top + BOX_HEIGHT * 0.3);
    }
}

static void write_box(FILE *out, const box *shown_box, const layers *places, size_t index) {
    static const char *const looks[] = {"", " round", " dashed", " warned", " alarmed"};
    fprintf(out, "<div class=\"box%s\" style=\"left:%.2f%%;width:%.2f%%;top:%.2frem\" ",
            looks[shown_box->look],
            percent_across(places, middle_of(places, index) - BOX_WIDTH / 2),
            100 * BOX_WIDTH / full_width(places), top_of(places->row_of[index]));
    write_between(out, "title=\"", shown_box->name, "");
    for (size_t line = 0; line < BOX_LINES; line++) {
        write_between(out, "&#10;", shown_box->lines[line], "");
    }
    write_between(out, "\"><small>", shown_box->lines[0], "</small>");
    write_between(out, "<strong>", shown_box->name, "</strong>");
    for (size_t line = 1; line < BOX_LINES; line++) {
        write_between(out, "<span>", shown_box->lines[line], "</span>");
    }
    if (!isnan(shown_box->fill)) {
        fprintf(out, "<b style=\"width:%.1f%%\"></b>", 100 * fmin(1, shown_box->fill));
    }
    fputs("</div>\n", out);
}

void write_diagram(FILE *out, const graph *drawn) {
    layers *places = lay_out(drawn);
    double width = full_width(places);
    double height = top_of(places->count - 1) + BOX_HEIGHT;
    write_between(out, "<figure><figcaption>", drawn->caption, "</figcaption>\n");
    fprintf(
        out,
        "<div class=\"scroll\"><div class=\"graph\" "
        "style=\"min-width:%.1frem;max-width:%.1frem;height:%.2frem\">\n"
        "<svg viewBox=\"%.3f 0 %.3f %.2f\" preserveAspectRatio=\"none\" aria-hidden=\"true\">\n",
        6 * width, 13 * width, height, -width / 2, width, height);
    for (size_t i = 0; i < drawn->count; i++) {
        write_arrows_down(out, drawn, places, i);
        write_arrows_back(out, drawn, places, i);
    }
    fputs("</svg>\n", out);
    for (size_t i = 0; i < drawn->count; i++) {
        write_arrow_heads(out, drawn, places, i);
        write_box(out, &drawn->boxes[i], places, i);
    }
    fputs("</div></div></figure>\n", out);
    free(places);
}
