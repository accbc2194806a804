#include "base/number.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    MOST_DIGITS = 64,
    MOST_EXACT_DIGITS = 15,
    GROUP_DIGITS = 3
};

/* A number's digits, and the last of the marks that stand between them. */
typedef struct numeral {
    char digits[MOST_DIGITS + sizeof "e-000"];
    size_t digit_count;
    size_t mark_count;
    char first_mark, last_mark;
    size_t tail; /* digits after the last mark */
} numeral;

/* Takes a mark that digits follow. Spaces and apostrophes, which only ever group, come back as ' '.
 */
static char take_mark(slice *text) {
    slice rest = *text;
    if (slice_skip(&rest, ".") || slice_skip(&rest, ",")) {
        char mark = text->data[0];
        *text = leading_digits(rest) ? rest : *text;
        return (char)(leading_digits(rest) ? mark : 0);
    }
    bool spaced = slice_skip(&rest, " ") || slice_skip(&rest, "'") ||
                  slice_skip(&rest, "\xc2\xa0") || slice_skip(&rest, "\xe2\x80\xaf");
    if (spaced && leading_digits(rest) == GROUP_DIGITS) {
        *text = rest;
        return ' ';
    }
    return 0;
}

static bool can_lead_groups(const numeral *number, size_t digits) {
    return digits >= 1 && digits <= GROUP_DIGITS && number->digits[0] != '0';
}

/* Another mark makes the one before it a separator of thousands, which must stand where they do. */
static bool last_mark_can_group(const numeral *number) {
    return number->tail == GROUP_DIGITS && number->last_mark == number->first_mark &&
           (number->mark_count > 1 || can_lead_groups(number, number->digit_count - number->tail));
}

static bool take_numeral(slice *text, numeral *number) {
    for (;;) {
        number->tail = leading_digits(*text);
        if (number->digit_count + number->tail > MOST_DIGITS) {
            return false;
        }
        for (size_t i = 0; i < number->tail; i++) {
            number->digits[number->digit_count++] = text->data[i];
        }
        *text = slice_after(*text, number->tail);
        char mark = take_mark(text);
        if (!mark) {
            return number->digit_count > 0;
        }
        if (number->mark_count && !last_mark_can_group(number)) {
            return false;
        }
        number->first_mark = (char)(number->mark_count++ ? number->first_mark : mark);
        number->last_mark = mark;
    }
}

static bool only_groups(const numeral *number) {
    return number->last_mark == ' ' ||
           (number->mark_count > 1 && number->last_mark == number->first_mark);
}

static bool reads_two_ways(const numeral *number) {
    return number->mark_count == 1 && number->last_mark != ' ' && last_mark_can_group(number);
}

static int take_exponent(slice *text) {
    slice rest = *text;
    if (!slice_skip(&rest, "e")) {
        return 0;
    }
    int sign = slice_skip(&rest, "-") ? -1 : 1;
    if (sign > 0) {
        slice_skip(&rest, "+");
    }
    size_t count = leading_digits(rest);
    if (count == 0 || count > 3) {
        return 0;
    }
    int exponent = 0;
    take_digits(&rest, count, &exponent);
    *text = rest;
    return sign * exponent;
}

static double scaled(numeral *number, int exponent) {
    number->digits[number->digit_count] = '\0';
    double digits = strtod(number->digits, NULL);
    return exponent < 0 ? digits / pow(10, -exponent) : digits * pow(10, exponent);
}

/* Nearly every number in a trace is plain digits, perhaps with a point, and nothing else. */
static bool take_plain_number(slice *text, double *value) {
    uint64_t digits = 0;
    double divisor = 0;
    for (size_t i = 0; i < text->size; i++) {
        if (is_digit(text->data[i])) {
            digits = digits * 10 + (uint64_t)(text->data[i] - '0');
            divisor *= 10;
        } else if (text->data[i] == '.' && divisor == 0 && i > 0) {
            divisor = 1;
        } else {
            return false;
        }
    }
    *value = divisor > 0 ? (double)digits / divisor : (double)digits;
    *text = slice_after(*text, text->size);
    return true;
}

number_result take_number(slice *text, decimal_mark mark, double *value) {
    bool is_short = text->size >= 1 && text->size <= MOST_EXACT_DIGITS + 3;
    if (is_short && mark != MARK_COMMA && take_plain_number(text, value)) {
        return NUMBER_OK;
    }
    numeral number = {0};
    if (!take_numeral(text, &number) || (only_groups(&number) && !last_mark_can_group(&number))) {
        return NUMBER_MISSING;
    }
    bool whole = number.mark_count == 0 || only_groups(&number);
    slice rest = *text;
    if (reads_two_ways(&number) && !take_exponent(&rest)) {
        if (number.last_mark == ',' && mark == MARK_UNKNOWN) {
            return NUMBER_AMBIGUOUS;
        }
        whole = mark == (number.last_mark == ',' ? MARK_POINT : MARK_COMMA);
    }
    *value = scaled(&number, take_exponent(text) - (whole ? 0 : (int)number.tail));
    return isfinite(*value) ? NUMBER_OK : NUMBER_MISSING;
}

decimal_mark mark_shown_by(slice text) {
    numeral number = {0};
    if (!take_numeral(&text, &number) || number.mark_count == 0 || number.last_mark == ' ' ||
        reads_two_ways(&number)) {
        return MARK_UNKNOWN;
    }
    return (number.last_mark == ',') == only_groups(&number) ? MARK_POINT : MARK_COMMA;
}

bool depends_on_mark(slice text) {
    numeral number = {0};
    return take_numeral(&text, &number) && reads_two_ways(&number) && !take_exponent(&text);
}
