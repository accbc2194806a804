#include "read/requests/logs/fields.h"

#include "read/text/cells.h"

#include <math.h>
#include <string.h>

enum {
    CLIENT_GAVE_UP = 499, /* nginx's own status */
    FIRST_SERVER_ERROR = 500
};

#define DAY 86400.0
#define LONGEST_PAUSE 7200.0 /* between one line and the next, in a file that is in order */

bool is_untimed(slice text) {
    return text.size == 0 || (text.data[0] == '-' && (text.size == 1 || slice_is(text, "-1")));
}

static bool parts_list(char c) {
    return c == ' ' || c == ',' || c == ':';
}

/* Takes an item of a list, with the unit that follows it. */
static slice take_item(slice *text) {
    slice item = {text->data, 0};
    while (item.size < text->size && (!parts_list(text->data[item.size]) ||
                                      (item.size + 1 < text->size && text->data[item.size] == ' ' &&
                                       (unsigned char)text->data[item.size + 1] >= 'a'))) {
        item.size++;
    }
    *text = slice_after(*text, item.size);
    /* "00:01:02" and "1,5" are not lists. */
    bool is_spaced = text->size < 2 || text->data[0] == ' ' || text->data[1] == ' ';
    while (is_spaced && text->size && parts_list(text->data[0])) {
        *text = slice_after(*text, 1);
    }
    return is_spaced ? item : (slice){"", 0};
}

time_result read_logged_time(slice text, const unit *bare, double *seconds, unsigned *parts) {
    *seconds = 0;
    *parts = 0;
    while (text.size) {
        slice item = take_item(&text);
        amount time;
        problem is_no_time;
        slice_skip(&item, "+"); /* HAProxy's mark on a time that was logged early */
        if (item.size && is_untimed(item)) {
            if (item.size > 1) {
                return TIME_ABSENT;
            }
        } else if (!item.size || !read_time_amount(item, MARK_POINT, &time, &is_no_time)) {
            return TIME_BAD;
        } else if (!time.unit && !bare) {
            return TIME_BARE;
        } else {
            *seconds += time.number * (time.unit ? time.unit : bare)->size;
            ++*parts;
        }
    }
    return *parts ? TIME_OK : TIME_ABSENT;
}

static bool read_offset(slice text, const unit *bare, instant *stamp) {
    size_t whole = leading_digits(text);
    size_t decimals = whole < text.size ? leading_digits(slice_after(text, whole + 1)) : 0;
    if (!bare || take_number(&text, MARK_PROBABLY_COMMA, &stamp->seconds) != NUMBER_OK ||
        text.size || stamp->seconds * bare->size > MOST_SECONDS) {
        return false;
    }
    stamp->seconds *= bare->size;
    stamp->resolution = bare->size * pow(10, -(double)decimals);
    return true;
}

static double on_its_day(day_counter *clock, double time_of_day) {
    double step = clock->has_begun ? time_of_day - clock->latest : 0;
    double midnights = -round(step / DAY);
    clock->has_leapt |= fabs(step + midnights * DAY) > LONGEST_PAUSE;
    clock->days += clock->has_leapt ? 0 : midnights;
    clock->has_begun = true;
    clock->latest = time_of_day;
    return time_of_day + clock->days * DAY;
}

static bool read_moment_in(const fields *line, role which, field_rules *rules, instant *stamp) {
    slice text = line->of[which];
    instant part;
    if (text.size > 2 && text.data[0] == '[') {
        text = (slice){text.data + 1, text.size - 2};
    }
    bool is_clock = text.size && read_instant(text, &rules->order, stamp);
    if (!is_clock && (!text.size || !read_offset(text, rules->units[which], stamp))) {
        return false;
    }
    if (line->of[ROLE_DATE].size && stamp->seconds <= DAY &&
        read_instant(line->of[ROLE_DATE], &rules->order, &part)) {
        stamp->seconds += part.seconds;
    } else if (is_clock && stamp->seconds <= DAY) {
        stamp->seconds = on_its_day(&rules->clock, stamp->seconds);
    }
    if (line->of[ROLE_FRACTION].size && stamp->resolution == 1 &&
        read_offset(line->of[ROLE_FRACTION], rules->units[ROLE_FRACTION], &part)) {
        *stamp = (instant){stamp->seconds + part.seconds, part.resolution};
    }
    return true;
}

bool read_stamp(const fields *line, field_rules *rules, instant *stamp) {
    return read_moment_in(line, ROLE_STAMP, rules, stamp);
}

static void read_times(request_sink *sink, const fields *line, field_rules *rules, request *found) {
    instant stamp;
    instant end;
    if (read_stamp(line, rules, &stamp)) {
        if (line->of[ROLE_END].size && read_moment_in(line, ROLE_END, rules, &end) &&
            end.seconds >= stamp.seconds) {
            found->duration = round((end.seconds - stamp.seconds) * 1e6) / 1e6;
        }
        sink_stamp(sink, found, stamp.seconds, stamp.resolution, rules->stamps);
    }
}

/* A "-" says nothing in a log that has never timed a server behind it. */
static bool lacks_upstream(file_account *account, const fields *line) {
    slice upstream = line->of[ROLE_UPSTREAM];
    account->has_upstream |= !is_untimed(upstream);
    return account->has_upstream && upstream.data && is_untimed(upstream);
}

/* The path of a whole URL. Anything else comes back as it is. */
static slice without_origin(slice name) {
    slice rest = name;
    if (!slice_skip(&rest, "http://") && !slice_skip(&rest, "https://")) {
        return name;
    }
    const char *slash = memchr(rest.data, '/', rest.size);
    return slash ? slice_after(rest, (size_t)(slash - rest.data)) : slice_of("/");
}

static void read_target(const fields *line, request *found) {
    slice rest;
    if (line->of[ROLE_REQUEST].size &&
        slice_split(line->of[ROLE_REQUEST], " ", &found->method, &rest)) {
        slice_split(rest, " ", &found->name, &rest);
    } else if (line->of[ROLE_REQUEST].size) {
        found->name = found->method;
        found->method = slice_of("");
    }
    found->method = line->of[ROLE_METHOD].size ? line->of[ROLE_METHOD] : found->method;
    found->name = without_origin(line->of[ROLE_NAME].size ? line->of[ROLE_NAME] : found->name);
}

static bool says_failure(slice text) {
    return text.size && !is_digit(text.data[0]) && lower_case(text.data[0]) != 'o' &&
           slice_is_any(text, "false ko no error fail failed failure timeout -1");
}

/* A data frame with a gap in the column writes 200 as "200.0". */
static bool read_status(slice text, int *status) {
    return take_digits(&text, 3, status) && (text.size == 0 || slice_is(text, ".0"));
}

static void read_outcome(const fields *line, status_codes codes, request *found) {
    slice text = line->of[ROLE_STATUS];
    int status = 0;
    bool is_code = read_status(text, &status);
    found->status = codes == CODES_GRPC || !is_code || status < 100 ? 0 : (unsigned)status;
    if (line->of[ROLE_VERDICT].size) {
        found->failed =
            says_failure(line->of[ROLE_VERDICT]) || slice_is(line->of[ROLE_VERDICT], "0");
    } else if (!is_code) {
        found->failed = says_failure(text);
    } else if (status == 0) {
        found->failed = codes == CODES_HTTP;
    } else {
        found->failed =
            codes == CODES_GRPC || status == CLIENT_GAVE_UP || status >= FIRST_SERVER_ERROR;
    }
}

/* A load tester's row for a server that it never reached. One that timed out later did hold a
 * worker, and stays. */
static bool never_connected(const fields *line, status_codes codes, const request *found) {
    slice error = line->of[ROLE_ERROR];
    int status = 0;
    return codes == CODES_HTTP && error.data && read_status(line->of[ROLE_STATUS], &status) &&
           status == 0 &&
           (found->duration == 0 || slice_has(error, "dial") || slice_has(error, "refused") ||
            slice_has(error, "no such host"));
}

/* Servers log a connection that sent nothing with "-" or <BADREQ> for its request. */
static bool has_no_request(slice request_line) {
    return request_line.data &&
           (request_line.size == 0 || slice_is(request_line, "-") ||
            slice_is(request_line, "- - -") || slice_skip(&request_line, "<BADREQ>"));
}

/* Weights with a fraction or a percent sign are shares. */
static bool read_weight(file_account *account, slice cell, double *weight, problem *why) {
    if (!read_tally(cell, weight, why)) {
        return FAIL_AT(why, "in the count column, which --count-column none ignores");
    }
    account->is_uncounted |= *weight != floor(*weight) || slice_has(cell, "%");
    return *weight <= MOST_WEIGHT || FAIL(why, "'%.*s' is too many to be a count", EXCERPT(cell));
}

bool send_fields(request_sink *sink, const fields *line, field_rules *rules, request *found,
                 problem *why) {
    if (rules->codes == CODES_HTTP && has_no_request(line->of[ROLE_REQUEST])) {
        return sink_omit(sink, OMIT_NOT_REQUEST);
    }
    if (never_connected(line, rules->codes, found) && !sink->hints->only_arrivals) {
        return sink_omit(sink, OMIT_NOT_CONNECTED);
    }
    read_times(sink, line, rules, found);
    if (line->of[ROLE_COUNT].data && !isnan(found->duration) &&
        !read_weight(sink->account, line->of[ROLE_COUNT], &found->weight, why)) {
        return false;
    }
    read_target(line, found);
    read_outcome(line, rules->codes, found);
    found->is_proxys_own = lacks_upstream(sink->account, line) && !found->failed;
    return found->weight == 0 || sink_send(sink, found, why);
}
