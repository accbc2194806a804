/* Each report is first made into pairs, so one table says where every tool keeps its figures. */
#include "read/requests/summary/reports.h"

#include "base/memory.h"
#include "read/requests/logs/template.h"
#include "read/requests/summary/curve.h"
#include "read/text/cells.h"
#include "read/text/json_pairs.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_REPORT_TEMPLATES = 6
};

typedef struct tool_report {
    file_format format;
    const char *sign; /* text that it has */
    const char *unit;
    const char *times;  /* what the keys of its times start with; the rest names a statistic */
    const char *more;   /* the same, where it has two such groups */
    const char *counts; /* the same for counts, where the rest may be a status */
    const char *errors; /* text that it has if some requests got no answer, and so no time */
    const char *lines[MOST_REPORT_TEMPLATES]; /* none for JSON */
} tool_report;

/* In a template, $key and $value make a pair, and any other field is one. */
static const tool_report reports[] = {
    {{"oha-report", "oha's JSON"},
     "\"latencyPercentiles\"",
     "s",
     .times = "latencyPercentiles.",
     .more = "summary.",
     .counts = "statusCodeDistribution.",
     .errors = "errorDistribution."},
    {{"vegeta-report", "vegeta's report"},
     "\"latencies\"",
     "ns",
     .times = "latencies.",
     .counts = "status_codes."},
    {{"k6-summary", "k6's summary"},
     "\"http_req_duration\"",
     "ms",
     .times = "metrics.http_req_duration.",
     .more = "metrics.http_req_duration.values.",
     .counts = "metrics.http_reqs."},
    {{"hey-report", "hey's or oha's report"},
     "Response time histogram:",
     "s",
     .errors = "Error distribution:",
     .lines = {"Slowest: ${max:1}", "Fastest: ${min:1}", "Average: ${mean:1}", "$key in ${value:1}",
               "[$key] $value responses"}},
    {{"wrk-report", "wrk's report"},
     "Thread Stats   Avg",
     "ms",
     .errors = "Socket errors:",
     .lines = {"Latency $mean $_ $max $_", "$count requests in ...", "$key $value"}},
};

typedef struct report_reader {
    const tool_report *tool;
    const unit *bare;
    curve shape; /* its ranks are shares */
    double count, failed;
    size_t percentiles;
    bool has_errors;
    pair_list pairs;
} report_reader;

static bool take_prefix(slice *key, const char *prefix) {
    return prefix && slice_skip(key, prefix);
}

/* A status of 0 is a request that got no answer. */
static void note_count(report_reader *reader, slice key, slice value) {
    double count = 0;
    problem is_not_one;
    if ((is_whole_number(key) || slice_is_any(key, "count values.count")) &&
        read_tally(value, &count, &is_not_one)) {
        reader->count += count;
        reader->failed += key.data[0] == '5' || key.data[0] == '0' ? count : 0;
    }
}

static bool note_time(report_reader *reader, slice key, slice value, problem *why) {
    amount time;
    double quantile = 0;
    problem is_not_one;
    if (!read_time_amount(value, MARK_POINT, &time, &is_not_one)) {
        return true;
    }
    time.number *= time.unit ? time.unit->size / reader->bare->size : 1;
    if (slice_is_any(key, "mean avg average")) {
        reader->shape.mean = time.number;
    }
    /* hey writes "0% in 0.0000 secs" for a percentile that it has too few requests for. */
    if (!read_percentile(key, &quantile) || slice_skip(&key, "0%")) {
        return true;
    }
    reader->percentiles += quantile > 0 && quantile < 1;
    return curve_add(&reader->shape, time.number, quantile, why);
}

static bool note_json(report_reader *reader, slice text, problem *why) {
    const tool_report *tool = reader->tool;
    json_splitter *splitter = json_splitter_new();
    size_t count = split_json(splitter, text, &reader->pairs) ? reader->pairs.count : 0;
    bool noted = true;
    for (size_t i = 0; noted && i < count; i++) {
        pair item = reader->pairs.items[i];
        reader->has_errors |= take_prefix(&item.key, tool->errors);
        if (take_prefix(&item.key, tool->counts)) {
            note_count(reader, item.key, item.value);
        } else if (take_prefix(&item.key, tool->more) || take_prefix(&item.key, tool->times)) {
            noted = note_time(reader, item.key, item.value, why);
        }
    }
    json_splitter_free(splitter);
    return noted;
}

static bool note_fields(report_reader *reader, problem *why) {
    pair_list *pairs = &reader->pairs;
    bool noted = true;
    if (slice_is(pairs->items[0].key, "key")) {
        pairs->items[0].key = pairs->items[0].value;
        pairs->items[0].value = pairs->items[--pairs->count].value;
    }
    for (size_t at = 0; noted && at < pairs->count; at++) {
        const pair *item = &pairs->items[at];
        note_count(reader, item->key, item->value);
        noted = note_time(reader, item->key, item->value, why);
    }
    return noted;
}

/* Reports line their figures up. The caller frees the line, in which one space parts them. */
static char *squeezed(slice line) {
    char *result = allocate(line.size + 1, 1);
    char *end = result;
    line = slice_trimmed(line);
    for (size_t i = 0; i < line.size; i++) {
        bool is_gap = line.data[i] == ' ' || line.data[i] == '\t' || line.data[i] == '\r';
        if (!is_gap || (end > result && end[-1] != ' ')) {
            *end++ = (char)(is_gap ? ' ' : line.data[i]);
        }
    }
    return result;
}

static bool note_lines(report_reader *reader, slice text, const char *form, problem *why) {
    line_template *compiled = allocate(1, sizeof *compiled);
    bool noted = template_compile(compiled, form, why);
    while (noted && text.size) {
        slice line;
        slice_split(text, "\n", &line, &text);
        char *plain = squeezed(line);
        noted = !template_match(compiled, slice_trimmed(slice_of(plain)), &reader->pairs, &line) ||
                note_fields(reader, why);
        free(plain);
    }
    template_free(compiled);
    free(compiled);
    return noted;
}

static bool note_figures(report_reader *reader, slice text, problem *why) {
    const char *const *forms = reader->tool->lines;
    bool noted = forms[0] || note_json(reader, text, why);
    reader->has_errors |= forms[0] && slice_has(text, reader->tool->errors);
    for (size_t i = 0; noted && i < MOST_REPORT_TEMPLATES && forms[i]; i++) {
        noted = note_lines(reader, text, forms[i], why);
    }
    return noted;
}

static bool send_report(report_reader *reader, slice text, request_sink *sink, problem *why) {
    curve *shape = &reader->shape;
    slice first;
    if (slice_split(text, reader->tool->sign, &first, &text) && reader->tool->lines[0] &&
        slice_has(text, reader->tool->sign)) {
        return FAIL(why, "it has the reports of several runs; give one");
    }
    if (!reader->percentiles) {
        return FAIL(why, "this is %s, with no percentiles; wrk gives them with --latency",
                    reader->tool->format.name);
    }
    if (reader->has_errors) {
        account_doubt(sink->account, "it leaves out the requests that got no answer, so the "
                                     "slowest may be missing");
    }
    sink->account->format = reader->tool->format;
    sink->account->field = formatted("latency");
    sink->account->is_uncounted = reader->count == 0;
    shape->total = reader->count > 0 ? fmin(reader->count, MOST_WEIGHT) : 1;
    shape->failed = reader->count > 0 ? reader->failed / reader->count : 0;
    shape->is_reached = true;
    for (size_t i = 0; i < shape->count; i++) {
        shape->points[i].rank *= shape->total;
    }
    curve_level(shape);
    return send_curve(sink, shape, reader->bare, why);
}

read_result read_if_report(line_reader *lines, request_sink *sink, problem *why) {
    slice text = lines_peek(lines);
    read_result result = READ_END;
    slice_skip(&text, "\xef\xbb\xbf");
    for (size_t i = 0; result == READ_END && i < COUNT_OF(reports); i++) {
        if (!slice_has(text, reports[i].sign)) {
            continue;
        }
        report_reader *reader = allocate(1, sizeof *reader);
        reader->tool = &reports[i];
        reader->bare = time_unit_named(slice_of(reports[i].unit));
        if (!note_figures(reader, text, why)) {
            result = READ_FAILED;
        } else if (reader->shape.count) {
            bool sent = send_report(reader, text, sink, why) || FAIL_AT(why, "%s", lines->name);
            result = sent ? READ_OK : READ_FAILED;
        }
        curve_clear(&reader->shape);
        free(reader);
    }
    return result;
}
