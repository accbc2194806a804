/* Numbers as people and spreadsheets write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 or 1.2e3. */
#ifndef COMMAND_BASE_NUMBER_H
#define COMMAND_BASE_NUMBER_H

#include "base/text.h"

/* What is known of a file's way with decimals. It matters only for "1,234" and "1.234". */
typedef enum decimal_mark {
    MARK_UNKNOWN,        /* "1,234" cannot be read */
    MARK_POINT,          /* "1,234" is 1234 */
    MARK_COMMA,          /* "1.234" is 1234 */
    MARK_PROBABLY_COMMA, /* both are 1.234 */
} decimal_mark;

typedef enum number_result {
    NUMBER_OK,
    NUMBER_MISSING,
    NUMBER_AMBIGUOUS
} number_result;

/* Takes a finite number that is not negative from the start of `text`. */
number_result take_number(slice *text, decimal_mark mark, double *value);

/* The mark that the number at the start of `text` proves, if any. */
decimal_mark mark_shown_by(slice text);

/* Whether the text starts with a number such as "1.234", whose value depends on the mark. */
bool depends_on_mark(slice text);

#endif
