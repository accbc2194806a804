#include "read/requests/spans/traces.h"

#include "base/memory.h"
#include "read/requests/format.h"
#include "read/requests/spans/table.h"

#include <math.h>
#include <string.h>

enum {
    MOST_LINES_ABOVE = 100
};

typedef struct trace_format {
    file_format format;
    const char *unit;     /* NULL if it cannot be read */
    const char *signs[3]; /* all of which its start has */
} trace_format;

static const trace_format trace_kinds[] = {
    {{"otlp", "OTLP traces"}, "ns", {"\"resourceSpans\""}},
    {{"otlp", "OTLP traces"}, "ns", {"\"resource_spans\""}},
    /* The collector may write its metrics and logs to the same file, and first. */
    {{"otlp", "OTLP traces"}, "ns", {"{\"resourceMetrics\""}},
    {{"otlp", "OTLP traces"}, "ns", {"{\"resourceLogs\""}},
    {{"otlp", "OTLP traces"}, "ns", {"\"batches\"", "\"startTimeUnixNano\""}},
    {{"otel-console", "OpenTelemetry's console output"}, "us", {"\"SpanKind.", "\"parent_id\""}},
    {{"jaeger", "Jaeger traces"}, "us", {"\"spanID\"", "\"operationName\"", "\"process"}},
    {{"jaeger", "Jaeger traces"}, "us", {"\"spanID\"", "\"operationName\"", "\"spans\""}},
    {{"zipkin-v1", "Zipkin's v1 format"}, NULL, {"\"traceId\"", "\"binaryAnnotations\""}},
    {{"zipkin", "Zipkin traces"}, "us", {"\"traceId\"", "\"localEndpoint\""}},
};

/* Passes over comments or a title, to the first line that starts with JSON. */
static slice first_json(slice text, uint64_t *lines_above) {
    slice_skip(&text, "\xef\xbb\xbf");
    for (*lines_above = 0; text.size && *lines_above < MOST_LINES_ABOVE; ++*lines_above) {
        slice line;
        slice rest;
        slice_split(text, "\n", &line, &rest);
        line = slice_trimmed(line);
        if (slice_skip(&line, "{") ||
            (slice_skip(&line, "[") && (line.size <= 1 || slice_has(line, "{\"")))) {
            break;
        }
        text = rest;
    }
    return text;
}

static const trace_format *format_of(slice start) {
    uint64_t lines_above = 0;
    start = first_json(start, &lines_above);
    while (start.size && start.data[0] && strchr(" \t\r\n[", start.data[0])) {
        start = slice_after(start, 1);
    }
    for (size_t i = 0; i < COUNT_OF(trace_kinds) && start.size && start.data[0] == '{'; i++) {
        const trace_format *format = &trace_kinds[i];
        bool has_all = true;
        for (size_t sign = 0; has_all && sign < COUNT_OF(format->signs); sign++) {
            has_all = !format->signs[sign] || slice_has(start, format->signs[sign]);
        }
        if (has_all) {
            return format;
        }
    }
    return NULL;
}

bool holds_spans(line_reader *lines) {
    return format_of(lines_peek(lines)) || is_table_of_spans(lines);
}

static bool read_into(line_reader *lines, span_batch *batch, file_account *account, problem *why) {
    const trace_format *format = format_of(lines_peek(lines));
    if (!format->unit) {
        return FAIL(why, "%s: is in %s; fetch the traces from /api/v2", lines->name,
                    format->format.name);
    }
    account->format = format->format;
    account->unit = time_unit_named(slice_of(format->unit));
    account->field = formatted("root span");
    account->start_resolution = account->unit->size;
    bool is_cut_short = false;
    line_position json = {0};
    json.offset = (size_t)(first_json(lines_peek(lines), &json.number).data - lines->buffer);
    lines_seek(lines, json);
    bool good = parse_spans(lines, batch, &is_cut_short, why);
    if (is_cut_short) {
        account_doubt(account, "it is cut short, so its last traces may lack spans");
    }
    bool has_spans = batch->count - batch->waiting_count > 0 && batch->count > batch->untimed;
    return good && (has_spans ||
                    FAIL(why, "%s: found no span with a start and a duration in %s%s", lines->name,
                         format->format.name, is_cut_short ? "; the file is cut short" : ""));
}

bool read_spans(line_reader *lines, kk_fit *fit, file_account *account, problem *why) {
    span_batch batch = {.fit = fit};
    if (format_of(lines_peek(lines))) {
        return read_into(lines, &batch, account, why);
    }
    account->format = (file_format){"spans", "a table of spans"};
    return read_table_of_spans(lines, &batch, why);
}

/* 0 if all of the roots weigh the same. */
static double mean_of_uneven_weights(kk_fit *fit, double *greatest) {
    double count = 0;
    double sum = 0;
    kk_fit_request root;
    for (uint64_t cursor = 0; kk_fit_next_root(fit, &cursor, &root, sizeof root) == KAPASITE_OK;) {
        count++;
        sum += root.weight;
        *greatest = fmax(*greatest, root.weight);
    }
    return sum < 0.999 * count * *greatest ? sum / count : 0;
}

static bool send_roots(const span_batch *batch, request_sink *sink, problem *why) {
    bool lacks_consumers = batch->has_consumer_root;
    double greatest = 1;
    double mean_weight = mean_of_uneven_weights(batch->fit, &greatest);
    if (greatest > 1 && sink->hints->use == FOR_ARRIVALS) {
        account_doubt(sink->account, "its spans say that they are a sample, so more requests "
                                     "arrived than these; 'kapasite service fit' gives their rate");
    }
    uint64_t cursor = 0;
    kk_fit_request root;
    kapasite_status status;
    while ((status = kk_fit_next_root(batch->fit, &cursor, &root, sizeof root)) == KAPASITE_OK) {
        lacks_consumers &=
            root.start != batch->consumer_start || root.duration != batch->consumer_duration;
        request found = blank_request();
        found.start = root.start;
        found.duration = root.duration;
        found.weight =
            mean_weight > 0 && sink->hints->use == FOR_TIMES ? root.weight / mean_weight : 1;
        found.failed = root.flags & KK_FIT_INPUT_FAILED;
        found.name = (slice){root.route.data, root.route.size};
        if (!sink_send(sink, &found, why)) {
            return false;
        }
    }
    if (status != KAPASITE_DONE) {
        out_of_memory();
    }
    if (lacks_consumers) {
        account_doubt(sink->account, "left out the traces that begin at a consumer, which are no "
                                     "requests; 'kapasite service fit' gives their times");
    }
    return true;
}

/* Sends each root span as a request. */
static read_result read_root_spans(line_reader *lines, request_sink *sink, problem *why) {
    const trace_format *format = format_of(lines_peek(lines));
    if (!format) {
        return READ_END;
    }
    kk_fit *fit = NULL;
    kk_fit_create(NULL, &fit);
    span_batch batch = {.fit = or_exit(fit)};
    bool good = (sink_begin(sink, format->format, 0, why) || FAIL_AT(why, "%s", lines->name)) &&
                read_into(lines, &batch, sink->account, why) && send_roots(&batch, sink, why);
    kk_fit_destroy(fit);
    return good ? READ_OK : READ_FAILED;
}

const request_format trace_formats[] = {
    {{"traces", "traces"}, .read_document = read_root_spans},
    {.label = {0}},
};
