/* The pipeline. A file is a document that its format reads whole, or else it is rows: records.c
 * makes named values of each, columns.c says which name has which role, extraction.c makes the
 * requests, and the sink of request.h holds them to its rules. */
#include "read/requests/requests.h"

#include "read/requests/account.h"
#include "read/requests/extraction.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_FORMLESS_LOOKS = 100,
    BYTES_SEARCHED_FOR_DAMAGE = 16 << 20
};

/* Durations may begin late: after a server's start, or once they were added to its format. If they
 * never do, the problem stays the one that the first lines gave. */
static bool read_log_or_table(record_reader *records, request_sink *sink, problem *why) {
    line_position start = records->lines->position;
    read_result result = records_recognise(records, sink, why);
    result = result == READ_OK ? read_rows(records, sink, why) : result;
    if (result != READ_END) {
        return result == READ_OK;
    }
    lines_seek(records->lines, start);
    problem later;
    uint64_t passed = 0;
    for (int formless = 0; result == READ_END && formless < MOST_FORMLESS_LOOKS &&
                           lines_look_further(records->lines, &passed);) {
        if (records->syntax == SYNTAX_TABLE || records_see_change(records)) {
            account_free(sink->account);
            sink->account->left_out[OMIT_UNTIMED_START] = passed;
            bool is_log = records_recognise_log(records, sink->hints, &later);
            formless += !is_log;
            result = is_log ? read_rows(records, sink, &later) : READ_END;
        }
    }
    *why = result == READ_FAILED ? later : *why;
    return result == READ_OK;
}

static bool read_any_kind(line_reader *lines, request_sink *sink, problem *why) {
    const request_format *each = NULL;
    for (size_t i = 0; !sink->hints->log_format && (each = format_at(i)); i++) {
        read_result result = each->read_document ? each->read_document(lines, sink, why) : READ_END;
        if (result != READ_END) {
            return result == READ_OK;
        }
    }
    record_reader *records = records_new(lines, sink->hints);
    bool is_read = read_log_or_table(records, sink, why);
    records_free(records);
    return is_read;
}

static bool check_found(const request_sink *sink, problem *why) {
    if (sink->account->requests > 0) {
        return true;
    }
    char *omitted = omissions_text(sink->account);
    problem_set(why, STATUS_FAILED, "found no %s in %s: %s%s",
                wants_durations(sink->hints) ? "latencies" : "arrivals", sink->account->format.name,
                omitted ? "it has only " : "it has no requests", omitted ? omitted : "");
    free(omitted);
    return false;
}

bool read_requests(line_reader *lines, const file_hints *hints, request_taker take, void *context,
                   file_account *account, problem *why) {
    *account = (file_account){0};
    request_sink sink = {.hints = hints, .account = account, .take = take, .context = context};
    bool is_read =
        read_any_kind(lines, &sink, why) && sink_check(&sink, why) && check_found(&sink, why);
    /* A reader names the file only when it can name a line too. */
    size_t name_size = strlen(lines->name);
    if (!is_read && why->status == STATUS_FAILED &&
        (strncmp(why->message, lines->name, name_size) != 0 || why->message[name_size] != ':')) {
        problem_locate(why, "%s", lines->name);
    }
    /* Damage may also be why a file made no sense, and is then the better thing to report. */
    return lines_verify(lines, is_read ? UINT64_MAX : BYTES_SEARCHED_FOR_DAMAGE, why) && is_read;
}

bool read_request_file(const char *path, const file_hints *hints, request_taker take, void *context,
                       file_account *account, problem *why) {
    line_reader lines;
    *account = (file_account){0};
    bool is_read =
        lines_open(&lines, path, why) && read_requests(&lines, hints, take, context, account, why);
    lines_close(&lines);
    return is_read;
}
