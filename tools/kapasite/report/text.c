#include "report/formats.h"

#include "base/memory.h"
#include "cli/wrap.h"

#include <stdlib.h>

enum {
    GUTTER = 3
};

static size_t column_width(const json_t *table, size_t column) {
    size_t widest = 0;
    for (size_t row = 0; row < json_array_size(table); row++) {
        size_t width = characters_in(slice_of(cell_text(table, row, column)));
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
    size_t *widths = allocate(table_width(table), sizeof *widths);
    for (size_t column = 0; column < table_width(table); column++) {
        widths[column] = column_width(table, column);
    }
    for (size_t row = 0; row < json_array_size(table); row++) {
        for (size_t column = 0; column < table_width(table); column++) {
            const char *text = cell_text(table, row, column);
            int padding = (int)(widths[column] - characters_in(slice_of(text)));
            if (column == 0) {
                fprintf(out, "%s%*s", text, padding, "");
            } else {
                fprintf(out, "%*s%s", padding + GUTTER, "", text);
            }
        }
        fputc('\n', out);
    }
    free(widths);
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
