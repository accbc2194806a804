#include "report/text.h"

#include <string.h>

enum {
    LINE_WIDTH = 80,
    GUTTER = 3
};

static size_t characters_in(span text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        count += ((unsigned char)text.data[i] & 0xc0) != 0x80;
    }
    return count;
}

/* A number stays on the line of the word after it, which may be its unit. */
static span first_phrase(const char *text) {
    size_t size = strcspn(text, " \n");
    if (size && is_digit(text[size - 1]) && text[size] == ' ') {
        size += 1 + strcspn(text + size + 1, " \n");
    }
    return (span){text, size};
}

void write_wrapped(FILE *out, const char *text, size_t indent) {
    for (size_t column = indent; *text;) {
        span phrase = first_phrase(text);
        if (column > indent && column + 1 + characters_in(phrase) > LINE_WIDTH) {
            fprintf(out, "\n%*s", (int)indent, "");
            column = indent;
        }
        fprintf(out, "%s%.*s", column > indent ? " " : "", (int)phrase.size, phrase.data);
        column += (column > indent) + characters_in(phrase);
        text += phrase.size;
        if (*text == '\n') {
            fputc('\n', out);
            column = indent;
        }
        text += *text != '\0';
    }
    fputc('\n', out);
}

static size_t column_width(const json_t *table, size_t column) {
    size_t widest = 0;
    for (size_t row = 0; row < json_array_size(table); row++) {
        size_t width = characters_in(span_of(cell_text(table, row, column)));
        widest = width > widest ? width : widest;
    }
    return widest;
}

static void write_facts(FILE *out, const json_t *facts) {
    size_t indent = column_width(facts, 0) + 2;
    for (size_t row = 0; row < json_array_size(facts); row++) {
        fprintf(out, "%-*s", (int)indent, cell_text(facts, row, 0));
        write_wrapped(out, cell_text(facts, row, 1), indent);
    }
}

static void write_table(FILE *out, const json_t *table) {
    for (size_t row = 0; row < json_array_size(table); row++) {
        for (size_t column = 0; column < table_width(table); column++) {
            const char *text = cell_text(table, row, column);
            int padding = (int)(column_width(table, column) - characters_in(span_of(text)));
            if (column == 0) {
                fprintf(out, "%s%*s", text, padding, "");
            } else {
                fprintf(out, "%*s%s", padding + GUTTER, "", text);
            }
        }
        fputc('\n', out);
    }
}

void write_text(FILE *out, const report *found) {
    write_facts(out, found->facts);
    for (size_t i = 0; i < json_array_size(found->tables); i++) {
        fputc('\n', out);
        write_table(out, json_array_get(found->tables, i));
    }
    fputc('\n', out);
    write_wrapped(out, found->conclusion, 0);
}
