#include "commands/fit/sources.h"

#include "base/memory.h"
#include "read/requests/account.h"
#include "read/requests/queueing.h"
#include "read/requests/requests.h"
#include "read/requests/spans/traces.h"

#include <math.h>

#define NOTABLE_OVERLAP 0.01

typedef struct log_source {
    kk_fit *fit;
    file_account account;
    const log_list *earlier;
    logged_period period;
    double overlapping;     /* requests within the period of an earlier log */
    const char *overlapped; /* one such log */
} log_source;

static void note_period(log_source *source, const request *taken) {
    source->period.from = fmin(source->period.from, taken->start + taken->duration);
    source->period.until = fmax(source->period.until, taken->start);
    for (size_t i = 0; i < source->earlier->count; i++) {
        const logged_period *other = &source->earlier->periods[i];
        if (taken->start > other->from && taken->start + taken->duration < other->until) {
            source->overlapping++;
            source->overlapped = other->path;
            return;
        }
    }
}

/* Two servers may log requests that look alike, so a copy cannot be told from another request. */
static void add_log(log_list *logs, log_source *source) {
    if (source->overlapping > NOTABLE_OVERLAP * source->account.requests) {
        account_doubt(&source->account,
                      "%s of its requests came in a time which %s covers too. That is right for "
                      "two servers' logs; but requests that are in both count twice, so cut those "
                      "out of one",
                      show(AS_SHARE, source->overlapping / source->account.requests).text,
                      source->overlapped);
    }
    logs->periods = reserve(logs->periods, &logs->capacity, logs->count + 1, sizeof *logs->periods);
    logs->periods[logs->count++] = source->period;
}

static bool take_request(const request *taken, void *context, problem *why) {
    log_source *source = context;
    if (source->account.is_summary || taken->weight != 1) {
        return FAIL(why, "this is a summary, and a fit needs a line for each request; as it is, it "
                         "can give a step's times, as in 'wait: file:PATH'");
    }
    note_period(source, taken);
    kapasite_status status = add_to_fit(source->fit, taken, &source->account);
    if (status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    return status == KAPASITE_OK || FAIL(why, "the timestamp is out of range");
}

static void describe_source(report *found, const char *path, const file_account *account,
                            bool is_log) {
    json_t *record = NULL;
    if (is_log) {
        state_file(found, path, account);
        record = file_record(path, account);
    } else {
        report_fact(found, "File", "%s: %s", path, account->format.name);
        record =
            json_pack("{soss}", "file", safe_string(slice_of(path)), "format", account->format.key);
    }
    warn_of_reading(found, path, account);
    json_array_append_new(json_object_get(found->document, "inputs"), record);
}

bool read_source(kk_fit *fit, line_reader *lines, const file_hints *hints, report *found,
                 log_list *logs, problem *why) {
    log_source source = {
        .fit = fit, .earlier = logs, .period = {lines->name, (double)INFINITY, -(double)INFINITY}};
    bool is_traces = holds_spans(lines_peek(lines));
    bool good = is_traces
                    ? read_spans(lines, fit, &source.account, why)
                    : read_requests(lines, hints, take_request, &source, &source.account, why);
    if (good && !is_traces) {
        add_log(logs, &source);
    }
    if (good) {
        describe_source(found, lines->name, &source.account, !is_traces);
    }
    account_free(&source.account);
    return good;
}
