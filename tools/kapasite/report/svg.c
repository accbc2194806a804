#include "report/svg.h"

#include "base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WIDE_CANVAS = 740,
    NARROW_CANVAS = 320,
    MARGIN = 8,
    KEY_WIDTH = 22,
    KEY_GAP = 14
};

static void write_escaped(FILE *out, slice text) {
    for (size_t i = 0; i < text.size; i++) {
        if (strchr("<>&\"'", text.data[i])) {
            fprintf(out, "&#%d;", text.data[i]);
        } else {
            fputc(text.data[i], out);
        }
    }
}

void write_between(FILE *out, const char *before, const char *text, const char *after) {
    fputs(before, out);
    write_escaped(out, slice_of(text));
    fputs(after, out);
}

/* The page's style overrides the colours of the ink and the paper, for a dark screen. */
static void write_picture(FILE *out, const char *title, painter paint, const void *subject,
                          bool is_narrow) {
    char *drawn = NULL;
    size_t size = 0;
    canvas page = {or_exit(open_memstream(&drawn, &size)), is_narrow,
                   is_narrow ? NARROW_CANVAS : WIDE_CANVAS, 0};
    paint(&page, subject);
    fclose(page.out);
    double width = ceil(page.width) + 2 * MARGIN;
    double height = ceil(page.bottom) + 2 * MARGIN;
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"%s\" role=\"img\" width=\"%g\" "
            "height=\"%g\" viewBox=\"%d %d %g %g\" color=\"#1c2430\" fill=\"currentColor\" "
            "font-family=\"system-ui,sans-serif\">\n",
            is_narrow ? "narrow" : "wide", width, height, -MARGIN, -MARGIN, width, height);
    write_between(out, "<title>", title, "</title>\n");
    fprintf(out,
            "<rect class=\"paper\" x=\"%d\" y=\"%d\" width=\"%g\" height=\"%g\" "
            "fill=\"#fff\"/>\n%s</svg>\n",
            -MARGIN, -MARGIN, width, height, (const char *)or_exit(drawn));
    free(drawn);
}

void write_figure(FILE *out, const char *title, painter paint, const void *subject) {
    fputs("<figure>\n", out);
    write_picture(out, title, paint, subject, false);
    write_picture(out, title, paint, subject, true);
    fputs("</figure>\n", out);
}

const char *colour(size_t index) {
    static const char *const colours[COLOURS] = {"#2a7ad4", "#e0821a", "#1d9e74", "#d6477e",
                                                 "#8a63d2", "#a8922a", "#35aec4", "#868e99"};
    return colours[index % COLOURS];
}

static bool continues_character(char byte) {
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* In ems, after DejaVu Sans, which is as wide as common fonts come. */
static double width_of_byte(char byte) {
    if (continues_character(byte)) {
        return 0;
    }
    if ((unsigned char)byte >= 0xe0 || strchr("mwMW@%", byte)) {
        return 1;
    }
    if (strchr("ijlftrI.,:;'!|/()- ", byte)) {
        return 0.38;
    }
    return is_small_letter(byte) || is_digit(byte) || byte == '_' ? 0.64 : 0.82;
}

double text_width(slice text, text_style style) {
    double ems = 0;
    for (size_t i = 0; i < text.size; i++) {
        ems += width_of_byte(text.data[i]);
    }
    return ems * style.size * (style.is_bold ? 1.14 : 1);
}

/* It ends after a space or a mark that joins words, if it can. It has at least one character. */
static slice take_line(slice *rest, text_style style, double width) {
    size_t size = 0;
    size_t joint = 0;
    for (double used = 0; size < rest->size; size++) {
        used += text_width((slice){rest->data + size, 1}, style);
        if (used > width + 1e-6 && size > 0 && !continues_character(rest->data[size])) {
            size = joint && rest->data[size] != ' ' ? joint : size;
            break;
        }
        joint = size > 0 && strchr(" /-_", rest->data[size]) ? size + 1 : joint;
    }
    slice line = {rest->data, size};
    *rest = slice_trimmed(slice_after(*rest, size));
    return slice_trimmed(line);
}

double text_height(const char *text, text_style style, double width) {
    double height = 0;
    for (slice rest = slice_of(text); rest.size; take_line(&rest, style, width)) {
        height += line_height(style);
    }
    return height;
}

double draw_text(canvas *page, double x, double top, double width, text_style style,
                 const char *text) {
    static const char *const anchors[] = {"", " text-anchor=\"middle\"", " text-anchor=\"end\""};
    double height = 0;
    for (slice rest = slice_of(text); rest.size; height += line_height(style)) {
        fprintf(page->out, "<text x=\"%.1f\" y=\"%.1f\" font-size=\"%g\"%s%s%s", x,
                top + height + style.size, style.size, anchors[style.align],
                style.is_bold ? " font-weight=\"600\"" : "",
                style.is_faint ? " opacity=\".72\"" : "");
        if (style.colour) {
            fprintf(page->out, " fill=\"%s\"", style.colour);
        }
        fputs(style.has_halo ? " class=\"halo\" stroke=\"#fff\" stroke-width=\"4\" "
                               "stroke-linejoin=\"round\" paint-order=\"stroke\">"
                             : ">",
              page->out);
        write_escaped(page->out, take_line(&rest, style, width));
        fputs("</text>\n", page->out);
    }
    return height;
}

void draw_heading(canvas *page, const char *text) {
    text_style style = {.size = LARGE_TEXT, .is_bold = true};
    page->bottom += draw_text(page, 0, page->bottom, page->width, style, text) + 2;
}

void draw_key(canvas *page, double *x, key_shape shape, const char *key_colour, const char *label) {
    text_style style = {.size = PLAIN_TEXT};
    double width = KEY_WIDTH + text_width(slice_of(label), style);
    if (*x > 0 && *x + width > page->width) {
        end_legend(page, *x);
        *x = 0;
    }
    double middle = page->bottom + 0.68 * style.size;
    if (shape <= KEY_DOTTED_LINE) {
        fprintf(page->out, "<path d=\"M%.1f %.1fh16\" stroke=\"%s\" stroke-width=\"3\"%s/>", *x,
                middle, key_colour, shape == KEY_DOTTED_LINE ? " stroke-dasharray=\"3 3\"" : "");
    } else {
        fprintf(
            page->out,
            "<rect x=\"%.1f\" y=\"%.1f\" width=\"14\" height=\"11\" fill=\"%s\" stroke=\"%s\"%s/>",
            *x + 1, middle - 5.5, key_colour, key_colour,
            shape == KEY_BAND ? " fill-opacity=\".2\"" : "");
    }
    double height =
        draw_text(page, *x + KEY_WIDTH, page->bottom, page->width - KEY_WIDTH, style, label);
    page->bottom += fmax(height - line_height(style), 0);
    *x += width + KEY_GAP;
}

void end_legend(canvas *page, double x) {
    page->bottom += x > 0 ? line_height((text_style){.size = PLAIN_TEXT}) : 0;
}
