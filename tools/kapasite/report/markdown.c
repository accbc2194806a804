/* GitHub's flavour of Markdown, which has tables. The answer comes first. */
#include "report/formats.h"

#include <string.h>

static bool is_in_word(char c) {
    return is_digit(c) || is_small_letter(lower_case(c));
}

static bool follows(const char *start, const char *at, const char *word) {
    size_t size = strlen(word);
    return (size_t)(at - start) >= size && slice_is((slice){at - size, size}, word);
}

/* Whether the character could start or end any markup, or a link that GitHub would make by itself.
 * The rest are left plain, so that the text also reads well where it is not rendered. */
static bool is_special(const char *start, const char *at) {
    bool is_first = at == start;
    bool follows_number = !is_first && leading_digits(slice_of(start)) == (size_t)(at - start);
    switch (*at) {
    case '_':
        return is_first || !is_in_word(at[-1]) || !is_in_word(at[1]);
    case ':':
        return at[1] != ' ' && at[1] != '\0' && !is_digit(at[1]);
    case '.':
        return follows(start, at, "www") || (follows_number && !is_digit(at[1]));
    case ')':
        return follows_number;
    case '-':
    case '+':
    case '=':
        return is_first && !is_digit(at[1]) && at[1] != '\0';
    default:
        return strchr("\\`*[]|~$#@>", *at) != NULL;
    }
}

static void write_plain(FILE *out, const char *text) {
    for (const char *at = text; *at; at++) {
        if (*at == '&') {
            fputs("&amp;", out);
        } else if (*at == '<' && !is_digit(at[1]) && at[1] != '=' && at[1] != ' ') {
            fputs("&lt;", out);
        } else {
            fprintf(out, is_special(text, at) ? "\\%c" : "%c", *at);
        }
    }
}

static void write_markdown_row(FILE *out, const json_t *table, size_t row) {
    for (size_t column = 0; column < table_width(table); column++) {
        fputs("| ", out);
        write_plain(out, cell_text(table, row, column));
        fputc(' ', out);
    }
    fputs("|\n", out);
}

static void write_markdown_table(FILE *out, const json_t *table) {
    fputc('\n', out);
    write_markdown_row(out, table, 0);
    for (size_t column = 0; column < table_width(table); column++) {
        fputs(column == 0 ? "|:--" : "|--:", out);
    }
    fputs("|\n", out);
    for (size_t row = 1; row < json_array_size(table); row++) {
        write_markdown_row(out, table, row);
    }
}

void write_markdown(FILE *out, const report *found) {
    fputs("### ", out);
    write_plain(out, found->title);
    fputs("\n\n", out);
    write_plain(out, found->conclusion);
    fputc('\n', out);
    for (size_t i = 0; i < json_array_size(found->tables); i++) {
        write_markdown_table(out, json_array_get(found->tables, i));
    }
    for (size_t i = 0; i < json_array_size(found->warnings); i++) {
        fputs("\n> **Warning:** ", out);
        write_plain(out, json_string_value(json_array_get(found->warnings, i)));
        fputc('\n', out);
    }
    for (size_t row = 0; row < json_array_size(found->facts); row++) {
        fputs(row == 0 ? "\n- " : "- ", out);
        write_plain(out, cell_text(found->facts, row, 0));
        fputs(": ", out);
        write_plain(out, cell_text(found->facts, row, 1));
        fputc('\n', out);
    }
}
