#include "report/chart.h"

#include "base/memory.h"
#include "report/markup.h"

#include <math.h>
#include <stdbool.h>

enum {
    PLOT_SIZE = 1000,
    MOST_POINTS = 1000,
    TICKS = 4,
    COLOURS = 8
};

typedef struct stroke {
    const track *rows; /* NULL past the last stroke */
    size_t column;
    const char *label;
} stroke;

typedef struct axis {
    double start, end;
    double step; /* between ticks; on a logarithmic axis, their ratio */
    bool is_logarithmic;
} axis;

static double share_along(axis along, double value) {
    if (along.is_logarithmic) {
        return value <= along.start ? 0 : log(value / along.start) / log(along.end / along.start);
    }
    return value / along.end;
}

/* One track is drawn with all of the chart's lines; several, with its first line each. */
static stroke stroke_at(const series *all, const chart *drawn, size_t index) {
    if (all->count > 1 && index < all->count) {
        return (stroke){&all->tracks[index], drawn->lines[0].column, all->tracks[index].name};
    }
    if (all->count == 1 && index < MOST_CHART_LINES && drawn->lines[index].label) {
        return (stroke){all->tracks, drawn->lines[index].column, drawn->lines[index].label};
    }
    return (stroke){0};
}

static double greatest(const series *all, stroke line, size_t from, size_t to) {
    double most = (double)NAN;
    for (size_t row = from; row < to && row < line.rows->rows; row++) {
        most = fmax(most, track_value(all, line.rows, row, line.column));
    }
    return most;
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

/* An overloaded pool's latency would flatten every other line on a linear axis. */
static axis latency_axis(double least, double most) {
    double start = pow(10, floor(log10(least)));
    return (axis){start, pow(10, ceil(log10(most))), most / start > 1e7 ? 100 : 10, true};
}

static axis linear_axis(quantity kind, double most) {
    double least = (most > 0 ? most : 1) / TICKS;
    double step = round_step(least);
    if (kind == AS_BYTES) {
        step = exp2(ceil(log2(fmax(least, 1))));
    } else if (kind == AS_MILLISECONDS) {
        step = round_time_step(least / 1000) * 1000;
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

/* Where rows share a point, it shows their greatest value, so that no spike is lost. */
static void write_stroke(FILE *out, const series *all, stroke line, axis across, axis up) {
    size_t stride = line.rows->rows / (MOST_POINTS + 1) + 1;
    bool pen_down = false;
    for (size_t row = 0; row < line.rows->rows; row += stride) {
        double x = PLOT_SIZE * share_along(across, track_value(all, line.rows, row, 0));
        double y = PLOT_SIZE * (1 - share_along(up, greatest(all, line, row, row + stride)));
        if (!isnan(y)) {
            fprintf(out, "%c%.1f %.1f%s", pen_down ? 'L' : 'M', x, y, pen_down ? "" : "h0");
        }
        pen_down = !isnan(y);
    }
}

static void write_legend(FILE *out, const series *all, const chart *drawn) {
    fputs("<ul>", out);
    stroke line;
    for (size_t i = 0; (line = stroke_at(all, drawn, i)).rows; i++) {
        fprintf(out, "<li class=\"c%zu%s\">", i % COLOURS, i / COLOURS % 2 ? " dashed" : "");
        write_between(out, "", line.label, "</li>");
    }
    fputs("</ul>\n", out);
}

static void write_plot(FILE *out, const series *all, const chart *drawn, axis across, axis up) {
    fputs("<div class=\"plot\">", out);
    write_ticks(out, "bottom", drawn->kind, up);
    write_ticks(out, "left", AS_SECONDS, across);
    fprintf(out, "\n<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\" role=\"img\" ",
            PLOT_SIZE, PLOT_SIZE);
    write_between(out, "aria-label=\"", drawn->title, " over time\">\n");
    stroke line;
    for (size_t i = 0; (line = stroke_at(all, drawn, i)).rows; i++) {
        fprintf(out, "<path class=\"c%zu%s\" d=\"", i % COLOURS, i / COLOURS % 2 ? " dashed" : "");
        write_stroke(out, all, line, across, up);
        write_between(out, "\"><title>", line.label, "</title></path>\n");
    }
    fputs("</svg></div>", out);
}

static axis time_axis(const series *all) {
    double latest = 1e-6;
    for (const track *rows = all->tracks; rows < all->tracks + all->count; rows++) {
        latest = fmax(latest, greatest(all, (stroke){.rows = rows}, 0, rows->rows));
    }
    return (axis){.end = latest, .step = round_time_step(latest / (TICKS + 1))};
}

static axis value_axis(const series *all, const chart *drawn) {
    double least = (double)INFINITY;
    double most = 0;
    stroke line;
    for (size_t i = 0; (line = stroke_at(all, drawn, i)).rows; i++) {
        for (size_t row = 0; row < line.rows->rows; row++) {
            double value = track_value(all, line.rows, row, line.column);
            least = value > 0 ? fmin(least, value) : least;
            most = fmax(most, value);
        }
    }
    return drawn->kind == AS_MILLISECONDS && most > 50 * least ? latency_axis(least, most)
                                                               : linear_axis(drawn->kind, most);
}

void write_chart(FILE *out, const series *all, const chart *drawn) {
    axis up = value_axis(all, drawn);
    write_between(out, "<figure><figcaption>", drawn->title, "");
    if (all->count > 1 && drawn->lines[1].label) {
        write_between(out, ": ", drawn->lines[0].label, "");
    }
    fprintf(out, "%s</figcaption>\n", up.is_logarithmic ? " (log scale)" : "");
    write_legend(out, all, drawn);
    write_plot(out, all, drawn, time_axis(all), up);
    fputs("</figure>\n", out);
}
