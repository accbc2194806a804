/* A header is a line that names a column of durations and has a duration under that name, so a
 * title that mentions latency is passed over. Failing that, the first line with a number in it is
 * the first row of data, and the line above it, if any, is the header. */
#include "read/requests/layout.h"

#include "read/requests/separators.h"
#include "read/text/cells.h"

typedef struct header_search {
    row_reader *rows;
    request_sink *sink;
    const char *wanted;
    bool is_spaced;
    line_position above, data; /* the first row of data, and the line before it */
    size_t lines_above;
    bool has_data;
    bool has_unsplit_line; /* as one with a stray quote is */
} header_search;

static bool split_line(const header_search *search, slice line) {
    return search->is_spaced ? rows_split(search->rows, line, ' ')
                             : rows_split_widest(search->rows, line);
}

static slice line_at(line_reader *lines, line_position position) {
    slice line;
    problem met_again_later;
    lines_seek(lines, position);
    return lines_next(lines, &line, &met_again_later) == READ_OK ? line : slice_of("");
}

/* Makes the line at `position` the latest row. */
static bool split_line_at(const header_search *search, line_position position) {
    return split_line(search, line_at(search->rows->lines, position));
}

static bool is_stamp(slice cell) {
    instant stamp;
    date_order order = ORDER_UNKNOWN;
    return read_instant(cell, &order, &stamp);
}

/* Timestamps count only in a row that has no other number. */
static size_t count_numbers(const row_reader *rows, size_t *last) {
    size_t counts[2] = {0, 0};
    size_t lasts[2] = {NO_COLUMN, NO_COLUMN};
    for (size_t column = 0; column < rows->width; column++) {
        slice cell = rows_cell(rows, column);
        if (looks_numeric(cell)) {
            counts[is_stamp(cell)]++;
            lasts[is_stamp(cell)] = column;
        }
    }
    *last = lasts[counts[0] == 0];
    return counts[counts[0] == 0];
}

/* What stands where a time is missing. It is data, though bad, and never a heading. */
static bool is_placeholder(slice cell) {
    return slice_is_any(cell, "n/a #n/a na nan null none nil inf - ? timeout error failed");
}

/* Under a heading with a unit, any text short of another header may be a bad row. */
static bool has_duration_below(const header_search *search, size_t column) {
    row_reader *rows = search->rows;
    line_position start = rows->lines->position;
    bool is_sure = heading_of(rows_cell(rows, column)).time_unit;
    size_t width = rows->width;
    size_t rivals = 0;
    problem met_again_later;
    bool found = false;
    while (!found && rows_next(rows, &met_again_later) == READ_OK) {
        slice cell = rows_cell(rows, column);
        amount time;
        found = looks_numeric(cell) || time_unit_named(cell) || is_placeholder(cell) ||
                read_stopwatch(cell, &time);
        if (cell.size && (!is_sure || rows->width > width ||
                          best_column(rows, search->wanted, &rivals) != NO_COLUMN)) {
            break;
        }
    }
    lines_seek(rows->lines, start);
    return found;
}

static bool check_choice(const header_search *search, size_t rivals, const table_layout *layout,
                         problem *why) {
    const row_reader *rows = search->rows;
    if (layout->columns[ROLE_DURATION] >= rows->width) {
        return ask_for_column(
            rows, search->wanted ? "--column matches nothing" : "cannot tell the latency column",
            "--column", why);
    }
    return rivals == 1 ||
           ask_for_column(rows, "more than one column could be the latency", "--column", why);
}

static bool adopt_header(const header_search *search, table_layout *layout, problem *why) {
    layout->width = search->rows->cell_count;
    rows_keep_header(search->rows);
    return assign_columns(search->rows, search->sink, layout, why);
}

/* A tool's own column, unless the user wants another. For k6, a name may be a metric's. */
static size_t tool_column(const header_search *search, const table_tool *tool, size_t *rivals) {
    size_t column = numbered_column(search->wanted);
    if (column == NO_COLUMN && search->wanted) {
        column = best_column(search->rows, search->wanted, rivals);
    }
    bool is_own = !search->wanted || (column == NO_COLUMN && tool->quirk == QUIRK_K6);
    return is_own ? rows_column(search->rows, tool->duration) : column;
}

/* Of "value,count", the one that is not the count. */
static size_t column_beside_count(const row_reader *rows) {
    size_t count = rows->width == 2 ? column_for(rows, ROLE_COUNT, NO_COLUMN) : NO_COLUMN;
    bool is_sure = meaning_of(rows_cell(rows, count)).rank == RANK_EXACT;
    return is_sure ? 1 - count : NO_COLUMN;
}

/* Whether the latest row, which is at `position`, is a header that names the durations. */
static bool is_named_header(const header_search *search, line_position position,
                            table_layout *layout, size_t *rivals) {
    size_t *duration = &layout->columns[ROLE_DURATION];
    size_t unused = 0;
    *layout = empty_layout(tool_of_header(search->rows));
    *rivals = 1;
    if (layout->tool != &plain_table) {
        *duration = tool_column(search, layout->tool, rivals);
        return true;
    }
    *duration = best_column(search->rows, search->wanted, rivals);
    if (*duration == NO_COLUMN && !search->wanted) {
        *rivals = 1;
        *duration = column_beside_count(search->rows);
    }
    return *duration != NO_COLUMN && !count_numbers(search->rows, &unused) &&
           has_duration_below(search, *duration) && split_line_at(search, position);
}

/* Makes the first row of data the latest row, and keeps a lone "12,5" in one piece. */
static bool split_bare_data(const header_search *search, bool has_heading, problem *why) {
    row_reader *rows = search->rows;
    const file_hints *hints = search->sink->hints;
    lines_seek(rows->lines, search->data);
    two_numbers verdict = judge_bare_lines(rows->lines);
    slice line = slice_trimmed(line_at(rows->lines, search->data));
    if (search->is_spaced || !looks_numeric(line) || verdict == TWO_COLUMNS ||
        (search->wanted && numbered_column(search->wanted) != 0) || hints->count_column) {
        split_line(search, line);
        return true;
    }
    bool is_settled = hints->mark || (has_heading && !search->wanted);
    if (verdict == ONE_OR_TWO && !is_settled && search->wanted) {
        rows_split(rows, line, slice_has(line, ",") ? ',' : ' ');
        return true;
    }
    if (verdict == ONE_OR_TWO && !is_settled) {
        problem_set(why, STATUS_FAILED,
                    "'%.*s' may be two columns or one number; add --column 2 (or 1) for columns, "
                    "or --decimal comma for one number",
                    EXCERPT(line));
        return lines_blame(rows->lines, why);
    }
    if (verdict == PROBABLY_ONE_NUMBER && !is_settled) {
        account_doubt(search->sink->account,
                      "read '%.*s' as one number; if it is two columns, add --column 2",
                      EXCERPT(line));
    }
    rows_split(rows, line, '\t');
    return true;
}

/* Makes the first row of data the latest row, and says whether the line above can be its header. */
static bool split_first_data(const header_search *search, bool *has_header, problem *why) {
    const row_reader *rows = search->rows;
    size_t above = search->lines_above && split_line_at(search, search->above) ? rows->width : 0;
    bool is_split = (above > 1 && split_line_at(search, search->data) && rows->width == above) ||
                    split_bare_data(search, above == 1, why);
    *has_header = above >= rows->width;
    return is_split;
}

/* What the first row of data shows by itself. */
static table_layout layout_of_data(const header_search *search) {
    const row_reader *rows = search->rows;
    table_layout layout = empty_layout(&plain_table);
    size_t *duration = &layout.columns[ROLE_DURATION];
    layout.width = rows->cell_count;
    layout.columns[ROLE_COUNT] = numbered_column(search->sink->hints->count_column);
    if (search->wanted || count_numbers(rows, duration) != 1) {
        *duration = numbered_column(search->wanted);
    }
    if (rows->width == 1 && !search->wanted) {
        *duration = 0;
    }
    layout.columns[ROLE_STAMP] = *duration && is_stamp(rows_cell(rows, 0)) ? 0 : NO_COLUMN;
    return layout;
}

/* Text above a list may be a title, or may be rows that had no time. */
static void doubt_lines_above(const header_search *search, bool has_header) {
    slice line = slice_trimmed(line_at(search->rows->lines, search->above));
    heading title = heading_of(line);
    if (search->lines_above > 1 ||
        (search->lines_above && !(has_header && (title.time_unit || meaning_of(line).role ||
                                                 heading_is(&title, "value values sample x"))))) {
        account_doubt(search->sink->account,
                      "took %zu line%s above the first number, such as '%.*s', for a heading",
                      search->lines_above, search->lines_above == 1 ? "" : "s", EXCERPT(line));
    }
}

static bool use_implied_header(const header_search *search, const char *header,
                               table_layout *layout, problem *why) {
    size_t width = search->rows->cell_count;
    size_t rivals = 1;
    rows_split(search->rows, slice_of(header), ',');
    *layout = empty_layout(tool_of_header(search->rows));
    layout->width = width;
    layout->columns[ROLE_DURATION] = tool_column(search, layout->tool, &rivals);
    return (layout->columns[ROLE_DURATION] < width || check_choice(search, rivals, layout, why)) &&
           assign_columns(search->rows, search->sink, layout, why);
}

static bool use_unnamed_column(const header_search *search, bool has_header, table_layout *layout,
                               problem *why) {
    size_t rivals = 1;
    bool is_list = search->rows->width == 1;
    *layout = layout_of_data(search);
    if (has_header && split_line_at(search, search->above)) {
        /* A named column with a bad first cell is an error to report, not a reason to read another.
         */
        size_t named = best_column(search->rows, search->wanted, &rivals);
        size_t *duration = &layout->columns[ROLE_DURATION];
        *duration = named == NO_COLUMN ? *duration : named;
    }
    bool is_chosen = check_choice(search, rivals, layout, why) &&
                     (!has_header || adopt_header(search, layout, why));
    if (is_list || !has_header) {
        doubt_lines_above(search, has_header);
    }
    return is_chosen;
}

static bool choose_without_names(const header_search *search, table_layout *layout, problem *why) {
    row_reader *rows = search->rows;
    bool has_header = false;
    if (!split_first_data(search, &has_header, why)) {
        return false;
    }
    char separator = rows->separator;
    const char *implied = has_header ? NULL : header_implied_by(rows);
    bool is_chosen = implied ? use_implied_header(search, implied, layout, why)
                             : use_unnamed_column(search, has_header, layout, why);
    rows_use_separator(rows, separator);
    lines_seek(rows->lines, search->data);
    return is_chosen;
}

static void note_row(header_search *search, slice line, line_position position) {
    size_t unused = 0;
    search->has_unsplit_line |= search->rows->cell_count == 0 && slice_trimmed(line).size;
    if (search->has_data || search->rows->width == 0 || slice_skip(&line, "# ")) {
        return;
    }
    if (count_numbers(search->rows, &unused) ||
        (search->rows->width == 1 && is_placeholder(rows_cell(search->rows, 0)))) {
        search->data = position;
        search->has_data = true;
    } else {
        search->above = position;
        search->lines_above++;
    }
}

/* For arrivals, any header with a timestamp will do, or a row that starts with one. */
static bool is_arrivals_start(const header_search *search, line_position position,
                              table_layout *layout) {
    row_reader *rows = search->rows;
    problem has_no_counts;
    size_t rivals = 0;
    *layout = empty_layout(&plain_table);
    if (tool_of_header(rows) != &plain_table || header_implied_by(rows)) {
        return false;
    }
    assign_columns(rows, search->sink, layout, &has_no_counts);
    size_t *stamp = &layout->columns[ROLE_STAMP];
    size_t named = search->wanted ? best_column(rows, search->wanted, &rivals) : NO_COLUMN;
    *stamp = meaning_of(rows_cell(rows, named)).role == ROLE_DURATION || named == NO_COLUMN ? *stamp
                                                                                            : named;
    if (*stamp != NO_COLUMN) {
        rows_keep_header(rows);
    } else if (is_stamp(rows_cell(rows, 0)) ||
               (rows->width == 1 && !search->lines_above && looks_numeric(rows_cell(rows, 0)))) {
        *stamp = 0;
        lines_seek(rows->lines, position);
    }
    const unit **bare = &layout->rules.units[ROLE_STAMP];
    *bare = *bare ? *bare : search->sink->hints->unit;
    return *stamp != NO_COLUMN;
}

/* A header with a start and an end, both of which the next row has, needs no duration. */
static bool is_interval_header(const header_search *search, line_position position,
                               bool *has_bare_ends) {
    row_reader *rows = search->rows;
    size_t end = column_for(rows, ROLE_END, NO_COLUMN);
    size_t start = end == NO_COLUMN ? NO_COLUMN : column_for(rows, ROLE_STAMP, NO_COLUMN);
    meaning means = meaning_of(rows_cell(rows, start));
    size_t rivals = 0;
    problem met_again_later;
    if (search->wanted || means.stamps != STAMP_START ||
        best_column(rows, NULL, &rivals) != NO_COLUMN) {
        return false;
    }
    bool has_row = rows_next(rows, &met_again_later) == READ_OK;
    bool has_stamps = is_stamp(rows_cell(rows, start)) && is_stamp(rows_cell(rows, end));
    bool has_numbers = looks_numeric(rows_cell(rows, start)) && looks_numeric(rows_cell(rows, end));
    *has_bare_ends = !has_stamps && !means.unit && !search->sink->hints->unit;
    return split_line_at(search, position) && has_row && (has_stamps || has_numbers);
}

bool starts_with_header(line_reader *lines) {
    line_position start = lines->position;
    slice line = line_at(lines, start);
    row_reader rows;
    size_t unused = 0;
    rows_open(&rows, lines, MARK_UNKNOWN);
    bool found = !slice_has(line, "=") && !slice_has(line, ":") && rows_split_widest(&rows, line) &&
                 rows.width > 1 && !count_numbers(&rows, &unused) &&
                 column_for(&rows, ROLE_DURATION, NO_COLUMN) != NO_COLUMN;
    rows_close(&rows);
    lines_seek(lines, start);
    return found;
}

bool find_table_layout(row_reader *rows, request_sink *sink, table_layout *layout, problem *why) {
    header_search search = {.rows = rows, .sink = sink, .wanted = sink->hints->column};
    search.is_spaced = is_spaced_table(rows, numbered_column(search.wanted) != NO_COLUMN);
    read_result result = READ_OK;
    for (int tried = 0; tried < HEADER_SEARCH_LINES; tried++) {
        line_position position = rows->lines->position;
        slice line;
        size_t rivals = 0;
        bool has_bare_ends = false;
        if ((result = lines_next(rows->lines, &line, why)) != READ_OK) {
            break;
        }
        split_line(&search, line);
        if (sink->hints->only_arrivals && is_arrivals_start(&search, position, layout)) {
            return true;
        }
        if (is_interval_header(&search, position, &has_bare_ends)) {
            *layout = empty_layout(&plain_table);
            return has_bare_ends ? FAIL(why,
                                        "%s: nothing says what unit its starts and ends are in; "
                                        "add --unit ms (or s, us, ns)",
                                        rows->lines->name)
                                 : adopt_header(&search, layout, why);
        }
        note_row(&search, line, position);
        if (is_named_header(&search, position, layout, &rivals)) {
            return check_choice(&search, rivals, layout, why) && adopt_header(&search, layout, why);
        }
    }
    if (result == READ_FAILED) {
        return false;
    }
    if (search.has_data) {
        return choose_without_names(&search, layout, why);
    }
    return FAIL(why, "%s: found no latencies: %s", rows->lines->name,
                search.lines_above || search.has_unsplit_line
                    ? "no line near the start is a row of numbers, or a request in "
                      "a known form; for a log, give --log-format"
                    : "it is empty");
}
