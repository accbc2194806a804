/* Text inside HTML. */
#ifndef COMMAND_REPORT_MARKUP_H
#define COMMAND_REPORT_MARKUP_H

#include <stdio.h>

enum {
    COLOURS = 8 /* the page's classes c0 to c7 */
};

/* Writes `text` so that it stays text, in an element or a quoted attribute, between two pieces of
 * the page's own markup. */
void write_between(FILE *out, const char *before, const char *text, const char *after);

#endif
