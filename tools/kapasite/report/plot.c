#include "report/plot.h"

#include "base/memory.h"
#include "report/svg.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TICKS = 4,
    MOST_RATIO_TICKS = 5,
    MOST_PLACES = 24 /* that are tried for a label */
};

plot *plot_new(const char *title, axis_style across, axis_style up) {
    plot *made = allocate(1, sizeof *made);
    *made = (plot){.title = printable(slice_of(title)), .across = across, .up = up};
    return made;
}

void plots_free(plot *first) {
    while (first) {
        plot *next = first->next;
        for (size_t i = 0; i < first->line_count; i++) {
            free(first->lines[i].label);
            free(first->lines[i].points);
        }
        for (size_t i = 0; i < first->note_count; i++) {
            free(first->notes[i].label);
        }
        free(first->notes);
        free(first->lines);
        marks_free(&first->marks);
        free(first->title);
        free(first);
        first = next;
    }
}

void plot_add_line(plot *drawn, const char *label) {
    drawn->lines =
        reserve(drawn->lines, &drawn->line_capacity, drawn->line_count + 1, sizeof *drawn->lines);
    drawn->lines[drawn->line_count++] = (plot_line){.label = printable(slice_of(label))};
}

void plot_add_point(plot *drawn, double x, double y) {
    plot_line *line = &drawn->lines[drawn->line_count - 1];
    line->points = reserve(line->points, &line->capacity, line->count + 1, sizeof *line->points);
    line->points[line->count++] = (plot_point){x, y};
}

void plot_add_callout(plot *drawn, double x, double y, const char *label) {
    drawn->notes =
        reserve(drawn->notes, &drawn->note_capacity, drawn->note_count + 1, sizeof *drawn->notes);
    drawn->notes[drawn->note_count++] = (plot_note){{x, y}, printable(slice_of(label))};
}

void plot_add_level(plot *drawn, double y, const char *label) {
    plot_add_callout(drawn, (double)NAN, y, label);
}

void marks_add(plot_marks *marks, double from, double to, const char *label) {
    marks->items = reserve(marks->items, &marks->capacity, marks->count + 1, sizeof *marks->items);
    marks->items[marks->count++] = (plot_mark){from, to, printable(slice_of(label))};
}

void marks_free(plot_marks *marks) {
    for (size_t i = 0; i < marks->count; i++) {
        free(marks->items[i].label);
    }
    free(marks->items);
}

/* ---- Axes ---- */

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
    static const double digits[] = {1, 2, 5};
    for (size_t i = 0; i < COUNT_OF(digits); i++) {
        if (least / power <= digits[i]) {
            return power * digits[i];
        }
    }
    return power * 10;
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
    } else if (kind == AS_COUNT) {
        step = fmax(step, 1);
    }
    return (axis){.end = step * ceil(least * TICKS / step), .step = step};
}

static double tick_value(axis along, int tick) {
    return along.is_logarithmic ? along.start * pow(along.step, tick) : tick * along.step;
}

static bool has_tick(axis along, int tick) {
    return tick_value(along, tick) <= along.end * (1 + 1e-9);
}

static shown tick_label(axis along, quantity kind, int tick) {
    return tick_value(along, tick) > 0 ? show(kind, tick_value(along, tick)) : (shown){"0"};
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
    for (size_t i = 0; i < drawn->note_count; i++) {
        widen(&values, is_across ? drawn->notes[i].at.x : drawn->notes[i].at.y);
    }
    for (size_t i = 0; is_across && i < drawn->marks.count; i++) {
        widen(&values, drawn->marks.items[i].from);
    }
    return values;
}

static const plot *next_panel(const plot *drawn) {
    return drawn->next && drawn->next->shares_axis ? drawn->next : NULL;
}

/* Time ends with the run, and any other axis on a tick. */
static axis axis_across(const plot *drawn, bool is_narrow) {
    extent values = extent_of(drawn, true);
    for (const plot *below = next_panel(drawn); below; below = next_panel(below)) {
        widen(&values, extent_of(below, true).most);
    }
    if (drawn->across.is_logarithmic && values.most > 0) {
        return logarithmic_axis(drawn->across.kind, values);
    }
    double latest = fmax(values.most, 1e-6);
    return drawn->across.kind == AS_SECONDS
               ? (axis){.end = latest,
                        .step = round_time_step(latest / (is_narrow ? TICKS : 2 * TICKS))}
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

/* ---- Drawing ---- */

/* Where a plot's lines go. */
typedef struct frame {
    axis across, up;
    double left, top, width, height;
} frame;

static const text_style tick_style = {.size = SMALL_TEXT, .is_faint = true};

static double x_of(const frame *area, double value) {
    return area->left + area->width * fmin(share_along(area->across, value), 1);
}

static double y_of(const frame *area, double value) {
    return area->top + area->height * (1 - share_along(area->up, value));
}

static size_t first_with_label(const plot_marks *marks, size_t index) {
    size_t first = 0;
    while (strcmp(marks->items[first].label, marks->items[index].label) != 0) {
        first++;
    }
    return first;
}

/* Marks take their colours from the end that lines reach last. */
static const char *mark_colour(const plot_marks *marks, size_t index) {
    return colour(COLOURS - 1 - first_with_label(marks, index) % COLOURS);
}

static bool is_dotted(size_t line) {
    return line / COLOURS % 2 != 0;
}

static void draw_legend(canvas *page, const plot *drawn) {
    double x = 0;
    for (size_t i = 0; i < drawn->line_count; i++) {
        draw_key(page, &x, is_dotted(i) ? KEY_DOTTED_LINE : KEY_LINE, colour(i),
                 drawn->lines[i].label);
    }
    for (size_t i = 0; !drawn->shares_axis && i < drawn->marks.count; i++) {
        if (first_with_label(&drawn->marks, i) == i) {
            draw_key(page, &x, KEY_BAND, mark_colour(&drawn->marks, i),
                     drawn->marks.items[i].label);
        }
    }
    end_legend(page, x);
}

static void draw_marks(canvas *page, const frame *area, const plot_marks *marks) {
    for (size_t i = 0; i < marks->count; i++) {
        double from = x_of(area, marks->items[i].from);
        double to = fmax(from, x_of(area, marks->items[i].to));
        fprintf(page->out,
                "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%g\" fill=\"%s\" "
                "fill-opacity=\".14\"/>"
                "<path d=\"M%.1f %.1fv%g\" stroke=\"%s\" stroke-dasharray=\"4 3\"/>\n",
                from, area->top, to - from, area->height, mark_colour(marks, i), from, area->top,
                area->height, mark_colour(marks, i));
    }
}

static void draw_grid(canvas *page, const frame *area, quantity kind) {
    text_style style = tick_style;
    style.align = TO_RIGHT;
    fputs("<path stroke=\"currentColor\" stroke-opacity=\".14\" d=\"", page->out);
    for (int tick = 0; has_tick(area->up, tick); tick++) {
        fprintf(page->out, "M%.1f %.1fh%.1f", area->left, y_of(area, tick_value(area->up, tick)),
                area->width);
    }
    for (int tick = 0; has_tick(area->across, tick); tick++) {
        fprintf(page->out, "M%.1f %.1fv%g", x_of(area, tick_value(area->across, tick)), area->top,
                area->height);
    }
    fputs("\"/>\n", page->out);
    for (int tick = 0; has_tick(area->up, tick); tick++) {
        draw_text(page, area->left - 6, y_of(area, tick_value(area->up, tick)) - 0.68 * style.size,
                  (double)INFINITY, style, tick_label(area->up, kind, tick).text);
    }
}

static void draw_line(canvas *page, const frame *area, const plot_line *line, size_t index) {
    fprintf(page->out,
            "<path class=\"line\" fill=\"none\" stroke=\"%s\" stroke-width=\"2\" "
            "stroke-linejoin=\"round\" stroke-linecap=\"round\"%s d=\"",
            colour(index), is_dotted(index) ? " stroke-dasharray=\"2 5\"" : "");
    bool pen_down = false;
    for (const plot_point *point = line->points; point < line->points + line->count; point++) {
        bool is_there = isfinite(point->x + point->y);
        if (is_there) {
            fprintf(page->out, "%c%.1f %.1f%s", pen_down ? 'L' : 'M', x_of(area, point->x),
                    y_of(area, point->y), pen_down ? "" : "h0");
        }
        pen_down = is_there;
    }
    write_between(page->out, "\"><title>", line->label, "</title></path>\n");
}

typedef struct box {
    double left, top, width, height;
} box;

static bool is_clear(box label, const frame *area, const box *taken, size_t count) {
    bool is_so = label.top >= area->top && label.top + label.height <= area->top + area->height;
    for (const box *other = taken; is_so && other < taken + count; other++) {
        is_so = label.left >= other->left + other->width ||
                other->left >= label.left + label.width ||
                label.top >= other->top + other->height || other->top >= label.top + label.height;
    }
    return is_so;
}

/* The nearest free place, under the note or over it. A line rises to the right, so a point has room
 * under it on that side, and over it on the other. A level's label starts at the left. */
static box place_label(const frame *area, const plot_note *note, box label, const box *taken,
                       size_t count) {
    bool is_level = isnan(note->at.x);
    double y = y_of(area, note->at.y);
    double gap = is_level ? 1 : 6;
    for (int attempt = 0; attempt < MOST_PLACES; attempt++) {
        bool is_under = (attempt % 2 == 0) != is_level;
        double away = gap + floor(attempt / 2.0) * label.height / 2;
        double left = area->left + 4;
        if (!is_level) {
            left = x_of(area, note->at.x) + (is_under ? 4 : -label.width - 4);
        }
        label.left = fmax(fmin(left, area->left + area->width - label.width), area->left);
        label.top = is_under ? y + away : y - away - label.height;
        if (is_clear(label, area, taken, count)) {
            break;
        }
    }
    return label;
}

static void draw_notes(canvas *page, const frame *area, const plot *drawn) {
    box *taken = allocate(2 * drawn->note_count + 1, sizeof *taken);
    size_t count = 0;
    for (const plot_note *note = drawn->notes; note < drawn->notes + drawn->note_count; note++) {
        if (isnan(note->at.x)) {
            taken[count++] = (box){area->left, y_of(area, note->at.y), area->width, 0};
        }
    }
    for (const plot_note *note = drawn->notes; note < drawn->notes + drawn->note_count; note++) {
        text_style style = {.size = PLAIN_TEXT, .align = CENTRED, .has_halo = true};
        if (isnan(note->at.x)) {
            style.colour = ALARM_COLOUR;
            fprintf(page->out,
                    "<path class=\"level\" d=\"M%.1f %.1fh%.1f\" stroke=\"" ALARM_COLOUR
                    "\" stroke-width=\"1.5\" stroke-dasharray=\"6 4\"/>\n",
                    area->left, y_of(area, note->at.y), area->width);
        } else {
            style.is_bold = true;
            fprintf(page->out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4.5\"/>\n",
                    x_of(area, note->at.x), y_of(area, note->at.y));
        }
        box label = {.width = fmin(text_width(slice_of(note->label), style), area->width - 8)};
        label.height = text_height(note->label, style, label.width);
        label = place_label(area, note, label, taken, count);
        taken[count++] = label;
        draw_text(page, label.left + label.width / 2, label.top, label.width, style, note->label);
    }
    free(taken);
}

static void draw_panel(canvas *page, frame *area, const plot *drawn, const plot_marks *marks) {
    area->up = axis_up(drawn);
    char *title = formatted("%s%s", drawn->title, area->up.is_logarithmic ? " (log scale)" : "");
    draw_heading(page, title);
    free(title);
    draw_legend(page, drawn);
    area->top = page->bottom + 12;
    page->bottom = area->top + area->height;
    draw_marks(page, area, marks);
    draw_grid(page, area, drawn->up.kind);
    for (size_t i = 0; i < drawn->line_count; i++) {
        draw_line(page, area, &drawn->lines[i], i);
    }
    draw_notes(page, area, drawn);
}

/* A label that would touch the one before is left out, and its grid line stands for it. */
static void draw_axis_across(canvas *page, const frame *area, axis_style across) {
    text_style style = tick_style;
    style.align = CENTRED;
    double used = 0;
    for (int tick = 0; has_tick(area->across, tick); tick++) {
        shown label = tick_label(area->across, across.kind, tick);
        double half = text_width(slice_of(label.text), style) / 2;
        double x = fmin(x_of(area, tick_value(area->across, tick)), page->width - half);
        if (x - half >= used) {
            draw_text(page, x, page->bottom + 4, (double)INFINITY, style, label.text);
            used = x + half + 4;
        }
    }
    page->bottom += 4 + line_height(style);
    if (across.label) {
        char *label =
            formatted("%s%s", across.label, area->across.is_logarithmic ? " (log scale)" : "");
        page->bottom +=
            draw_text(page, area->left + area->width / 2, page->bottom, area->width, style, label);
        free(label);
    }
}

static double widest_tick(const plot *drawn) {
    axis up = axis_up(drawn);
    double widest = 0;
    for (int tick = 0; has_tick(up, tick); tick++) {
        widest = fmax(widest,
                      text_width(slice_of(tick_label(up, drawn->up.kind, tick).text), tick_style));
    }
    return widest;
}

/* The first panel's marks run through them all. */
static void paint_plot(canvas *page, const void *subject) {
    const plot *first = subject;
    frame area = {.across = axis_across(first, page->is_narrow),
                  .height = next_panel(first) ? 120 : 210};
    for (const plot *panel = first; panel; panel = next_panel(panel)) {
        area.left = fmax(area.left, widest_tick(panel) + 8);
    }
    area.width = page->width - area.left - 8;
    for (const plot *panel = first; panel; panel = next_panel(panel)) {
        page->bottom += panel != first ? 16 : 0;
        draw_panel(page, &area, panel, &first->marks);
    }
    draw_axis_across(page, &area, first->across);
}

void write_plots(FILE *out, const plot *first) {
    for (const plot *drawn = first; drawn; drawn = drawn->next) {
        if (drawn == first || !drawn->shares_axis) {
            write_figure(out, drawn->title, paint_plot, drawn);
        }
    }
}
