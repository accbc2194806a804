#include "read/requests/requests.h"

#include "read/requests/account.h"
#include "read/requests/layout.h"
#include "read/requests/logs/log.h"
#include "read/requests/spans/traces.h"
#include "read/requests/summary/summary.h"
#include "read/requests/table.h"
#include "read/requests/unreadable.h"

#include <stdlib.h>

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
