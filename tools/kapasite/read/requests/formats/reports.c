/* The report that a load tester ends with, as text or as JSON: a mean and a few percentiles. Each
 * is first made into pairs, so one table says where every tool keeps its figures. */
#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/histogram.h"
#include "read/requests/template.h"
#include "read/text/json.h"

#include <stdlib.h>

typedef struct tool_report {
    file_format label;
    const char *sign; /* text that it has */
    const char *unit; /* of bare times */

    /* What the keys of its figures start with. */
    const char *times[2];    /* the rest names a statistic */
    const char *counts;      /* the rest is "count", or a status */
    const char *failures[2]; /* of those counted */
    const char *errors;      /* of requests that got no answer, and so no time */

    /* For text. $key and $value make a pair, and any other field is one. */
    const char *lines[6];
} tool_report;

static const tool_report reports[] = {
    {{"oha-report", "oha's JSON"},
     "\"latencyPercentiles\"",
     "s",
     .times = {"latencyPercentiles.", "summary."},
     .counts = "statusCodeDistribution.",
     .errors = "errorDistribution."},
    {{"vegeta-report", "vegeta's report"},
     "\"latencies\"",
     "ns",
     .times = {"latencies."},
     .counts = "status_codes."},
    {{"k6-summary", "k6's summary"},
     "\"http_req_duration\"",
     "ms",
     .times = {"metrics.http_req_duration.values.", "metrics.http_req_duration."},
     .counts = "metrics.http_reqs.",
     .failures = {"metrics.http_req_failed.passes", "metrics.http_req_failed.values.passes"}},
    {{"autocannon-report", "autocannon's JSON"},
     "\"non2xx\"",
     "ms",
     .times = {"latency."},
     .counts = "latency.total",
     .failures = {"5xx"},
     .errors = "errors"},
    {{"artillery-report", "Artillery's JSON"},
     "\"http.response_time\"",
     "ms",
     .times = {"aggregate.summaries.http.response_time."},
     .counts = "aggregate.counters.http.codes.",
     .errors = "aggregate.counters.errors."},
    {{"hey-report", "hey's or oha's report"},
     "Response time histogram:",
     "s",
     .times = {""},
     .counts = "",
     .errors = "error",
     .lines = {"Slowest: ${max:2}", "Fastest: ${min:2}", "Average: ${mean:2}", "$key in ${value:2}",
               "[$key] $value responses", "Error ${error}ion:"}},
    {{"wrk-report", "wrk's report"},
     "Thread Stats   Avg",
     "ms",
     .times = {""},
     .counts = "",
     .failures = {"failures"},
     .errors = "error",
     .lines = {"Latency $mean $_ $max $_", "$count requests in ...", "$key $value",
               "Non-2xx or 3xx responses: $failures", "Socket errors: $error ..."}},
};

typedef struct report_reader {
    const tool_report *tool;
    histogram shape;
    double count, failed;
    bool has_errors, has_bare_times;
    pair_list pairs;
    line_template form;
} report_reader;

static bool take_prefix(slice *key, const char *prefix) {
    return prefix && slice_skip(key, prefix);
}

/* oha may count in tens of a unit, as in "0.0300 10 sec". */
static bool note_time(report_reader *reader, slice key, slice value, problem *why) {
    slice number;
    slice symbol;
    amount time;
    problem is_not_one;
    bool is_in_tens = slice_split(value, " 10 ", &number, &symbol);
    /* hey writes "0% in 0.0000 secs" for a percentile that it has too few requests for. */
    if (!read_time_amount(number, MARK_POINT, &time, &is_not_one) || slice_skip(&key, "0%")) {
        return true;
    }
    time.unit = is_in_tens ? time_unit_named(symbol) : time.unit;
    size_t known = reader->shape.count;
    double scale =
        time.unit ? time.unit->size / time_unit_named(slice_of(reader->tool->unit))->size : 1;
    bool is_added = histogram_add_statistic(&reader->shape, key,
                                            time.number * scale * (is_in_tens ? 10 : 1), why);
    reader->has_bare_times |= reader->shape.count > known && !time.unit;
    return is_added;
}

static bool note_pair(report_reader *reader, slice key, slice value, problem *why) {
    const tool_report *tool = reader->tool;
    slice rest = key;
    double count = 0;
    problem is_not_one;
    bool is_count = read_tally(value, &count, &is_not_one);
    if (take_prefix(&rest, tool->errors)) {
        reader->has_errors |= !slice_is(value, "0");
    } else if (take_prefix(&rest, tool->failures[0]) || take_prefix(&rest, tool->failures[1])) {
        reader->failed += is_count ? count : 0;
    } else if (is_count && take_prefix(&rest, tool->counts) &&
               (is_whole_number(rest) || slice_is_any(rest, "count values.count"))) {
        request counted = blank_request();
        read_details(&(fields){.of[ROLE_STATUS] = rest}, true, &counted);
        reader->count += count;
        reader->failed += counted.failed ? count : 0;
    } else if (take_prefix(&key, tool->times[0]) || take_prefix(&key, tool->times[1])) {
        return note_time(reader, key, value, why);
    }
    return true;
}

static bool note_pairs(report_reader *reader, problem *why) {
    const pair *items = reader->pairs.items;
    if (reader->tool->lines[0] && slice_is(items[0].key, "key")) {
        return note_pair(reader, items[0].value, items[1].value, why);
    }
    bool is_noted = true;
    for (size_t i = 0; is_noted && i < reader->pairs.count; i++) {
        is_noted = note_pair(reader, items[i].key, items[i].value, why);
    }
    return is_noted;
}

/* Reports line their figures up. The caller frees the text, in which one space parts them. */
static char *squeezed(slice text) {
    char *result = allocate(text.size + 1, 1);
    char *end = result;
    for (size_t i = 0; i < text.size; i++) {
        bool is_gap = text.data[i] == ' ' || text.data[i] == '\t' || text.data[i] == '\r';
        if (!is_gap || (end > result && end[-1] != ' ')) {
            *end++ = (char)(is_gap ? ' ' : text.data[i]);
        }
    }
    return result;
}

static bool note_figures(report_reader *reader, slice text, problem *why) {
    const char *const *forms = reader->tool->lines;
    json_splitter *splitter = json_splitter_new();
    char *plain = squeezed(text);
    bool is_noted =
        forms[0] || !split_json(splitter, text, &reader->pairs) || note_pairs(reader, why);
    for (size_t i = 0; i < COUNT_OF(reader->tool->lines) && forms[i]; i++) {
        template_compile(&reader->form, forms[i], why);
        for (slice line, rest = slice_of(plain); is_noted && rest.size;) {
            slice_split(rest, "\n", &line, &rest);
            is_noted = !template_match(&reader->form, slice_trimmed(line), &reader->pairs, &line) ||
                       note_pairs(reader, why);
        }
    }
    template_free(&reader->form);
    json_splitter_free(splitter);
    free(plain);
    return is_noted;
}

static bool send_report(report_reader *reader, slice text, request_sink *sink, problem *why) {
    const tool_report *tool = reader->tool;
    histogram *shape = &reader->shape;
    slice first;
    if (slice_split(text, tool->sign, &first, &text) && tool->lines[0] &&
        slice_has(text, tool->sign)) {
        return FAIL(why, "it has the reports of several runs; give one");
    }
    bool has_percentiles = false;
    for (size_t i = 0; i < shape->count; i++) {
        has_percentiles |= shape->points[i].rank > 0 && shape->points[i].rank < 1;
    }
    if (!has_percentiles) {
        return FAIL(why, "this is %s, with no percentiles; wrk gives them with --latency",
                    tool->label.name);
    }
    if (reader->has_errors) {
        account_doubt(sink->account, "it leaves out the requests that got no answer, so the "
                                     "slowest may be missing");
    }
    sink->account->field = formatted("latency");
    sink->account->is_uncounted = reader->count == 0;
    histogram_count(shape, reader->count > 0 ? reader->count : 1,
                    reader->count > 0 ? reader->failed : 0);

    /* Times that had their own units are now in the tool's, which the user cannot change. */
    const unit *own = time_unit_named(slice_of(tool->unit));
    histogram_sender sender = {sink, .unit = {reader->has_bare_times ? NULL : own, .usual = own}};
    bool takes_unit = reader->has_bare_times || sink->hints->unit == own;
    bool is_sent = sink_begin(sink, tool->label, takes_unit ? TAKES_UNIT : 0, why) &&
                   sender_send(&sender, shape, why);
    sender_close(&sender);
    return is_sent;
}

static read_result read_report(line_reader *lines, request_sink *sink, problem *why) {
    slice text = lines_peek(lines);
    read_result result = READ_END;
    slice_skip(&text, "\xef\xbb\xbf");
    /* wrk2 adds a table that says more. */
    for (size_t i = 0; result == READ_END && i < COUNT_OF(reports); i++) {
        if (!slice_has(text, reports[i].sign) || slice_has(text, "Detailed Percentile spectrum")) {
            continue;
        }
        report_reader *reader = allocate(1, sizeof *reader);
        reader->tool = &reports[i];
        if (!note_figures(reader, text, why)) {
            result = READ_FAILED;
        } else if (reader->shape.count) {
            result = send_report(reader, text, sink, why) ? READ_OK : READ_FAILED;
        }
        histogram_clear(&reader->shape);
        free(reader);
    }
    return result;
}

const request_format report_formats[] = {
    {{"report", "a load tester's report"}, .read_document = read_report},
    {{"vegeta-text", "vegeta's report"},
     .mark = "Latencies     [",
     .cure = "give what 'vegeta encode' writes instead"},
    {{"ab-report", "ab's report"},
     .mark = "This is ApacheBench",
     .cure = "give the file that 'ab -g FILE' writes instead"},
    {{"h2load-report", "h2load's report"},
     .mark = "time for request:",
     .cure = "give the file that its --log-file writes, with --column 3 --unit us"},
    {{"k6-report", "k6's report"},
     .mark = "http_req_duration.....",
     .cure = "run it with --out csv=FILE or --out json=FILE"},
    {.label = {0}},
};
