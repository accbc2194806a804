#include "read/cache_traces/reader.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_TITLE_LINES = 100
};

const char *const trace_format_names[] = {"unknown", "monitor", "twitter", "csv"};

/* A column with one of the usual names wins over one with another. */
static const struct {
    const char *usual, *other;
} spellings[FIELDS] = {
    [FIELD_TIME] = {"time optime timestamp", "ts t date datetime epoch unixtime eventtime"},
    [FIELD_OP] = {"op operation", "command cmd optype action method"},
    [FIELD_KEY] = {"key", "cachekey keyid keyname"},
    [FIELD_SIZE] = {"size valuesize", "bytes valuelength valuelen objectsize itemsize length"},
    [FIELD_TTL] = {"ttl",
                   "exptime timetolive expiresin expires maxage expiry expiration expire lifetime"},
    [FIELD_KEY_SIZE] = {"keysize", "keylength keylen"},
    [FIELD_COUNT] = {"opcount", ""},
    [FIELD_HITS] = {"cachehits cachehit", "hits hit"},
};

static int fit_of(slice cell, size_t column, trace_field field, const char *chosen) {
    heading title = heading_of(cell);
    if (chosen) {
        heading choice = heading_of(slice_of(chosen));
        bool is_numbered = chosen[strspn(chosen, "0123456789")] == '\0' &&
                           strtoull(chosen, NULL, 10) == column + 1;
        return slice_is(cell, chosen) || is_numbered
                   ? 2
                   : title.name[0] && strcmp(title.name, choice.name) == 0;
    }
    if (title.byte_unit && heading_is(&title, "key value")) {
        return field == (heading_is(&title, "key") ? FIELD_KEY_SIZE : FIELD_SIZE);
    }
    return heading_is(&title, spellings[field].usual) ? 2
                                                      : heading_is(&title, spellings[field].other);
}

static void match_field(const row_reader *rows, trace_field field, const char *chosen,
                        trace_header *header) {
    int best = 0;
    header->columns[field] = header->rivals[field] = NO_COLUMN;
    for (size_t column = 0; column < rows->width; column++) {
        int fit = fit_of(rows_cell(rows, column), column, field, chosen);
        if (fit > best) {
            best = fit;
            header->columns[field] = column;
            header->rivals[field] = NO_COLUMN;
        } else if (fit && fit == best) {
            header->rivals[field] = column;
        }
    }
}

/* Looks in the latest row, and returns how many of the three needed fields it names. `chosen` has
 * the user's name or number for a field's column, or NULL. */
static int match_trace_header(const row_reader *rows, const char *const chosen[FIELDS],
                              trace_header *header) {
    int needed = 0;
    for (trace_field field = 0; field < FIELDS; field++) {
        match_field(rows, field, chosen[field], header);
        needed += field <= FIELD_KEY && header->columns[field] != NO_COLUMN;
    }
    return needed;
}

/* Refuses a header with a missing or doubtful column; else takes the units that it names. */
static bool accept_trace_header(const row_reader *rows, const char *const chosen[FIELDS],
                                const trace_header *header, field_reader *fields, problem *why) {
    for (trace_field field = 0; field < FIELDS; field++) {
        const char *name = field_names[field];
        slice cell = rows_cell(rows, header->columns[field]);
        bool is_needed = field == FIELD_TIME ? fields->rate == 0 : field <= FIELD_KEY;
        if (header->columns[field] == NO_COLUMN && (is_needed || chosen[field])) {
            return FAIL(
                why, "the header has no '%s' column; name the right one with --column %s=NAME%s",
                chosen[field] ? chosen[field] : name, name,
                field == FIELD_TIME ? ", or give the operations' rate, as in --rate 10k/s" : "");
        }
        if (header->rivals[field] != NO_COLUMN) {
            return FAIL(
                why,
                "both '%.*s' and '%.*s' could be the %s; choose with --column %s=NAME or %s=NUMBER",
                EXCERPT(cell), EXCERPT(rows_cell(rows, header->rivals[field])), name, name, name);
        }
        heading title = heading_of(cell);
        fields->has_exptimes |= field == FIELD_TTL && heading_is(&title, "exptime");
        if (!fields->of[field] && field < FIELD_COUNT) {
            fields->of[field] =
                field == FIELD_TIME || field == FIELD_TTL ? title.time_unit : title.byte_unit;
        }
    }
    return true;
}

static bool is_separator(char c) {
    return c == ',' || c == ';' || c == '\t';
}

/* A spreadsheet's empty row. */
static bool has_only_separators(slice line) {
    while (line.size && is_separator(line.data[0])) {
        line = slice_after(line, 1);
    }
    return line.size == 0;
}

/* A spreadsheet quotes a key that holds a comma, and some quote every cell. */
static slice unquoted(slice cell) {
    slice inner = slice_trimmed(cell);
    bool is_quoted = inner.size >= 2 && inner.data[0] == '"' && inner.data[inner.size - 1] == '"';
    return is_quoted ? (slice){inner.data + 1, inner.size - 2} : cell;
}

static slice without_empty_cells(slice line, char separator) {
    while (line.size &&
           (line.data[line.size - 1] == separator || line.data[line.size - 1] == ' ')) {
        line.size--;
    }
    return line;
}

/* Where the last cell's opening quote is, or the line's end if it has none. */
static size_t last_quoted_start(slice line) {
    bool is_quoted = line.size && line.data[line.size - 1] == '"';
    const char *opening = is_quoted ? slice_last((slice){line.data, line.size - 1}, '"') : NULL;
    return opening ? (size_t)(opening - line.data) : line.size;
}

static bool take_last(slice *line, char separator, slice *field) {
    const char *found = slice_last((slice){line->data, last_quoted_start(*line)}, separator);
    if (!found) {
        return false;
    }
    size_t before = (size_t)(found - line->data);
    *field = slice_trimmed(unquoted(slice_after(*line, before + 1)));
    line->size = before;
    return true;
}

/* Twitter's keys hold commas without quotes, so its lines are not CSV: the key is what remains
 * between the first field and the last five. */
static bool split_twitter_line(slice line, slice cells[FIELDS]) {
    const char *closing = line.data[0] == '"' ? memchr(line.data + 1, '"', line.size - 1) : NULL;
    size_t size = closing ? (size_t)(closing - line.data) : 0;
    while (size < line.size && !is_separator(line.data[size])) {
        size++;
    }
    if (size == line.size) {
        return false;
    }
    char separator = line.data[size];
    slice client;
    slice *rest = &cells[FIELD_KEY];
    cells[FIELD_TIME] = slice_trimmed(unquoted((slice){line.data, size}));
    cells[FIELD_COUNT] = cells[FIELD_HITS] = (slice){"", 0};
    *rest = without_empty_cells(slice_after(line, size + 1), separator);
    bool is_whole = take_last(rest, separator, &cells[FIELD_TTL]) &&
                    take_last(rest, separator, &cells[FIELD_OP]) &&
                    take_last(rest, separator, &client) &&
                    take_last(rest, separator, &cells[FIELD_SIZE]) &&
                    take_last(rest, separator, &cells[FIELD_KEY_SIZE]);
    *rest = unquoted(*rest);
    return is_whole && cells[FIELD_TTL].size;
}

static bool looks_like_twitter(slice line) {
    slice cells[FIELDS];
    return split_twitter_line(line, cells) && looks_numeric(cells[FIELD_KEY_SIZE]) &&
           looks_numeric(cells[FIELD_SIZE]) && looks_numeric(cells[FIELD_TTL]) &&
           !looks_numeric(cells[FIELD_OP]);
}

static bool read_twitter_line(field_reader *fields, slice line, trace_step *step, problem *why) {
    slice cells[FIELDS];
    if (!split_twitter_line(line, cells)) {
        return FAIL(
            why, "expected timestamp,key,key_size,value_size,client_id,operation,ttl, not '%.*s'",
            EXCERPT(line));
    }
    return read_fields(fields, cells, step, why);
}

/* What a capture has around its commands: the server's greeting, and the keys that ended it. */
static bool is_terminal_noise(slice line) {
    return !is_digit(line.data[0]) && slice_is_any(slice_trimmed(line), "ok +ok ^c");
}

static bool may_be(const trace_hints *hints, trace_format format) {
    return hints->format == TRACE_UNKNOWN || hints->format == format;
}

/* How many of the three needed fields the line names. */
static int match_header(trace_reader *trace, slice line, const trace_hints *hints) {
    return may_be(hints, TRACE_CSV) && rows_split_widest(&trace->rows, line)
               ? match_trace_header(&trace->rows, hints->columns, &trace->header)
               : 0;
}

static trace_format headless_format(slice line, const trace_hints *hints) {
    if (may_be(hints, TRACE_MONITOR) && looks_like_monitor(line)) {
        return TRACE_MONITOR;
    }
    return may_be(hints, TRACE_TWITTER) && looks_like_twitter(line) ? TRACE_TWITTER : TRACE_UNKNOWN;
}

static bool start_csv(trace_reader *trace, line_position header, const trace_hints *hints,
                      problem *why) {
    slice line;
    lines_seek(trace->lines, header);
    if (lines_next(trace->lines, &line, why) != READ_OK) {
        return false;
    }
    match_header(trace, line, hints);
    if (!accept_trace_header(&trace->rows, hints->columns, &trace->header, &trace->fields, why)) {
        return lines_blame(trace->lines, why);
    }
    rows_keep_header(&trace->rows);
    rows_learn_mark(&trace->rows, trace->header.columns[FIELD_TIME]);
    rows_learn_mark(&trace->rows, trace->header.columns[FIELD_TTL]);
    trace->fields.mark = trace->rows.mark;
    trace->format = TRACE_CSV;
    return true;
}

/* A title may start with a date, but has neither a capture's brackets nor several cells. */
static bool looks_like_data(slice line) {
    size_t cells = 1;
    for (size_t i = 1; i < line.size; i++) {
        cells += is_separator(line.data[i - 1]) && !is_separator(line.data[i]);
    }
    return is_digit(line.data[0]) && (cells > 3 || slice_has(line, " ["));
}

/* What the lines before the first recognisable one turned out to be. */
typedef struct preamble {
    line_position data; /* the first that is data, perhaps damaged, and not a title */
    bool has_data, has_text;
    line_position header; /* the one that is most like a CSV header */
    int header_fields;
} preamble;

static bool settle_unrecognised(trace_reader *trace, const preamble *seen, const trace_hints *hints,
                                problem *why) {
    if (seen->header_fields >= (hints->format == TRACE_CSV ? 1 : 2)) {
        return start_csv(trace, seen->header, hints, why);
    }
    if (!seen->has_text) {
        return FAIL(why, "%s: the trace is empty", trace->lines->name);
    }
    if (hints->format == TRACE_MONITOR || hints->format == TRACE_TWITTER) {
        trace->format = hints->format;
        lines_seek(trace->lines, seen->data);
        return true;
    }
    return FAIL(why,
                "%s: not a redis-cli monitor capture, a Twitter trace, or a CSV file whose header "
                "has time, op and key; see --trace and --column",
                trace->lines->name);
}

static bool find_start(trace_reader *trace, const trace_hints *hints, problem *why) {
    preamble seen = {0};
    read_result result = READ_OK;
    for (int tried = 0; tried < MOST_TITLE_LINES && seen.header_fields < 3; tried++) {
        line_position position = trace->lines->position;
        slice line;
        if ((result = lines_next(trace->lines, &line, why)) != READ_OK) {
            break;
        }
        if (!seen.has_data && looks_like_data(line)) {
            seen.data = position;
            seen.has_data = true;
        }
        seen.has_text |= !is_terminal_noise(line);
        if ((trace->format = headless_format(line, hints)) != TRACE_UNKNOWN) {
            lines_seek(trace->lines, seen.has_data ? seen.data : position);
            return true;
        }
        int fields = match_header(trace, line, hints);
        seen.header = fields > seen.header_fields ? position : seen.header;
        seen.header_fields = fields > seen.header_fields ? fields : seen.header_fields;
    }
    return result != READ_FAILED && settle_unrecognised(trace, &seen, hints, why);
}

/* A capture does not name its server, but its first lines may hold a command that only newer ones
 * have. Meta's traces, which count repeats, are memcached's. */
static uint32_t recognise_server(trace_reader *trace) {
    if (trace->fields.has_exptimes || trace_has_column(trace, FIELD_COUNT)) {
        return KB_FOOTPRINT_MEMCACHED;
    }
    uint32_t server = KB_FOOTPRINT_REDIS;
    line_position start = trace->lines->position;
    problem ignored;
    for (slice line;
         trace->format == TRACE_MONITOR && lines_next(trace->lines, &line, &ignored) == READ_OK;) {
        uint32_t needed = oldest_server_for(line);
        server = needed > server ? needed : server;
    }
    lines_seek(trace->lines, start);
    return server;
}

/* The first of the hints that was given and means nothing in this format, or NULL. */
static const char *needless_hint(const trace_hints *hints, trace_format format) {
    for (trace_field field = 0; field < FIELDS && format != TRACE_CSV; field++) {
        if (hints->columns[field]) {
            return "--column";
        }
    }
    bool reads_cells =
        hints->time_unit || hints->ttl_unit || hints->rate.given || hints->has_exptimes;
    return reads_cells && format == TRACE_MONITOR ? "--time-unit, --ttl-unit, --rate or --exptime"
                                                  : NULL;
}

bool trace_open(trace_reader *trace, line_reader *lines, const trace_hints *hints, problem *why) {
    *trace = (trace_reader){
        .lines = lines,
        .fields = {.of = {[FIELD_TIME] = hints->time_unit, [FIELD_TTL] = hints->ttl_unit},
                   .mark = hints->mark,
                   .order = hints->order,
                   .rate = hints->rate.value,
                   .has_exptimes = hints->has_exptimes}};
    rows_open(&trace->rows, lines, hints->mark);
    bool found = find_start(trace, hints, why);
    trace->fields.has_exptimes |= trace->format == TRACE_TWITTER;
    trace->server = found ? recognise_server(trace) : KB_FOOTPRINT_REDIS;
    lines_stream(lines);
    const char *needless = found ? needless_hint(hints, trace->format) : NULL;
    return needless ? MISUSE(why, "%s: a trace in the %s format takes no %s", lines->name,
                             trace_format_names[trace->format], needless)
                    : found;
}

void trace_close(trace_reader *trace) {
    monitor_close(&trace->monitor);
    json_decref(trace->counts.skipped_by_name);
    rows_close(&trace->rows);
    free(trace->step.operations);
}

static read_result blamed(trace_reader *trace, bool is_good, problem *why) {
    return is_good || lines_blame(trace->lines, why) ? READ_OK : READ_FAILED;
}

/* A row may leave out its last cells, so only a write shows that they were cut off. */
static bool is_cut_short(const trace_reader *trace, bool is_good) {
    const row_reader *rows = &trace->rows;
    const trace_step *step = &trace->step;
    return trace->lines->unterminated && rows->cell_count < rows->header_width &&
           (!is_good || step->count == 0 || step->operations[0].kind == KB_OP_WRITE);
}

/* How databases and data frames write an empty cell. */
static bool is_null(slice cell) {
    return cell.size && !is_digit(cell.data[0]) && slice_is_any(cell, "na n/a nan null nil \\n -");
}

static read_result next_row(trace_reader *trace, problem *why) {
    read_result result = rows_next(&trace->rows, why);
    if (result != READ_OK) {
        trace->was_cut_short = trace->rows.ends_in_last_quote;
        return trace->was_cut_short ? READ_END : result;
    }
    slice cells[FIELDS];
    for (trace_field field = 0; field < FIELDS; field++) {
        cells[field] = rows_cell(&trace->rows, trace->header.columns[field]);
        if (field > FIELD_KEY && is_null(cells[field])) {
            cells[field].size = 0;
        }
    }
    bool is_good = read_fields(&trace->fields, cells, &trace->step, why);
    if (!is_good && rows_is_total(&trace->rows)) {
        step_begin(&trace->step, trace->counts.origin + trace->counts.now);
        return READ_OK;
    }
    trace->was_cut_short = is_cut_short(trace, is_good);
    return trace->was_cut_short ? READ_END : blamed(trace, is_good, why);
}

static read_result next_line(trace_reader *trace, problem *why) {
    bool is_monitor = trace->format == TRACE_MONITOR;
    slice line;
    read_result result = READ_OK;
    do {
        result = lines_next(trace->lines, &line, why);
    } while (result == READ_OK &&
             (is_monitor ? is_terminal_noise(line) : has_only_separators(line)));
    if (result != READ_OK) {
        return result;
    }
    bool is_good = is_monitor ? read_monitor_line(&trace->monitor, line, &trace->step, why)
                              : read_twitter_line(&trace->fields, line, &trace->step, why);
    trace->was_cut_short = !is_good && trace->lines->unterminated;
    return trace->was_cut_short ? READ_END : blamed(trace, is_good, why);
}

read_result trace_next(trace_reader *trace, problem *why) {
    read_result result = trace->format == TRACE_CSV ? next_row(trace, why) : next_line(trace, why);
    if (result != READ_OK) {
        return result;
    }
    for (size_t i = 0; i < trace->step.count; i++) {
        if (trace->step.operations[i].key_size > KB_MAX_KEY_SIZE) {
            return blamed(trace, FAIL(why, "a key is longer than the limit of 64 KiB"), why);
        }
    }
    traffic_count(&trace->counts, &trace->step);
    return READ_OK;
}
