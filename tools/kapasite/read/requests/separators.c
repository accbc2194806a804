#include "read/requests/separators.h"

#include "read/requests/logs/roles.h"
#include "read/text/cells.h"
#include "read/text/timestamp.h"

static size_t count_commas(slice text) {
    size_t count = 0;
    bool is_quoted = false;
    for (size_t i = 0; i < text.size; i++) {
        is_quoted ^= text.data[i] == '"';
        count += text.data[i] == ',' && !is_quoted;
    }
    return count;
}

/* Splits the line at its spaces, and counts its numbers. It is parted some other way if it has a
 * separator that is not a number's decimal comma. */
static size_t count_spaced_numbers(row_reader *rows, slice line, bool *is_parted) {
    size_t numbers = 0;
    size_t decimal_commas = 0;
    rows_split(rows, line, ' ');
    for (size_t column = 0; column < rows->width; column++) {
        bool is_number = looks_numeric(rows_cell(rows, column));
        numbers += is_number;
        decimal_commas += is_number ? count_commas(rows_cell(rows, column)) : 0;
    }
    bool is_logged = slice_has(line, " HTTP/") && slice_has(line, "\" ");
    *is_parted = slice_has(line, "\t") ||
                 (!is_logged && (slice_has(line, ";") || slice_has(line, "|") ||
                                 count_commas(line) > (numbers > 1 ? decimal_commas : 0)));
    return numbers;
}

/* "id latency_ms" is two headings, and "Response time" is one. */
static bool has_two_headings(const row_reader *rows) {
    slice first = rows_cell(rows, 0);
    slice second = rows_cell(rows, 1);
    return rows->width == 2 && meaning_of(second).role == ROLE_DURATION &&
           (slice_has(second, "_") || meaning_of(first).role || slice_is(first, "id"));
}

bool is_spaced_table(row_reader *rows, bool has_numbered_column) {
    line_position start = rows->lines->position;
    slice line;
    problem met_again_later;
    size_t lines = 0;
    size_t spaced = 0;
    size_t single_numbers = 0;
    bool is_headed = false;
    bool has_parted_header = false;
    while (lines_next(rows->lines, &line, &met_again_later) == READ_OK) {
        bool is_parted = false;
        size_t numbers = count_spaced_numbers(rows, line, &is_parted);
        is_headed |= !lines && has_two_headings(rows);
        has_parted_header |= !lines && !numbers && is_parted;
        lines += numbers || is_parted;
        spaced += rows->width > 1 && !is_parted && numbers;
        single_numbers += looks_numeric(line);
    }
    lines_seek(rows->lines, start);
    /* "1 200" is two columns only under two headings, or on the user's word. */
    return spaced * 2 > lines && !has_parted_header &&
           (single_numbers < lines || has_numbered_column || is_headed);
}

/* What lines of two runs of digits show. */
typedef struct evidence {
    size_t lines;
    bool has_other_line, has_spaces, has_leading_zero;
    bool starts_with_stamp, always_rises;
    size_t least_tail, most_tail;
    uint64_t last_head;
} evidence;

static void weigh_line(slice line, evidence *seen) {
    slice head = {line.data, leading_digits(line)};
    slice tail = slice_after(line, head.size);
    bool is_spaced = slice_skip(&tail, " ");
    uint64_t value = 0;
    problem is_not_whole;
    if (!(is_spaced || slice_skip(&tail, ",")) || !is_whole_number(tail) ||
        !parse_count(head, &value, &is_not_whole)) {
        seen->has_other_line |= looks_numeric(line);
        return;
    }
    instant stamp;
    date_order order = ORDER_UNKNOWN;
    seen->has_spaces |= is_spaced;
    seen->has_leading_zero |= tail.size > 1 && tail.data[0] == '0';
    seen->starts_with_stamp &= read_instant(head, &order, &stamp);
    seen->always_rises &= seen->lines++ == 0 || value > seen->last_head;
    seen->last_head = value;
    seen->least_tail = tail.size < seen->least_tail ? tail.size : seen->least_tail;
    seen->most_tail = tail.size > seen->most_tail ? tail.size : seen->most_tail;
}

two_numbers judge_bare_lines(line_reader *lines) {
    evidence seen = {.starts_with_stamp = true, .always_rises = true, .least_tail = SIZE_MAX};
    line_position start = lines->position;
    slice line;
    problem met_again_later;
    while (lines_next(lines, &line, &met_again_later) == READ_OK) {
        weigh_line(slice_trimmed(line), &seen);
    }
    lines_seek(lines, start);
    if (seen.lines && seen.starts_with_stamp) {
        return TWO_COLUMNS;
    }
    if (!seen.lines || seen.has_other_line || seen.has_leading_zero) {
        return ONE_NUMBER;
    }
    /* A column of single digits is rarer than a decimal place, unless the other counts upwards. */
    bool is_like_decimals = !seen.has_spaces && seen.most_tail == 1;
    return is_like_decimals && !(seen.always_rises && seen.lines >= 3) ? PROBABLY_ONE_NUMBER
                                                                       : ONE_OR_TWO;
}
