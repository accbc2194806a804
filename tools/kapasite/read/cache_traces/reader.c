#include "read/cache_traces/reader.h"

#include "read/cache_traces/twitter.h"

#include <stdlib.h>

enum {
    MOST_TITLE_LINES = 100
};

const char *const trace_format_names[] = {"unknown", "monitor", "twitter", "csv"};

static bool may_be(const trace_hints *hints, trace_format format) {
    return hints->format == TRACE_UNKNOWN || hints->format == format;
}

/* How many of the three needed fields the line names. */
static int match_header(trace_reader *trace, span line, const trace_hints *hints) {
    return may_be(hints, TRACE_CSV) && rows_split_widest(&trace->rows, line)
               ? match_trace_header(&trace->rows, hints->columns, &trace->header)
               : 0;
}

static trace_format headless_format(span line, const trace_hints *hints) {
    if (may_be(hints, TRACE_MONITOR) && looks_like_monitor(line)) {
        return TRACE_MONITOR;
    }
    return may_be(hints, TRACE_TWITTER) && looks_like_twitter(line) ? TRACE_TWITTER : TRACE_UNKNOWN;
}

static bool start_csv(trace_reader *trace, line_position header, const trace_hints *hints,
                      problem *why) {
    span line;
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

/* What the lines before the first recognisable one turned out to be. */
typedef struct preamble {
    line_position data; /* the first that starts with a digit: damaged data, not a title */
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
        span line;
        if ((result = lines_next(trace->lines, &line, why)) != READ_OK) {
            break;
        }
        seen.data = !seen.has_data && is_digit(line.data[0]) ? position : seen.data;
        seen.has_data |= is_digit(line.data[0]);
        seen.has_text |= !span_is(line, "OK");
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
    lines_stream(lines);
    return found;
}

void trace_close(trace_reader *trace) {
    monitor_words_free(&trace->words);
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

static read_result next_row(trace_reader *trace, problem *why) {
    read_result result = rows_next(&trace->rows, why);
    if (result != READ_OK) {
        trace->was_cut_short = trace->rows.ends_in_last_quote;
        return trace->was_cut_short ? READ_END : result;
    }
    span cells[FIELDS];
    for (trace_field field = 0; field < FIELDS; field++) {
        cells[field] = rows_cell(&trace->rows, trace->header.columns[field]);
    }
    bool is_good = read_fields(&trace->fields, cells, &trace->step, why);
    trace->was_cut_short = is_cut_short(trace, is_good);
    return trace->was_cut_short ? READ_END : blamed(trace, is_good, why);
}

static read_result next_line(trace_reader *trace, problem *why) {
    bool is_monitor = trace->format == TRACE_MONITOR;
    span line;
    read_result result = READ_OK;
    do {
        result = lines_next(trace->lines, &line, why);
    } while (result == READ_OK &&
             (is_monitor ? span_is(span_trimmed(line), "OK") : has_only_separators(line)));
    if (result != READ_OK) {
        return result;
    }
    bool is_good = is_monitor ? read_monitor_line(&trace->words, line, &trace->step, why)
                              : read_twitter_line(&trace->fields, line, &trace->step, why);
    trace->was_cut_short = !is_good && trace->lines->unterminated;
    return trace->was_cut_short ? READ_END : blamed(trace, is_good, why);
}

read_result trace_next(trace_reader *trace, problem *why) {
    return trace->format == TRACE_CSV ? next_row(trace, why) : next_line(trace, why);
}
