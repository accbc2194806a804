#include "read/requests/columns.h"

#include "read/text/cells.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_LISTED_COLUMNS = 12
};

table_layout empty_layout(const table_tool *tool) {
    table_layout layout = {.tool = tool, .rules = {.stamps = tool->stamps, .codes = tool->codes}};
    for (role each = 0; each < ROLES; each++) {
        layout.columns[each] = NO_COLUMN;
    }
    if (tool->unit) {
        layout.rules.units[ROLE_DURATION] = time_unit_named(slice_of(tool->unit));
        layout.rules.units[ROLE_STAMP] = time_unit_named(slice_of(tool->quirk ? "" : "s"));
    }
    return layout;
}

size_t numbered_column(const char *wanted) {
    uint64_t number = 0;
    problem is_a_name;
    bool numbered = wanted && parse_count(slice_of(wanted), &number, &is_a_name);
    return numbered && number >= 1 && number <= MOST_COLUMNS ? (size_t)number - 1 : NO_COLUMN;
}

/* How well a heading fits: 0 not at all, 1 loosely, 2 squarely. */
static int fit_of(slice cell, const char *wanted) {
    heading title = heading_of(cell);
    if (wanted) {
        heading choice = heading_of(slice_of(wanted));
        bool alike = strcmp(title.name, choice.name) == 0 &&
                     (!choice.time_unit || choice.time_unit == title.time_unit);
        return slice_is(cell, wanted) ? 2 : alike;
    }
    if (speaks_of_duration(title.name)) {
        return 2;
    }
    bool is_instant = heading_is(&title, "timestamp ts epoch start end starttime endtime offset");
    return heading_is(&title, "rt rtt took") || (title.time_unit && !is_instant);
}

size_t best_column(const row_reader *rows, const char *wanted, size_t *rivals) {
    size_t best = NO_COLUMN;
    int best_fit = 0;
    for (size_t column = 0; column < rows->width; column++) {
        int fit = fit_of(rows_cell(rows, column), wanted);
        if (fit > best_fit) {
            best = column;
            best_fit = fit;
            *rivals = 0;
        }
        *rivals += fit && fit == best_fit;
    }
    return best;
}

size_t column_for(const row_reader *rows, role wanted, size_t taken) {
    size_t best = NO_COLUMN;
    int best_rank = 0;
    for (size_t column = 0; column < rows->width; column++) {
        meaning means = meaning_of(rows_cell(rows, column));
        if (means.role == wanted && means.rank > best_rank && column != taken) {
            best = column;
            best_rank = means.rank;
        }
    }
    return best;
}

bool ask_for_column(const row_reader *rows, const char *trouble, const char *option, problem *why) {
    char *listed = NULL;
    for (size_t column = 0; column < rows->width && column < MOST_LISTED_COLUMNS; column++) {
        append(&listed, "%s'%.*s'", column ? ", " : "", EXCERPT(rows_cell(rows, column)));
    }
    problem_set(
        why, STATUS_FAILED, "%s among %s%s; choose with %s NAME or %s NUMBER%s", trouble,
        listed ? listed : "these", rows->width > MOST_LISTED_COLUMNS ? ", ..." : "", option, option,
        rows->width == 2 ? ", and --count-column if the other counts requests"
        : rows->separator == ' ' || rows->separator == '|' ? ", or describe a log with --log-format"
                                                           : "");
    free(listed);
    return lines_blame(rows->lines, why);
}

static void assign_stamp(const row_reader *rows, table_layout *layout) {
    size_t *stamp = &layout->columns[ROLE_STAMP];
    *stamp = layout->tool->stamp ? rows_column(rows, layout->tool->stamp) : *stamp;
    *stamp = *stamp == NO_COLUMN ? layout->columns[ROLE_END] : *stamp;
    *stamp = *stamp == NO_COLUMN ? layout->columns[ROLE_DATE] : *stamp;
    if (layout->columns[ROLE_DURATION] != NO_COLUMN || *stamp == layout->columns[ROLE_END]) {
        layout->columns[ROLE_END] = NO_COLUMN;
    }
    layout->rules.units[ROLE_END] = meaning_of(rows_cell(rows, layout->columns[ROLE_END])).unit;
    meaning means = meaning_of(rows_cell(rows, *stamp));
    layout->rules.stamps = means.stamps ? means.stamps : layout->rules.stamps;
    layout->rules.units[ROLE_STAMP] = means.unit ? means.unit : layout->rules.units[ROLE_STAMP];
}

static void doubt_weight(file_account *account, slice name) {
    account_doubt(account,
                  "took each row for one request; if '%.*s' counts a row's requests, "
                  "add --count-column '%.*s'",
                  EXCERPT(name), EXCERPT(name));
}

/* "retry_count" is a fact about one request, but "trace_count" may stand for many. */
static void doubt_unknown_counts(const row_reader *rows, file_account *account) {
    for (size_t column = 0; column < rows->width; column++) {
        heading title = heading_of(rows_cell(rows, column));
        if (strstr(title.name, "count") && !strstr(title.name, "country") &&
            !strstr(title.name, "account")) {
            doubt_weight(account, rows_cell(rows, column));
            return;
        }
    }
}

/* A name such as "hits" or "n" may as well be a fact about one request, where rows have an id or a
 * timestamp. Either way, the user is told. */
static void judge_count(const row_reader *rows, file_account *account, table_layout *layout) {
    size_t *count = &layout->columns[ROLE_COUNT];
    slice name = rows_cell(rows, *count);
    layout->is_sure_count = meaning_of(name).rank == RANK_EXACT;
    bool has_single_requests =
        layout->columns[ROLE_STAMP] != NO_COLUMN || rows_column(rows, "id") != NO_COLUMN;
    if (*count == NO_COLUMN && !has_single_requests && layout->tool == &plain_table) {
        doubt_unknown_counts(rows, account);
    }
    if (*count == NO_COLUMN || layout->is_sure_count || rows->width == 2) {
        return;
    }
    if (has_single_requests) {
        *count = NO_COLUMN;
        doubt_weight(account, name);
    } else {
        account_doubt(account,
                      "took '%.*s' for a count of each row's requests, unless it numbers the rows; "
                      "if it is not, "
                      "add --count-column none",
                      EXCERPT(name));
    }
}

static bool assign_count(const row_reader *rows, request_sink *sink, table_layout *layout,
                         problem *why) {
    const char *wanted = sink->hints->count_column;
    size_t *count = &layout->columns[ROLE_COUNT];
    size_t rivals = 0;
    if (!wanted) {
        *count = layout->tool == &plain_table ? *count : NO_COLUMN;
        judge_count(rows, sink->account, layout);
        return true;
    }
    *count = numbered_column(wanted);
    *count = *count == NO_COLUMN ? best_column(rows, wanted, &rivals) : *count;
    return *count < rows->width || slice_is(slice_of(wanted), "none") ||
           ask_for_column(rows, "--count-column matches nothing", "--count-column", why);
}

static bool names_a_statistic(slice cell) {
    heading title = heading_of(cell);
    slice name = slice_of(title.name);
    return slice_has(name, "avg") || slice_has(name, "average") || slice_has(name, "mean") ||
           slice_has(name, "median") || slice_has(name, "p50") || slice_has(name, "p9");
}

static bool names_a_sum(slice cell) {
    heading title = heading_of(cell);
    return strstr(title.name, "total") || strstr(title.name, "sum");
}

bool assign_columns(const row_reader *rows, request_sink *sink, table_layout *layout,
                    problem *why) {
    size_t duration = layout->columns[ROLE_DURATION];
    slice cell = rows_cell(rows, duration);
    for (role each = ROLE_UPSTREAM; each < ROLES; each++) {
        layout->columns[each] = column_for(rows, each, duration);
    }
    layout->columns[ROLE_KIND] = rows_column(rows, layout->tool->kind);
    if (layout->tool->quirk == QUIRK_K6 && rows_column(rows, "name") != NO_COLUMN) {
        layout->columns[ROLE_NAME] = rows_column(rows, "name");
    }
    const unit **units = layout->rules.units;
    units[ROLE_DURATION] =
        heading_of(cell).time_unit ? heading_of(cell).time_unit : units[ROLE_DURATION];
    assign_stamp(rows, layout);
    sink->account->field = cell.size ? formatted("%.*s", EXCERPT(cell)) : NULL;
    if (names_a_statistic(cell)) {
        account_doubt(sink->account,
                      "'%.*s' sums up many requests in each row, so their spread is lost",
                      EXCERPT(cell));
    }
    bool is_assigned = assign_count(rows, sink, layout, why);
    if (layout->columns[ROLE_COUNT] != NO_COLUMN && names_a_sum(cell)) {
        account_doubt(sink->account,
                      "took '%.*s' for the time of each request that a row counts; if it is their "
                      "sum, give a column of means with --column",
                      EXCERPT(cell));
    }
    return is_assigned;
}
