#include "cli/wrap.h"

#include <string.h>

enum {
    LINE_WIDTH = 80
};

size_t characters_in(slice text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        count += ((unsigned char)text.data[i] & 0xc0) != 0x80;
    }
    return count;
}

/* A number stays on the line of the word after it, which may be its unit. */
static slice first_phrase(const char *text) {
    size_t size = strcspn(text, " \n");
    if (size && is_digit(text[size - 1]) && text[size] == ' ') {
        size += 1 + strcspn(text + size + 1, " \n");
    }
    return (slice){text, size};
}

void write_wrapped(FILE *out, const char *text, size_t indent) {
    for (size_t column = indent; *text;) {
        slice phrase = first_phrase(text);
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
