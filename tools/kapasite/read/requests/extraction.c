#include "read/requests/extraction.h"

#include "base/memory.h"
#include "base/show.h"
#include "read/requests/account.h"
#include "read/requests/columns.h"
#include "read/requests/parts.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    TELLING_GAPS = 20,
    ROWS_BEFORE_CHECK = 20000 /* enough to refuse a wrong reading without going on to the end */
};

#define FINE_RESOLUTION 0.0011 /* a clock at least this fine is taken at its word */
#define MUCH_OF_THE_TIME 0.2
#define PROXY_OVERHEAD 0.002 /* with the rounding of two clocks */

typedef struct extraction {
    record_reader *records;
    request_sink *sink;
    column_plan plan;
    role roles[ROLES]; /* that the plan has, up to ROLE_NONE */
    void *state;       /* the format's */
    omission stand_in; /* the rows that are the requests, in a file that has no better */

    /* The latest row, and the shape of the latest request's, by which to know one that is cut. */
    fields row;
    instant stamp; /* its seconds are NAN if it has none */
    size_t last_stamp_size, last_decimals;

    size_t most_whole_digits; /* of the durations that have no mark at all */
    bool has_upstream;        /* a request so far was timed in a server behind a proxy */
    double proxied, outside_upstream, queued, untimed_failures;

    held_spans spans;
    logged_steps steps;
} extraction;

/* ---- Whether a row is a request ---- */

static bool ends_line(const fields *row, slice value) {
    return value.size && value.data + value.size == row->line.data + row->line.size;
}

/* For a last line with no end. A person may leave out a row's last cells, but a tool does so only
 * when it is stopped. */
static bool is_cut_short(const extraction *reader) {
    const column_plan *plan = &reader->plan;
    const record_reader *records = reader->records;
    slice duration = reader->row.of[ROLE_DURATION];
    slice stamp = reader->row.of[ROLE_STAMP];
    if (plan->is_table) {
        size_t cells = records->table.rows.cell_count;
        return plan->of[ROLE_DURATION] && cells < records->table.width &&
               (plan->format->signs || cells <= plan->of[ROLE_DURATION]->place + 1);
    }
    if (!reader->sink->sent || records->syntax == SYNTAX_JSON) {
        return reader->sink->sent && !records->pairs.count;
    }
    if (!records->pairs.count || (!stamp.data && reader->last_stamp_size) ||
        (ends_line(&reader->row, stamp) && stamp.size < reader->last_stamp_size) ||
        (ends_line(&reader->row, duration) && plan->decimals > decimals_of(duration))) {
        return true;
    }
    if (ends_line(&reader->row, duration) && is_digit(duration.data[duration.size - 1]) &&
        (reader->last_decimals == 0 || decimals_of(duration) < reader->last_decimals)) {
        account_doubt(reader->sink->account,
                      "its last line has no end, so the '%.*s' there may be cut short",
                      EXCERPT(duration));
    }
    return false;
}

/* Where requests have a status, or a method or a path, a line with none times something else. */
static bool lacks_details(const extraction *reader) {
    const column *const *columns = reader->plan.of;
    const slice *values = reader->row.of;
    if (values[ROLE_STATUS].data || values[ROLE_VERDICT].data || values[ROLE_GRPC_STATUS].data ||
        values[ROLE_ERROR].size) {
        return false;
    }
    if (columns[ROLE_STATUS] && columns[ROLE_STATUS]->successes) {
        return true;
    }
    return (columns[ROLE_REQUEST] || columns[ROLE_METHOD] || columns[ROLE_NAME]) &&
           !values[ROLE_REQUEST].data && !values[ROLE_METHOD].data && !values[ROLE_NAME].data &&
           is_mostly_named(&reader->records->pairs);
}

/* What can be told before any value is parsed. */
static omission judge_form(const extraction *reader) {
    const column_plan *plan = &reader->plan;
    const record_reader *records = reader->records;
    const slice *values = reader->row.of;
    if (records->lines->unterminated && records->reason != OMIT_TOTAL && is_cut_short(reader)) {
        return OMIT_CUT_SHORT;
    }
    if (!records->pairs.count) {
        /* The user's format may be one that the server took up part way. */
        bool is_before_format = reader->sink->hints->log_format && !reader->sink->sent;
        if (plan->is_table || is_before_format || !looks_timed(records)) {
            return records->reason;
        }
        bool lacks_path = plan->format == &sentence_format && !slice_has(records->line, "/");
        return lacks_path ? OMIT_NO_STATUS : OMIT_UNREAD;
    }
    if (plan->kind.size && (!is_of_kind(values[ROLE_KIND], plan->kind) ||
                            (plan->of[ROLE_DURATION] && !values[ROLE_DURATION].data))) {
        return values[ROLE_KIND].data && plan->format->is_load_tester ? OMIT_OTHER_METRIC
                                                                      : OMIT_NOT_REQUEST;
    }
    if (lacks_details(reader)) {
        if (!values[ROLE_DURATION].data) {
            return OMIT_NOT_REQUEST;
        }
        return is_mostly_named(&records->pairs) ? OMIT_NO_STATUS : OMIT_UNREAD;
    }
    if (plan->of[ROLE_DURATION] && !values[ROLE_DURATION].data &&
        (wants_durations(reader->sink->hints) || plan->format->signs)) {
        if (looks_timed(records)) {
            return OMIT_UNREAD;
        }
        return records->syntax == SYNTAX_TEMPLATE ? OMIT_NO_DURATION : OMIT_NOT_REQUEST;
    }
    return OMIT_NONE;
}

/* A spreadsheet's sum may have no label, and a series may have a row for all routes together. */
static bool is_total(const extraction *reader, const request *found) {
    const file_account *account = reader->sink->account;
    if (account->series) {
        return slice_is(found->name, "total");
    }
    return reader->plan.is_table && !reader->records->pairs.items[0].value.size &&
           reader->sink->sent > 2 && found->duration > 0 &&
           fabs(found->duration / account->total_duration - 1) < 1e-6;
}

/* A request counts once: on the server's side, and not as the connection that carried it. */
static omission judge_request(const extraction *reader, const request *found) {
    const slice *values = reader->row.of;
    slice line = values[ROLE_REQUEST];
    slice error = values[ROLE_ERROR];
    bool has_no_answer =
        reader->plan.is_http && !found->status && status_in(values[ROLE_STATUS]) == 0;
    /* Servers log a connection that sent no request with "-" or <BADREQ> in its place. */
    bool is_blank =
        line.data ? is_untimed(line) || slice_is(line, "- - -") || slice_skip(&line, "<BADREQ>")
                  : has_no_answer && values[ROLE_METHOD].data && is_untimed(values[ROLE_METHOD]);
    if (reader->plan.is_http && is_blank && !reader->plan.format->is_load_tester &&
        !found->method.size) {
        return has_no_answer ? OMIT_CONNECTION : OMIT_NOT_REQUEST;
    }
    /* One that timed out later did hold a worker, and stays. */
    if (reader->plan.format->is_load_tester && has_no_answer && error.data &&
        wants_durations(reader->sink->hints) &&
        (found->duration == 0 || slice_has(error, "dial") || slice_has(error, "refused") ||
         slice_has(error, "no such host"))) {
        return OMIT_NOT_CONNECTED;
    }
    if (is_total(reader, found)) {
        return OMIT_TOTAL;
    }
    if (is_inner_step(&reader->steps, &reader->row)) {
        return OMIT_PART;
    }
    if (found->is_long_lived) {
        return OMIT_CONNECTION;
    }
    return side_of(values[ROLE_SIDE]) == SIDE_CLIENT ? OMIT_CLIENT_SIDE : OMIT_NONE;
}

/* A field that is known only by its place may have moved. */
static omission judge_values(const extraction *reader, const request *found) {
    const file_hints *hints = reader->sink->hints;
    slice text = reader->row.of[ROLE_DURATION];
    if (!wants_durations(hints)) {
        omission of_weight = isnan(found->weight) ? OMIT_NO_DURATION : OMIT_NONE;
        return isnan(found->start) ? OMIT_NO_START : of_weight;
    }
    if (!isnan(found->duration)) {
        return OMIT_NONE;
    }
    bool may_have_moved = reader->plan.decimals && !hints->column && looks_timed(reader->records);
    bool is_unreadable = text.size && text.data[0] != '-' && !slice_has(text, "-1") &&
                         !slice_is_any(text, "skipped failed null");
    return may_have_moved || is_unreadable ? OMIT_UNREAD : OMIT_NO_DURATION;
}

/* ---- A row's values ---- */

/* 1.172 among whole numbers such as 980 is a spreadsheet's 1172, or else a very short time. */
static bool choose_mark(extraction *reader, slice cell, decimal_mark *mark, problem *why) {
    column_plan *plan = &reader->plan;
    *mark = plan->mark;
    if (plan->mark || is_whole_number(cell)) {
        reader->most_whole_digits =
            cell.size > reader->most_whole_digits ? cell.size : reader->most_whole_digits;
        return true;
    }
    /* Spreadsheets separate with semicolons exactly where the comma is the decimal mark. */
    *mark = reader->records->table.rows.separator == ';' ? MARK_PROBABLY_COMMA : MARK_UNKNOWN;
    if (!depends_on_mark(cell)) {
        plan->mark = mark_shown_by(cell) == MARK_POINT ? MARK_POINT : MARK_UNKNOWN;
        return true;
    }
    bool is_dotted = slice_has(cell, ".");
    bool is_always_whole = plan->format->whole_unit && !plan->format->decimal_unit;
    if (is_always_whole && reader->most_whole_digits) {
        *mark = is_dotted ? MARK_COMMA : MARK_POINT;
        return true;
    }
    return (!is_always_whole && reader->most_whole_digits < 3 && !(is_dotted && *mark)) ||
           FAIL(why,
                "the mark in '%.*s' may be for thousands or for decimals; add --decimal %s for "
                "thousands, or --decimal %s",
                EXCERPT(cell), is_dotted ? "comma" : "point", is_dotted ? "point" : "comma");
}

/* Protocol Buffers and Rust write {"seconds": 1, "nanos": 5}, or "secs", and may leave out a 0. */
static double whole_seconds(const extraction *reader) {
    const pair_list *pairs = &reader->records->pairs;
    slice prefix = reader->plan.nanos_prefix;
    amount time;
    for (size_t i = 0; prefix.size && i < pairs->count; i++) {
        slice key = pairs->items[i].key;
        if (key.size > prefix.size && slice_equals((slice){key.data, prefix.size}, prefix) &&
            slice_is_any(slice_after(key, prefix.size), "seconds secs") &&
            read_logged_time(pairs->items[i].value, MARK_POINT, &time)) {
            return time.number;
        }
    }
    return 0;
}

/* In a table, a cell that is not a time is an error. A log has lines of all sorts. */
static bool read_duration(extraction *reader, double *seconds, problem *why) {
    const column_plan *plan = &reader->plan;
    slice text = reader->row.of[ROLE_DURATION];
    decimal_mark mark = reader->sink->hints->mark ? reader->sink->hints->mark : MARK_POINT;
    amount time;
    if (is_untimed(text)) {
        return true;
    }
    if (plan->is_table) {
        if (!choose_mark(reader, text, &mark, why) ||
            !(read_time_amount(text, mark, &time, why) || read_logged_time(text, mark, &time))) {
            return false;
        }
    } else if (!read_logged_time(text, mark, &time) ||
               (plan->decimals && is_digit(text.data[0]) && decimals_of(text) != plan->decimals)) {
        return true;
    }
    const unit *given = time.unit;
    if (!given) {
        given = plan->of[ROLE_UNIT] ? time_unit_named(reader->row.of[ROLE_UNIT]) : plan->bare;
    }
    *seconds = time.number * (given ? given->size : 0) + whole_seconds(reader);
    return given || time.number == 0 ||
           FAIL(why, "nothing says what unit '%.*s' is in; add --unit ms (or s, us, ns)",
                EXCERPT(text));
}

/* A part of the duration, in the same unit unless it names its own; NAN if there is none. */
static double part_of_duration(const extraction *reader, role which) {
    amount time;
    if (!read_logged_time(reader->row.of[which], MARK_POINT, &time)) {
        return (double)NAN;
    }
    const unit *given = time.unit ? time.unit : reader->plan.of[which]->means.unit;
    given = given ? given : reader->plan.bare;
    return given ? time.number * given->size : (double)NAN;
}

static bool read_times(extraction *reader, request *found, problem *why) {
    column_plan *plan = &reader->plan;
    fields *row = &reader->row;
    instant end;
    if (!read_duration(reader, &found->duration, why)) {
        found->duration = (double)NAN;
        if (wants_durations(reader->sink->hints)) {
            return false;
        }
    }
    if (!plan->of[ROLE_STAMP] && !plan->is_table) {
        /* What follows the duration may be a statement, with dates of its own. */
        size_t before = (uintptr_t)row->of[ROLE_DURATION].data - (uintptr_t)row->line.data;
        row->of[ROLE_STAMP] = find_timestamp(
            (slice){row->line.data, before < row->line.size ? before : row->line.size});
    }
    if (!read_stamp(row, ROLE_STAMP, &plan->clock, &reader->stamp)) {
        stamp_reader day_first = {.order = ORDER_DAY_FIRST};
        bool is_ambiguous = !plan->clock.order && read_stamp(row, ROLE_STAMP, &day_first, &end);
        reader->stamp.seconds = (double)NAN;
        return !is_ambiguous || (reader->sink->hints->use == FOR_TIMES && !plan->is_interval) ||
               FAIL(why,
                    "'%.*s' may start with its day or its month; add --date-order dmy or "
                    "--date-order mdy",
                    EXCERPT(row->of[ROLE_STAMP]));
    }
    found->start = reader->stamp.seconds;
    if (plan->is_interval && read_stamp(row, ROLE_END, &plan->clock, &end) &&
        end.seconds >= found->start) {
        found->duration = round((end.seconds - found->start) * 1e6) / 1e6;
    }
    return true;
}

/* "12.5", or as Grafana shows it, "1.2K req/s". A gap in the series is NAN. */
static bool read_rate(const extraction *reader, const column *from, double *rate, problem *why) {
    slice cell = value_in(&reader->plan, &reader->records->pairs, from);
    slice rest = cell;
    decimal_mark mark = reader->sink->hints->mark ? reader->sink->hints->mark : from->mark;
    double number = 0;
    if (is_untimed(cell) || slice_is_any(cell, "null nan n/a undefined")) {
        return true;
    }
    number_result result = take_number(&rest, mark, &number);
    rest = slice_trimmed(rest);
    number *= slice_skip(&rest, "k") ? 1e3 : 1;
    meaning suffix = meaning_of(slice_trimmed(rest));
    if (result != NUMBER_OK || (slice_trimmed(rest).size && suffix.role != ROLE_RATE)) {
        return read_amount(cell, mark, NULL, &(amount){0}, why);
    }
    number /= suffix.role == ROLE_RATE ? suffix.period : from->means.period;
    *rate = number + (isnan(*rate) ? 0 : *rate);
    return *rate <= MOST_WEIGHT || FAIL(why, "'%.*s' is too much to be a rate", EXCERPT(cell));
}

/* Weights with a fraction or a percent sign are shares. */
static bool read_weight(extraction *reader, double *weight, problem *why) {
    const column_plan *plan = &reader->plan;
    file_account *account = reader->sink->account;
    slice cell = reader->row.of[ROLE_COUNT];
    if (account->series >= SERIES_OF_RATES) {
        *weight = (double)NAN;
        EACH_COLUMN(each, plan) {
            bool is_added =
                plan->sums_rates ? holds_amounts(plan, each) : each == plan->of[ROLE_RATE];
            if (is_added && !read_rate(reader, each, weight, why)) {
                return false;
            }
        }
        return true;
    }
    if (account->series && is_untimed(cell)) {
        *weight = (double)NAN;
        return true;
    }
    /* "1.234" groups thousands only in a table that is not parted by commas. */
    bool has_point = !plan->is_table || reader->records->table.rows.separator == ',' ||
                     plan->of[ROLE_COUNT]->mark == MARK_POINT;
    slice number = cell;
    bool is_plain =
        has_point && take_number(&number, MARK_POINT, weight) == NUMBER_OK && !number.size;
    if (!is_plain && !read_tally(cell, weight, why)) {
        return FAIL_AT(why, "in the count column, which --count-column none ignores");
    }
    account->is_uncounted |=
        !account->series && (*weight != floor(*weight) || slice_has(cell, "%"));
    return *weight <= MOST_WEIGHT || FAIL(why, "'%.*s' is too many to be a count", EXCERPT(cell));
}

/* Makes a request of the latest row, or gives the reason that it is none. */
static bool interpret(extraction *reader, request *found, omission *reason, problem *why) {
    const column_plan *plan = &reader->plan;
    fields *row = &reader->row;
    row->line = reader->records->line;
    row->of[ROLE_STAMP] = (slice){0};
    for (const role *each = reader->roles; *each; each++) {
        row->of[*each] = value_in(plan, &reader->records->pairs, plan->of[*each]);
    }
    *found = blank_request();
    if ((*reason = judge_form(reader))) {
        return true;
    }
    reader->last_stamp_size = row->of[ROLE_STAMP].size;
    reader->last_decimals = plan->is_table ? 0 : decimals_of(row->of[ROLE_DURATION]);
    if (!read_times(reader, found, why)) {
        return false;
    }
    read_details(row, plan->is_http, found);
    *reason = judge_request(reader, found);
    if (!*reason && plan->format->sift) {
        *reason = plan->format->sift(reader->state, row, found);
    }
    bool has_weight =
        reader->sink->account->series || (row->of[ROLE_COUNT].data && !isnan(found->duration));
    return !has_weight || read_weight(reader, &found->weight, why);
}

/* Whether the row shows that the file has proper requests, so that none need stand in for them. */
static bool is_proper(const extraction *reader, omission reason) {
    return !reason && (!reader->plan.of[ROLE_SIDE] || side_of(reader->row.of[ROLE_SIDE]));
}

/* Sums over the rows that have a stamp and a duration, after the first. */
typedef struct pace {
    double count, gaps, gap_squares, durations, duration_squares, change_squares;
} pace;

static void note_pace(pace *seen, double gap, double duration, double change) {
    seen->count++;
    seen->gaps += gap;
    seen->gap_squares += gap * gap;
    seen->durations += duration;
    seen->duration_squares += duration * duration;
    seen->change_squares += change * change;
}

/* Ends are evenly spaced only behind a queue, where each request takes about as long as the last.
 * Even stamps on durations that jump about are the starts of paced traffic. */
static bool are_paced_starts(const pace *seen) {
    double gap_spread = seen->gap_squares - seen->gaps * seen->gaps / seen->count;
    double spread = seen->duration_squares - seen->durations * seen->durations / seen->count;
    return seen->count >= TELLING_GAPS && gap_spread < seen->gap_squares / 10 &&
           gap_spread < seen->change_squares / 4 && seen->change_squares > spread / 2;
}

/* Learns from the first rows what no single row shows. A line is written when its request ends, so
 * stamps are starts if the lines are in better order once their durations are added. */
static void rehearse(extraction *reader) {
    column_plan *plan = &reader->plan;
    line_position start = reader->records->lines->position;
    stamp_reader clock = plan->clock;
    problem met_again_later;
    request found;
    omission reason = OMIT_NONE;
    omission best = OMISSION_KINDS;
    double latest_stamp = 0;
    double latest_end = 0;
    pace gaps = {0};
    int steps_back = 0; /* among the stamps, less those among the stamps with their durations */
    while (records_next(reader->records, &met_again_later) == READ_OK &&
           interpret(reader, &found, &reason, &met_again_later)) {
        if (is_proper(reader, reason) || (reason >= OMIT_CLIENT_SIDE && reason < best)) {
            best = reason;
        }
        if (!reason) {
            note_step_of_request(&reader->steps, &reader->row, &found);
        }
        if (!isnan(found.start + found.duration)) {
            steps_back += found.start < latest_stamp;
            steps_back -= found.start + found.duration + reader->stamp.resolution < latest_end;
            if (latest_stamp > 0) {
                note_pace(&gaps, found.start - latest_stamp, found.duration,
                          found.duration - (latest_end - latest_stamp));
            }
            latest_stamp = found.start;
            latest_end = found.start + found.duration;
        }
    }
    learn_inner_steps(&reader->steps);
    reader->stand_in = best == OMISSION_KINDS ? OMIT_NONE : best;
    if (!plan->stamps) {
        plan->stamps = steps_back > 0 || are_paced_starts(&gaps) ? STAMP_START : STAMP_END;
    }
    plan->clock = clock;
    memset(reader->state, 0, plan->format->state_size);
    lines_seek(reader->records->lines, start);
}

/* ---- Sending ---- */

static void place_start(extraction *reader, request *found) {
    request_sink *sink = reader->sink;
    if (isnan(found->start) || sink->account->series) {
        return;
    }
    /* Some programs drop a fraction's last zeros, so the finest stamp so far shows the clock. */
    double *step = &sink->account->start_resolution;
    *step = *step > 0 && *step < reader->stamp.resolution ? *step : reader->stamp.resolution;
    found->start += *step > FINE_RESOLUTION ? *step * scatter(sink->sent + reader->spans.count) : 0;
    found->start -=
        reader->plan.stamps == STAMP_END && !isnan(found->duration) ? found->duration : 0;
}

/* A "-" for the upstream's time says nothing in a log that has never had one. */
static void note_proxy(extraction *reader, request *found) {
    slice text = reader->row.of[ROLE_UPSTREAM];
    if (!text.data && !reader->row.of[ROLE_QUEUE].data) {
        return;
    }
    double upstream = part_of_duration(reader, ROLE_UPSTREAM);
    found->queue_time = part_of_duration(reader, ROLE_QUEUE);
    double queued = isnan(found->queue_time) ? 0 : found->queue_time;
    reader->queued += queued;
    if (!isnan(upstream + found->duration)) {
        reader->has_upstream = true;
        reader->proxied++;
        reader->outside_upstream += found->duration - upstream - queued;
    }
    found->is_proxys_own = reader->has_upstream && text.data && is_untimed(text) && !found->failed;
}

static bool leave_out(extraction *reader, request *found, omission reason, problem *why) {
    request_sink *sink = reader->sink;
    slice kind = reader->row.of[ROLE_KIND];
    const char *mark = reader->plan.format->failure_mark;
    reader->untimed_failures +=
        reason == OMIT_NOT_REQUEST && mark && slice_has(reader->records->line, mark);
    reader->untimed_failures += reason == OMIT_NO_DURATION && found->failed;
    bool has_route = reader->row.of[ROLE_METHOD].size || reader->row.of[ROLE_NAME].size;
    bool may_be_request = reason == OMIT_UNREAD || (reason == OMIT_NO_STATUS && has_route) ||
                          (reason == OMIT_CLIENT_SIDE && reader->plan.format == &sentence_format);
    sink->unread += may_be_request;
    if ((may_be_request && sink->unread == 1) ||
        (reason == OMIT_NO_STATUS && !sink->first_unread_line)) {
        sink->first_unread_line = reader->records->lines->position.number;
    }
    if (reason == OMIT_OTHER_METRIC && !sink->hints->column && reader->row.of[ROLE_DURATION].data &&
        slice_is_any(kind, reader->plan.format->kinds)) {
        account_doubt(sink->account, "left out its %.*s; to read that instead, add --column %.*s",
                      EXCERPT(kind), EXCERPT(kind));
    }
    sink_omit(sink, reason);
    if (!found->is_long_lived || !sink->hints->wants_connections) {
        return true;
    }
    place_start(reader, found);
    return sink->take(found, sink->context, why);
}

static bool read_row(extraction *reader, problem *why) {
    request_sink *sink = reader->sink;
    request found;
    omission reason = OMIT_NONE;
    if (!interpret(reader, &found, &reason, why) ||
        (reader->row.of[ROLE_SPAN].size && !note_span(&reader->spans, &reader->row, why))) {
        return false;
    }
    if (reader->stand_in && is_proper(reader, reason)) {
        return FAIL(why,
                    "this is the first request, after 1,000 lines or more of %ss; give a file with "
                    "one kind or the other",
                    omission_noun(reader->stand_in));
    }
    reason = reason == reader->stand_in ? OMIT_NONE : reason;
    reason = reason ? reason : judge_values(reader, &found);
    if (reason) {
        return leave_out(reader, &found, reason, why);
    }
    place_start(reader, &found);
    note_proxy(reader, &found);
    if (!is_untimed(reader->row.of[ROLE_PARENT])) {
        hold_span(&reader->spans, &reader->row, found);
        return true;
    }
    return (found.weight == 0 && !sink->account->series) || sink_send(sink, &found, why);
}

static void add_doubts(const extraction *reader) {
    file_account *account = reader->sink->account;
    const column *upstream = reader->plan.of[ROLE_UPSTREAM];
    double much = MUCH_OF_THE_TIME * account->total_duration;
    if (reader->plan.format->doubt) {
        account_doubt(account, "%s", reader->plan.format->doubt);
    }
    if (reader->untimed_failures > 0) {
        account_doubt(account, "%s with no time failed, beyond those that are counted",
                      show_counted(reader->untimed_failures, "request").text);
    }
    if (!upstream || !wants_durations(reader->sink->hints)) {
        return;
    }
    if (reader->outside_upstream > fmax(much, PROXY_OVERHEAD * reader->proxied)) {
        account_doubt(account,
                      "%s of its time is outside the field '%s'. If that is the server's whole "
                      "time, and not just to connect or to send its headers, the rest may have "
                      "gone on slow clients, and held no worker: add --column %s",
                      show(AS_SHARE, reader->outside_upstream / account->total_duration).text,
                      upstream->name, upstream->name);
    }
    if (reader->queued > much / 4 && reader->sink->hints->use == FOR_TIMES) {
        account_doubt(account,
                      "%s of its time was spent in the proxy's own queue, and held no worker: add "
                      "--column %s",
                      show(AS_SHARE, reader->queued / account->total_duration).text,
                      upstream->name);
    }
}

static bool read_planned_rows(extraction *reader, problem *why) {
    const column_plan *plan = &reader->plan;
    line_reader *lines = reader->records->lines;
    file_account *account = reader->sink->account;
    if (!wants_durations(reader->sink->hints) &&
        (plan->of[ROLE_COUNT] || plan->of[ROLE_RATE] || plan->sums_rates)) {
        series_kind of_rates = plan->count == 2 ? SERIES_OF_POINTS : SERIES_OF_RATES;
        account->series = plan->of[ROLE_COUNT] ? SERIES_OF_COUNTS : of_rates;
    }
    account->is_summary = plan->of[ROLE_COUNT];
    for (role each = ROLE_DURATION, *next = reader->roles; each < ROLES; each++) {
        if (plan->of[each]) {
            *next++ = each;
        }
    }
    reader->most_whole_digits =
        plan->of[ROLE_DURATION] ? plan->of[ROLE_DURATION]->most_whole_digits : 0;
    reader->state = allocate(1, plan->format->state_size + 1);
    rehearse(reader);
    lines_stream(lines);
    read_result result = READ_OK;
    for (uint64_t rows = 1; (result = records_next(reader->records, why)) == READ_OK; rows++) {
        if (!read_row(reader, why)) {
            return lines_blame(lines, why);
        }
        if (rows == ROWS_BEFORE_CHECK && !reader->spans.count && !sink_check(reader->sink, why)) {
            return false;
        }
    }
    bool is_read = result == READ_END && send_held_spans(&reader->spans, reader->sink, why);
    add_doubts(reader);
    return is_read;
}

read_result read_rows(record_reader *records, request_sink *sink, problem *why) {
    if (records->syntax == SYNTAX_TABLE && records->table.reader) {
        return records->table.reader->read_table(&records->table.rows, sink, why) ? READ_OK
                                                                                  : READ_FAILED;
    }
    extraction reader = {.records = records, .sink = sink};
    read_result result = plan_columns(records, sink, &reader.plan, why);
    if (result == READ_OK && !read_planned_rows(&reader, why)) {
        result = READ_FAILED;
    }
    free_held_spans(&reader.spans);
    free(reader.state);
    free_column_plan(&reader.plan);
    return result;
}
