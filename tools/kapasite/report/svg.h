/* Drawing for the page. Each picture is an SVG that stands alone, with its own title, legend and
 * colours, so that it can be cut out and used elsewhere. SVG cannot reflow, so each is drawn twice,
 * for a desk and for a phone, and the page shows the one that fits. Sizes are in pixels. */
#ifndef COMMAND_REPORT_SVG_H
#define COMMAND_REPORT_SVG_H

#include "base/text.h"

#include <stdio.h>

enum {
    COLOURS = 8,
    SMALL_TEXT = 12,
    PLAIN_TEXT = 13,
    LARGE_TEXT = 16
};

#define ALARM_COLOUR "#d63a3a"

/* A picture is drawn from the top down. */
typedef struct canvas {
    FILE *out;
    bool is_narrow;
    double width;
    double bottom; /* of what has been drawn */
} canvas;

typedef void (*painter)(canvas *page, const void *subject);

/* `title` is for those who cannot see the picture; the painter draws its own. */
void write_figure(FILE *out, const char *title, painter paint, const void *subject);

/* They repeat after COLOURS. */
const char *colour(size_t index);

typedef enum alignment {
    FROM_LEFT,
    CENTRED,
    TO_RIGHT
} alignment;

typedef struct text_style {
    double size;
    alignment align;
    bool is_bold, is_faint;
    const char *colour; /* NULL for the ink's */
    bool has_halo;      /* so that it can be read over a line */
} text_style;

/* An estimate that errs wide, since the reader's font is not known. */
double text_width(slice text, text_style style);

static inline double line_height(text_style style) {
    return 1.3 * style.size;
}

/* Text that is wider than `width` goes on to more lines; none of it is ever cut. Each returns the
 * height of the lines. */
double text_height(const char *text, text_style style, double width);
double draw_text(canvas *page, double x, double top, double width, text_style style,
                 const char *text);

/* Each of these draws below all that the canvas has. */
void draw_heading(canvas *page, const char *text);

typedef enum key_shape {
    KEY_LINE,
    KEY_DOTTED_LINE,
    KEY_BAND,
    KEY_SQUARE
} key_shape;

/* A legend's entries flow like words. Start `x` at 0, and end with end_legend(). */
void draw_key(canvas *page, double *x, key_shape shape, const char *key_colour, const char *label);
void end_legend(canvas *page, double x);

/* Writes `text` so that it stays text, in an element or a quoted attribute, between two pieces of
 * the page's own markup. */
void write_between(FILE *out, const char *before, const char *text, const char *after);

#endif
