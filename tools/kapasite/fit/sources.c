#include "fit/sources.h"

#include "base/memory.h"
#include "latency/account.h"
#include "latency/queueing.h"
#include "latency/requests.h"
#include "spans/traces.h"

typedef struct log_source {
    kk_fit *fit;
    file_account account;
} log_source;

static bool take_request(const request *taken, void *context, problem *why) {
    log_source *source = context;
    if (source->account.is_summary || taken->weight != 1) {
        return FAIL(why, "this is a summary, and a fit needs a line for each request; as it is, it "
                         "can give a step's times, as in 'wait: file:PATH'");
    }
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
            json_pack("{soss}", "file", safe_string(span_of(path)), "format", account->format.key);
    }
    warn_of_reading(found, path, account);
    json_array_append_new(json_object_get(found->document, "inputs"), record);
}

bool read_source(kk_fit *fit, line_reader *lines, const file_hints *hints, report *found,
                 bool *is_log, problem *why) {
    log_source source = {.fit = fit};
    bool is_traces = holds_spans(lines_peek(lines));
    bool good = is_traces
                    ? read_spans(lines, fit, &source.account, why)
                    : read_requests(lines, hints, take_request, &source, &source.account, why);
    if (good) {
        describe_source(found, lines->name, &source.account, !is_traces);
        *is_log |= !is_traces;
    }
    account_free(&source.account);
    return good;
}
