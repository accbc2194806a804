#include "read/text/cells.h"

#include <math.h>
#include <string.h>

static bool is_capital(char c) {
    return c != lower_case(c);
}

static bool is_in_word(char c) {
    return is_digit(c) || is_small_letter(lower_case(c)) || (unsigned char)c >= 0x80;
}

/* Words end at punctuation, and where a small letter meets a capital. */
static slice take_word(slice *text) {
    while (text->size && !is_in_word(text->data[0])) {
        *text = slice_after(*text, 1);
    }
    size_t size = text->size ? 1 : 0;
    while (size < text->size && is_in_word(text->data[size]) &&
           !(is_capital(text->data[size]) && is_small_letter(text->data[size - 1]))) {
        size++;
    }
    slice word = {text->data, size};
    *text = slice_after(*text, size);
    return word;
}

static void add_word(heading *column, slice word) {
    size_t size = strlen(column->name);
    for (size_t i = 0; i < word.size && size + 1 < sizeof column->name; i++) {
        column->name[size++] = lower_case(word.data[i]);
    }
}

heading heading_of(slice cell) {
    heading column = {0};
    slice word = take_word(&cell);
    for (slice next = take_word(&cell); next.size; next = take_word(&cell)) {
        if (!slice_is(word, "in")) {
            add_word(&column, word);
        }
        word = next;
    }
    column.time_unit = time_unit_named(word);
    /* A lone "Min" is the least, and a lone "D" is Apache's %D. */
    if (column.time_unit && column.time_unit->size > 1 && !column.name[0] && word.size <= 3) {
        column.time_unit = NULL;
    }
    column.byte_unit = byte_unit_named(word);
    /* A lone "t" or "bytes" is a name as well. */
    if (!(column.time_unit || column.byte_unit) || !column.name[0]) {
        add_word(&column, word);
    }
    return column;
}

bool heading_is(const heading *column, const char *names) {
    return slice_is_any(slice_of(column->name), names);
}

bool read_amount(slice cell, decimal_mark mark, unit_finder find_unit, amount *out, problem *why) {
    slice rest = slice_trimmed(cell);
    number_result result = take_number(&rest, mark, &out->number);
    if (result == NUMBER_AMBIGUOUS) {
        return FAIL(why,
                    "the comma in '%.*s' may mark decimals or thousands; add --decimal comma "
                    "or --decimal point",
                    EXCERPT(cell));
    }
    out->unit = rest.size && find_unit ? find_unit(slice_trimmed(rest)) : NULL;
    if (result == NUMBER_OK && (rest.size == 0 || out->unit)) {
        return true;
    }
    bool negative = slice_skip(&rest, "-") && result != NUMBER_OK && looks_numeric(cell);
    return FAIL(why, "'%.*s' is %s", EXCERPT(cell), negative ? "negative" : "not a number");
}

static bool read_compound_time(slice cell, amount *out) {
    problem is_not_one;
    out->unit = time_unit_named(slice_of("s"));
    return cell.size && is_digit(cell.data[0]) && !is_digit(cell.data[cell.size - 1]) &&
           parse_seconds(cell, &out->number, &is_not_one);
}

bool read_time_amount(slice cell, decimal_mark mark, amount *out, problem *why) {
    return read_amount(cell, mark, time_unit_named, out, why) ||
           read_compound_time(slice_trimmed(cell), out);
}

bool read_stopwatch(slice cell, amount *out) {
    int hours = 0;
    int minutes = 0;
    cell = slice_trimmed(cell);
    if (!take_digits(&cell, 2, &hours) || !slice_skip(&cell, ":") ||
        take_digits(&cell, 2, &minutes) != 2 || !slice_skip(&cell, ":") ||
        leading_digits(cell) != 2 ||
        take_number(&cell, slice_has(cell, ",") ? MARK_COMMA : MARK_POINT, &out->number) !=
            NUMBER_OK) {
        return false;
    }
    out->number += 60.0 * (60 * hours + minutes);
    out->unit = time_unit_named(slice_of("s"));
    return cell.size == 0;
}

bool looks_numeric(slice cell) {
    amount time;
    cell = slice_trimmed(cell);
    slice_skip(&cell, "-");
    slice rest = cell;
    return take_number(&rest, MARK_PROBABLY_COMMA, &time.number) == NUMBER_OK &&
           (rest.size == 0 || time_unit_named(slice_trimmed(rest)) ||
            read_compound_time(cell, &time));
}

bool read_tally(slice cell, double *count, problem *why) {
    amount read = {0};
    cell.size -= cell.size && cell.data[cell.size - 1] == '%';
    bool is_read =
        read_amount(cell, slice_has(cell, ",") ? MARK_POINT : MARK_COMMA, NULL, &read, why);
    *count = read.number;
    return is_read;
}

bool read_percentile(slice cell, double *quantile) {
    *quantile = slice_is_any(cell, "min fastest") ? 0 : slice_is_any(cell, "max slowest") ? 1 : 0.5;
    if (slice_is_any(cell, "min fastest med median max slowest")) {
        return true;
    }
    bool has_p = slice_skip(&cell, "p(") || slice_skip(&cell, "p");
    size_t digits = leading_digits(cell);
    bool lacks_its_point = has_p && digits > 2 && cell.data[0] == '9' && cell.data[1] == '9';
    if (take_number(&cell, MARK_PROBABLY_COMMA, quantile) != NUMBER_OK) {
        return false;
    }
    /* "p999" is the 99.9th. */
    *quantile /= lacks_its_point ? pow(10, (double)digits) : 100;
    cell = slice_trimmed(cell);
    return *quantile <= 1 && (cell.size ? slice_is_any(cell, "% %% th )") : has_p);
}
