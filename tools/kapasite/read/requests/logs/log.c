#include "read/requests/logs/log.h"

#include "base/show.h"
#include "read/requests/logs/plan.h"
#include "read/text/cells.h"

#include <math.h>

#define MUCH_OUTSIDE_UPSTREAM 0.2
#define PROXY_OVERHEAD 0.002 /* with the rounding of two clocks */
#define MANY_WITHOUT_STATUS 0.05

/* Of the requests that a proxy timed both whole and in the server behind it. */
typedef struct proxied_times {
    double count, whole, upstream;
} proxied_times;

typedef struct log_reader {
    log_splitter *log;
    log_plan plan;
    request_sink *sink;
    size_t last_stamp_size; /* of the latest request */
    size_t last_decimals;
    proxied_times proxied;
    double without_status; /* timed lines */
} log_reader;

static bool ends_line(const log_splitter *log, slice value) {
    return value.size && value.data + value.size == log->line.data + log->line.size;
}

/* A last line with no end is whole if it has all that the line before it had. */
static bool is_cut_short(const log_reader *reader, const fields *line) {
    const log_splitter *log = reader->log;
    slice duration = line->of[ROLE_DURATION];
    slice stamp = line->of[ROLE_STAMP];
    if (log->syntax == SYNTAX_JSON) {
        return false;
    }
    if ((!stamp.data && reader->last_stamp_size) ||
        (ends_line(log, stamp) && stamp.size < reader->last_stamp_size) ||
        (ends_line(log, duration) && reader->plan.decimals > decimals_of(duration))) {
        return true;
    }
    if (ends_line(log, duration) && is_digit(duration.data[duration.size - 1]) &&
        (reader->last_decimals == 0 || decimals_of(duration) < reader->last_decimals)) {
        account_doubt(reader->sink->account,
                      "its last line has no end, so the '%.*s' there may be cut short",
                      EXCERPT(duration));
    }
    return false;
}

/* Where requests have a path or a status, a line with neither times something else. */
static bool lacks_details(const log_plan *plan, const fields *line) {
    static const role details[] = {ROLE_REQUEST, ROLE_METHOD, ROLE_NAME, ROLE_STATUS};
    bool is_expected = false;
    for (size_t i = 0; i < sizeof details / sizeof details[0]; i++) {
        if (line->of[details[i]].data) {
            return false;
        }
        is_expected |= plan->keys[details[i]].size > 0;
    }
    return is_expected && !plan->kind;
}

static bool is_request(const log_reader *reader, const fields *line) {
    const log_plan *plan = &reader->plan;
    slice kind = line->of[ROLE_KIND];
    bool is_keyed = reader->log->syntax != SYNTAX_TEMPLATE;
    return reader->log->pairs.count && !lacks_details(plan, line) &&
           (!plan->kind || (kind.data && slice_skip(&kind, plan->kind))) &&
           (!is_keyed || !plan->keys[ROLE_DURATION].size || line->of[ROLE_DURATION].data);
}

/* The account shows the unit of the first time, where times carry their own. */
static void note_unit(file_account *account, slice text) {
    amount time;
    problem is_a_list;
    if (!account->unit && read_time_amount(text, MARK_POINT, &time, &is_a_list)) {
        account->unit = time.unit;
    }
}

static time_result read_duration(const log_reader *reader, slice text, double *seconds) {
    const log_plan *plan = &reader->plan;
    unsigned parts = 0;
    time_result result = read_logged_time(text, plan->rules.units[ROLE_DURATION], seconds, &parts);
    if (result == TIME_OK && plan->decimals && parts == 1 && is_digit(text.data[0]) &&
        decimals_of(text) != plan->decimals) {
        result = TIME_BAD;
    }
    if (result == TIME_OK) {
        note_unit(reader->sink->account, text);
    } else {
        *seconds = (double)NAN;
    }
    return result;
}

static void note_details(log_reader *reader, const fields *line, double duration) {
    const unit *const *units = reader->plan.rules.units;
    const unit *bare = units[ROLE_UPSTREAM] ? units[ROLE_UPSTREAM] : units[ROLE_DURATION];
    double upstream = 0;
    unsigned parts = 0;
    if (read_logged_time(line->of[ROLE_UPSTREAM], bare, &upstream, &parts) == TIME_OK) {
        reader->proxied.count++;
        reader->proxied.whole += duration;
        reader->proxied.upstream += upstream;
    }
    reader->without_status += reader->plan.keys[ROLE_STATUS].size && !line->of[ROLE_STATUS].data;
}

static void add_doubts(const log_reader *reader) {
    file_account *account = reader->sink->account;
    double outside = reader->proxied.whole - reader->proxied.upstream;
    slice upstream = reader->plan.keys[ROLE_UPSTREAM];
    if (outside > MUCH_OUTSIDE_UPSTREAM * account->total_duration &&
        outside > PROXY_OVERHEAD * reader->proxied.count) {
        account_doubt(account,
                      "%s of its time is outside the field '%.*s'. If that is the server's whole "
                      "time, and not just to connect or to send its headers, the rest may have "
                      "gone on slow clients, and held no worker: add --column %.*s",
                      show(AS_SHARE, outside / account->total_duration).text, EXCERPT(upstream),
                      EXCERPT(upstream));
    }
    if (reader->without_status > MANY_WITHOUT_STATUS * (double)reader->sink->sent) {
        account_doubt(account,
                      "took %s with no status for requests; if they time something else, such as "
                      "queries, take them out",
                      show_counted(reader->without_status, "line").text);
    }
}

static bool read_line(log_reader *reader, problem *why) {
    request_sink *sink = reader->sink;
    fields line = fields_by_plan(&reader->plan, &reader->log->pairs);
    request found = blank_request();
    bool is_last = reader->log->lines->unterminated && sink->sent;
    if (reader->plan.is_k6 && line.of[ROLE_KIND].data &&
        !(line.of[ROLE_DURATION].data && slice_is(line.of[ROLE_KIND], reader->plan.kind))) {
        return omit_k6_metric(sink,
                              line.of[ROLE_DURATION].data ? line.of[ROLE_KIND] : slice_of(""));
    }
    if (is_last && (!reader->log->pairs.count || is_cut_short(reader, &line))) {
        return sink_omit(sink, OMIT_CUT_SHORT);
    }
    if (!is_request(reader, &line)) {
        return sink_omit(sink, OMIT_NOT_REQUEST);
    }
    time_result result = read_duration(reader, line.of[ROLE_DURATION], &found.duration);
    if (result == TIME_BARE && !sink->hints->only_arrivals &&
        !slice_is(line.of[ROLE_DURATION], "0")) {
        return FAIL(why, "nothing says what unit '%.*s' is in; add --unit ms (or s, us, ns)",
                    EXCERPT(line.of[ROLE_DURATION]));
    }
    found.duration = result == TIME_BARE && !sink->hints->only_arrivals ? 0 : found.duration;
    reader->last_stamp_size = line.of[ROLE_STAMP].size;
    reader->last_decimals = decimals_of(line.of[ROLE_DURATION]);
    uint64_t sent_before = sink->sent;
    bool good = send_fields(sink, &line, &reader->plan.rules, &found, why);
    if (sink->sent > sent_before && !sink->hints->only_arrivals) {
        note_details(reader, &line, found.duration);
    }
    return good;
}

static bool read_lines(log_reader *reader, problem *why) {
    read_result result = READ_OK;
    lines_stream(reader->log->lines);
    while ((result = splitter_next(reader->log, why)) == READ_OK) {
        if (!read_line(reader, why)) {
            return lines_blame(reader->log->lines, why);
        }
    }
    add_doubts(reader);
    return result == READ_END;
}

read_result read_log(log_splitter *log, request_sink *sink, problem *why) {
    log_reader reader = {.log = log, .sink = sink};
    read_result result = plan_log(log, sink, &reader.plan, why);
    if (result != READ_OK) {
        problem_locate(why, "%s", log->lines->name);
    } else if (!read_lines(&reader, why)) {
        result = READ_FAILED;
    }
    log_plan_free(&reader.plan);
    return result;
}
