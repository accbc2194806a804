#include "report/chart.h"

#include "base/memory.h"
#include "report/markup.h"

#include <math.h>
#include <string.h>

enum {
    PLOT_SIZE = 1000,
    TICKS = 4,
    MOST_RATIO_TICKS = 5
};

const char chart_style[] =
    ".charts{display:grid;grid-template-columns:repeat(auto-fit,minmax(min(26rem,100%),1fr));gap:1."
    "5rem 2rem}\n"
    "figure{margin:0}figcaption{font-weight:600}\n"
    "figure ul{display:flex;flex-wrap:wrap;gap:0 "
    "1rem;margin:0;padding:0;list-style:none;font-size:.85rem}\n"
    "figure li:before{content:'';display:inline-block;width:1rem;margin:0 .35rem .2rem "
    "0;border-top:3px solid var(--c)}\n"
    "figure li.dashed:before{border-top-style:dotted}\n"
    ".plot{position:relative;height:13rem;margin:1rem 1.5rem 1.75rem 4.25rem}\n"
    ".plot span,.plot i,.plot svg{position:absolute}\n"
    ".plot i{font:.75rem/1 system-ui,sans-serif;color:var(--soft);white-space:nowrap}\n"
    ".bottom{width:100%;border-top:1px solid var(--rule)}.bottom i{right:100%;margin:-.4rem "
    ".4rem}\n"
    ".left{top:100%;height:.3rem;border-left:1px solid var(--soft)}.left "
    "i{top:.5rem;transform:translateX(-50%)}\n"
    ".plot svg{width:100%;height:100%;overflow:visible}\n"
    ".plot "
    "path{fill:none;stroke:var(--c);stroke-width:1.75;stroke-linejoin:round;stroke-linecap:round;"
    "vector-effect:non-scaling-stroke}\n"
    ".plot path:hover{stroke-width:3.5}path.dashed{stroke-dasharray:2 5}\n"
    "figure li.mark:before{height:.7rem;margin-bottom:0;border:0;border-left:1px dashed var(--c);"
    "background:color-mix(in srgb,var(--c) 22%,transparent)}\n"
    ".plot b{position:absolute;height:100%;border-left:1px dashed var(--c);"
    "background:color-mix(in srgb,var(--c) 14%,transparent)}\n"
    ".across{margin:0;text-align:center;font-size:.8rem;color:var(--soft)}\n"
    ".c0{--c:#2a7ad4}.c1{--c:#e0821a}.c2{--c:#1d9e74}.c3{--c:#d6477e}\n"
    ".c4{--c:#8a63d2}.c5{--c:#a8922a}.c6{--c:#35aec4}.c7{--c:#868e99}\n";

typedef struct axis {
    double start, end;
    double step; /* between ticks; on a logarithmic axis, their ratio */
    bool is_logarithmic;
} axis;

/* The least value above 0, and the greatest. */
typedef struct extent {
    double least, most;
} extent;

static double share_along(axis along, double value) {
    if (along.is_logarithmic) {
        return value <= along.start ? 0 : log(value / along.start) / log(along.end / along.start);
    }
    return value / along.end;
}

/* The least of 1, 2, 5, 10, 20, ... that is no less than `least`. */
static double round_step(double least) {
    double power = pow(10, floor(log10(least)));
    double digit = least / power;
    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static double round_time_step(double least) {
    static const double steps[] = {10,  15,   30,   60,   120,   300,   600,
                                   900, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; least > 5 && i < COUNT_OF(steps); i++) {
        if (least <= steps[i]) {
            return steps[i];
        }
    }
    return least <= 5 ? round_step(least) : 86400 * round_step(least / 86400);
}

static axis logarithmic_axis(quantity kind, extent values) {
    double base = kind == AS_BYTES ? 2 : 10;
    double low = floor(log(values.least) / log(base) + 1e-9);
    double high = fmax(low + 1, ceil(log(values.most) / log(base) - 1e-9));
    double step = pow(base, ceil((high - low + 1) / MOST_RATIO_TICKS));
    return (axis){pow(base, low), pow(base, high), step, true};
}

static axis linear_axis(quantity kind, double most) {
    double least = (most > 0 ? most : 1) / TICKS;
    double step = round_step(least);
    if (kind == AS_BYTES) {
        step = exp2(ceil(log2(fmax(least, 1))));
    } else if (kind == AS_MILLISECONDS) {
        step = round_time_step(least / 1000) * 1000;
    } else if (kind == AS_SECONDS) {
        step = round_time_step(least);
    } else if (kind == AS_SHARE && step == 0.5) {
        step = 0.25;
    }
    return (axis){.end = step * ceil(least * TICKS / step), .step = step};
}

static double tick_value(axis along, int tick) {
    return along.is_logarithmic ? along.start * pow(along.step, tick) : tick * along.step;
}

static void write_ticks(FILE *out, const char *side, quantity kind, axis along) {
    for (int tick = 0; tick_value(along, tick) <= along.end * (1 + 1e-9); tick++) {
        double value = tick_value(along, tick);
        fprintf(out, "<span class=\"%s\" style=\"%s:%.2f%%\"><i>%s</i></span>", side, side,
                100 * share_along(along, value), value > 0 ? show(kind, value).text : "0");
    }
}

static void widen(extent *values, double value) {
    if (isfinite(value) && value > 0) {
        *values = (extent){fmin(values->least, value), fmax(values->most, value)};
    }
}

static extent extent_of(const plot *drawn, bool is_across) {
    extent values = {(double)INFINITY, 0};
    for (size_t i = 0; i < drawn->line_count; i++) {
        const plot_line *line = &drawn->lines[i];
        for (size_t at = 0; at < line->count; at++) {
            widen(&values, is_across ? line->points[at].x : line->points[at].y);
        }
    }
    for (size_t i = 0; is_across && i < drawn->marks.count; i++) {
        widen(&values, drawn->marks.items[i].from);
    }
    return values;
}

/* Time ends with the run, and any other axis on a tick. */
static axis axis_across(const plot *drawn) {
    extent values = extent_of(drawn, true);
    if (drawn->across.is_logarithmic && values.most > 0) {
        return logarithmic_axis(drawn->across.kind, values);
    }
    double latest = fmax(values.most, 1e-6);
    return drawn->across.kind == AS_SECONDS
               ? (axis){.end = latest, .step = round_time_step(latest / (TICKS + 1))}
               : linear_axis(drawn->across.kind, values.most);
}

/* An overloaded pool's latency would flatten every other line on a linear axis. */
static axis axis_up(const plot *drawn) {
    extent values = extent_of(drawn, false);
    bool spans_much = drawn->up.kind == AS_MILLISECONDS && values.most > 50 * values.least;
    return spans_much || (drawn->up.is_logarithmic && values.most > 0)
               ? logarithmic_axis(drawn->up.kind, values)
               : linear_axis(drawn->up.kind, values.most);
}

static void write_line(FILE *out, const plot_line *line, axis across, axis up) {
    bool pen_down = false;
    for (size_t at = 0; at < line->count; at++) {
        double x = PLOT_SIZE * share_along(across, line->points[at].x);
        double y = PLOT_SIZE * (1 - share_along(up, line->points[at].y));
        if (isfinite(x + y)) {
            fprintf(out, "%c%.1f %.1f%s", pen_down ? 'L' : 'M', x, y, pen_down ? "" : "h0");
        }
        pen_down = isfinite(x + y);
    }
}

static size_t first_with_label(const plot_marks *marks, size_t index) {
    size_t first = 0;
    while (strcmp(marks->items[first].label, marks->items[index].label) != 0) {
        first++;
    }
    return first;
}

/* Marks take their colours from the end that lines reach last. */
static size_t mark_colour(const plot_marks *marks, size_t index) {
    return COLOURS - 1 - first_with_label(marks, index) % COLOURS;
}

static void write_legend(FILE *out, const plot *drawn) {
    fputs("<ul>", out);
    for (size_t i = 0; i < drawn->line_count; i++) {
        fprintf(out, "<li class=\"c%zu%s\">", i % COLOURS, i / COLOURS % 2 ? " dashed" : "");
        write_between(out, "", drawn->lines[i].label, "</li>");
    }
    for (size_t i = 0; i < drawn->marks.count; i++) {
        if (first_with_label(&drawn->marks, i) == i) {
            fprintf(out, "<li class=\"c%zu mark\">", mark_colour(&drawn->marks, i));
            write_between(out, "", drawn->marks.items[i].label, "</li>");
        }
    }
    fputs("</ul>\n", out);
}

static void write_marks(FILE *out, const plot_marks *marks, axis across) {
    for (size_t i = 0; i < marks->count; i++) {
        double from = fmin(1, share_along(across, marks->items[i].from));
        double to = fmin(1, share_along(across, marks->items[i].to));
        fprintf(out, "<b class=\"c%zu\" style=\"left:%.2f%%;width:%.2f%%\" ", mark_colour(marks, i),
                100 * from, 100 * fmax(0, to - from));
        write_between(out, "title=\"", marks->items[i].label, "\"></b>");
    }
}

static void write_area(FILE *out, const plot *drawn, axis across, axis up) {
    fputs("<div class=\"plot\">", out);
    write_marks(out, &drawn->marks, across);
    write_ticks(out, "bottom", drawn->up.kind, up);
    write_ticks(out, "left", drawn->across.kind, across);
    fprintf(out, "\n<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" ",
            PLOT_SIZE, PLOT_SIZE);
    write_between(out, "aria-label=\"", drawn->title, "\">\n");
    for (size_t i = 0; i < drawn->line_count; i++) {
        fprintf(out, "<path class=\"c%zu%s\" d=\"", i % COLOURS, i / COLOURS % 2 ? " dashed" : "");
        write_line(out, &drawn->lines[i], across, up);
        write_between(out, "\"><title>", drawn->lines[i].label, "</title></path>\n");
    }
    fputs("</svg></div>", out);
}

void write_plot(FILE *out, const plot *drawn) {
    axis across = axis_across(drawn);
    axis up = axis_up(drawn);
    write_between(out, "<figure><figcaption>", drawn->title,
                  up.is_logarithmic ? " (log scale)</figcaption>\n" : "</figcaption>\n");
    write_legend(out, drawn);
    write_area(out, drawn, across, up);
    if (drawn->across.label) {
        write_between(out, "<p class=\"across\">", drawn->across.label,
                      across.is_logarithmic ? " (log scale)</p>" : "</p>");
    }
    fputs("</figure>\n", out);
}
