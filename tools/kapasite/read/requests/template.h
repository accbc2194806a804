/* The one matcher for every log whose lines have a fixed order.
 *
 * A template is written as nginx's log_format is: text, and $name or ${name} for a field. A field
 * ends at the text that follows it. Its name says what it may hold, so a line of another format
 * does not match by luck. A unit that follows a time, as in "$duration ms", is part of its value.
 * Beyond nginx's own:
 *
 *   ${name:2}  a field with two spaces in it
 *   $_         any text, which is not kept
 *   $number    a whole number or "-", which is not kept
 *   " ..."     at the end: the line may go on, with more words
 */
#ifndef COMMAND_READ_REQUESTS_TEMPLATE_H
#define COMMAND_READ_REQUESTS_TEMPLATE_H

#include "base/problem.h"
#include "read/text/pairs.h"

enum {
    MOST_TEMPLATE_FIELDS = 128
};

typedef enum field_shape {
    SHAPE_WORD, /* has no space, where a space follows it */
    SHAPE_TEXT, /* as short as lets the rest of the line match */
    SHAPE_NUMBER,
    SHAPE_METHOD,
    SHAPE_STATUS,
    SHAPE_TIMES,
    SHAPE_STAMP
} field_shape;

typedef struct template_field {
    slice name;
    slice after; /* the text up to the next field */
    field_shape shape;
    unsigned spaces;
    size_t unit_size; /* of the unit that starts `after` */
    bool is_quoted, is_kept;
    bool is_padded; /* it is a number that is never empty, so spaces before it only line it up */
} template_field;

typedef struct line_template {
    char *text;
    slice lead; /* the text before the first field */
    template_field fields[MOST_TEMPLATE_FIELDS];
    size_t count;
    size_t needed; /* the fields up to the last that has a role */
    slice keyword; /* the longest word of its text, if that is long enough to know its lines by */
    bool is_open;
    bool is_lenient; /* the caller's choice: a line may end after the fields that are needed */
} line_template;

/* Replaces what `compiled` held, which at first must be zeros. It must be freed either way. */
bool template_compile(line_template *compiled, const char *text, problem *why);
void template_free(line_template *compiled);

/* Gives the line's fields, and in `rest` what follows an open template. */
bool template_match(const line_template *compiled, slice line, pair_list *pairs, slice *rest);

#endif
