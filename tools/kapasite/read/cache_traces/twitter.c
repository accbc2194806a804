/* Keys hold commas without quotes, so this is not CSV: the key is what remains between the first
 * field and the last five. */
#include "read/cache_traces/twitter.h"

#include <string.h>

static bool is_separator(char c) {
    return c == ',' || c == ';' || c == '\t';
}

bool has_only_separators(span line) {
    while (line.size && is_separator(line.data[0])) {
        line = span_after(line, 1);
    }
    return line.size == 0;
}

/* A spreadsheet quotes a key that holds a comma, and some quote every cell. */
static span unquoted(span cell) {
    span inner = span_trimmed(cell);
    bool is_quoted = inner.size >= 2 && inner.data[0] == '"' && inner.data[inner.size - 1] == '"';
    return is_quoted ? (span){inner.data + 1, inner.size - 2} : cell;
}

static span without_empty_cells(span line, char separator) {
    while (line.size &&
           (line.data[line.size - 1] == separator || line.data[line.size - 1] == ' ')) {
        line.size--;
    }
    return line;
}

/* Where the last cell's opening quote is, or the line's end if it has none. */
static size_t last_quoted_start(span line) {
    bool is_quoted = line.size && line.data[line.size - 1] == '"';
    const char *opening = is_quoted ? memrchr(line.data, '"', line.size - 1) : NULL;
    return opening ? (size_t)(opening - line.data) : line.size;
}

static bool take_last(span *line, char separator, span *field) {
    const char *found = memrchr(line->data, separator, last_quoted_start(*line));
    if (!found) {
        return false;
    }
    size_t before = (size_t)(found - line->data);
    *field = span_trimmed(unquoted(span_after(*line, before + 1)));
    line->size = before;
    return true;
}

static bool split(span line, span cells[FIELDS]) {
    size_t size = 0;
    while (size < line.size && !is_separator(line.data[size])) {
        size++;
    }
    if (size == line.size) {
        return false;
    }
    char separator = line.data[size];
    span client;
    span *rest = &cells[FIELD_KEY];
    cells[FIELD_TIME] = span_trimmed(unquoted((span){line.data, size}));
    cells[FIELD_COUNT] = cells[FIELD_HITS] = (span){"", 0};
    *rest = without_empty_cells(span_after(line, size + 1), separator);
    bool is_whole = take_last(rest, separator, &cells[FIELD_TTL]) &&
                    take_last(rest, separator, &cells[FIELD_OP]) &&
                    take_last(rest, separator, &client) &&
                    take_last(rest, separator, &cells[FIELD_SIZE]) &&
                    take_last(rest, separator, &cells[FIELD_KEY_SIZE]);
    *rest = unquoted(*rest);
    return is_whole && cells[FIELD_TTL].size;
}

bool looks_like_twitter(span line) {
    span cells[FIELDS];
    return split(line, cells) && looks_numeric(cells[FIELD_KEY_SIZE]) &&
           looks_numeric(cells[FIELD_SIZE]) && looks_numeric(cells[FIELD_TTL]) &&
           !looks_numeric(cells[FIELD_OP]);
}

bool read_twitter_line(field_reader *fields, span line, trace_step *step, problem *why) {
    span cells[FIELDS];
    if (!split(line, cells)) {
        return FAIL(
            why, "expected timestamp,key,key_size,value_size,client_id,operation,ttl, not '%.*s'",
            EXCERPT(line));
    }
    return read_fields(fields, cells, step, why);
}
