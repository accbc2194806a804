#include "report/markup.h"

#include <string.h>

void write_between(FILE *out, const char *before, const char *text, const char *after) {
    fputs(before, out);
    for (; *text; text++) {
        if (strchr("<>&\"'", *text)) {
            fprintf(out, "&#%d;", *text);
        } else {
            fputc(*text, out);
        }
    }
    fputs(after, out);
}
