#include "latency/requests.h"

#include "base/memory.h"
#include "latency/account.h"
#include "latency/layout.h"
#include "latency/table.h"
#include "logs/log.h"
#include "spans/traces.h"
#include "summary/summary.h"

#include <stdlib.h>
#include <string.h>

/* Files that are no use as they are, by a piece of their start. */
static const struct {
    const char *sign, *advice;
} unreadable[] = {
    {"<?xml", "this is XML; have the tool save CSV instead"},
    {"<testResults", "this is XML; have JMeter save CSV instead"},
    {"Latencies     [", "this is vegeta's report; give what 'vegeta encode' writes instead"},
    {"This is ApacheBench", "this is ab's report; give the file that 'ab -g FILE' writes instead"},
    {"http_req_duration.....",
     "this is k6's report; run it with --out csv=FILE or --out json=FILE"},
};

/* A stray NUL in a cell does not make it so. */
static bool is_binary(span start) {
    size_t controls = 0;
    for (size_t i = 0; i < start.size; i++) {
        controls += (unsigned char)start.data[i] < '\t';
    }
    return controls > 2 && controls * 50 > start.size;
}

/* Takes the next character that is not white space; 0 at the end. */
static char take_sign(span *text) {
    span_skip(text, "\xef\xbb\xbf");
    char sign = 0;
    for (; text->size && (unsigned char)sign <= ' '; *text = span_after(*text, 1)) {
        sign = text->data[0];
    }
    return sign;
}

static bool is_json_document(span start) {
    char first = take_sign(&start);
    bool is_alone = start.size && (start.data[0] == '\n' || start.data[0] == '\r');
    span rest = span_after(start, leading_digits(start));
    bool has_number = rest.size < start.size && (span_skip(&rest, ",") || span_skip(&rest, "."));
    char second = take_sign(&start);
    return (first == '{' && second == '"') ||
           (first == '[' && (second == '{' || is_alone || (has_number && !span_has(start, ":"))));
}

static bool check_readable(const line_reader *lines, problem *why) {
    enum {
        START_BYTES = 4096
    };
    span start = lines_peek(lines);
    start.size = start.size < START_BYTES ? start.size : START_BYTES;
    if (is_json_document(start)) {
        return FAIL(why, "%s: this JSON is not a line for each request; make it so with jq -c '%s'",
                    lines->name, take_sign(&start) == '[' ? ".[]" : ".");
    }
    if (is_binary(start)) {
        return FAIL(why,
                    "%s: is not text. For vegeta's results, use 'vegeta encode'; Gatling wrote a "
                    "text log until 3.11",
                    lines->name);
    }
    for (size_t i = 0; i < COUNT_OF(unreadable); i++) {
        if (span_has(start, unreadable[i].sign)) {
            return FAIL(why, "%s: %s", lines->name, unreadable[i].advice);
        }
    }
    return true;
}

static bool choose_format(log_splitter *log, const file_hints *hints, problem *why) {
    if (hints->log_format) {
        return splitter_use_directive(log, hints->log_format, why);
    }
    if (!starts_with_header(log->lines)) {
        splitter_recognise(log, hints->column);
    }
    return true;
}

/* Durations may begin late: after a server's start, or once they were added to its format. If
 * they never do, the problem stays the one that the first lines gave. */
static bool read_later_log(log_splitter *log, request_sink *sink, problem *why) {
    enum {
        MOST_FORMLESS_LOOKS = 100
    };
    read_result result = READ_END;
    problem later;
    uint64_t passed = 0;
    for (int formless = 0; result == READ_END && formless < MOST_FORMLESS_LOOKS &&
                           lines_look_further(log->lines, &passed);) {
        if (log->format && !splitter_sees_change(log)) {
            continue;
        }
        account_free(sink->account);
        sink->account->left_out[OMIT_UNTIMED_START] = passed;
        choose_format(log, sink->hints, &later);
        formless += !log->format;
        result = log->format ? read_log(log, sink, &later) : READ_END;
    }
    if (result == READ_FAILED) {
        *why = later;
    }
    return result == READ_OK;
}

static read_result read_first_lines(log_splitter *log, request_sink *sink, problem *why) {
    line_position start = log->lines->position;
    if (log->format) {
        return read_log(log, sink, why);
    }
    if (!check_readable(log->lines, why)) {
        return READ_FAILED;
    }
    if (read_table(log->lines, sink, why)) {
        return READ_OK;
    }
    if (!log->lines->looking_ahead) {
        return READ_FAILED;
    }
    lines_seek(log->lines, start);
    return READ_END;
}

static bool read_log_or_table(line_reader *lines, request_sink *sink, problem *why) {
    log_splitter *log = splitter_new(lines);
    read_result result =
        choose_format(log, sink->hints, why) ? read_first_lines(log, sink, why) : READ_FAILED;
    bool read = result == READ_END ? read_later_log(log, sink, why) : result == READ_OK;
    splitter_free(log);
    return read;
}

static bool read_any_kind(line_reader *lines, request_sink *sink, problem *why) {
    if (sink->hints->log_format) {
        return read_log_or_table(lines, sink, why);
    }
    if (holds_spans(lines_peek(lines))) {
        return read_root_spans(lines, sink, why);
    }
    read_result summary = read_if_summary(lines, sink, why);
    return summary == READ_END ? read_log_or_table(lines, sink, why) : summary == READ_OK;
}

static bool check_found(const line_reader *lines, const request_sink *sink, problem *why) {
    if (sink->account->requests > 0) {
        return true;
    }
    char *omitted = omissions_text(sink->account);
    problem_set(why, STATUS_FAILED, "%s: found no %s in %s: %s%s", lines->name,
                sink->hints->only_arrivals ? "arrivals" : "latencies", sink->account->format.name,
                omitted ? "it has only " : "it has no requests", omitted ? omitted : "");
    free(omitted);
    return false;
}

bool read_requests(line_reader *lines, const file_hints *hints, request_taker take, void *context,
                   file_account *account, problem *why) {
    *account = (file_account){0};
    request_sink sink = {.hints = hints, .account = account, .take = take, .context = context};
    return read_any_kind(lines, &sink, why) && check_found(lines, &sink, why);
}

bool read_request_file(const char *path, const file_hints *hints, request_taker take, void *context,
                       file_account *account, problem *why) {
    line_reader lines;
    *account = (file_account){0};
    bool read =
        lines_open(&lines, path, why) && read_requests(&lines, hints, take, context, account, why);
    lines_close(&lines);
    return read;
}
