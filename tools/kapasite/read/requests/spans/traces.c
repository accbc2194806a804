#include "read/requests/spans/traces.h"

#include "base/memory.h"
#include "read/requests/spans/parser.h"

#include <string.h>

typedef struct trace_format {
    file_format format;
    const char *unit;     /* NULL if it cannot be read */
    const char *signs[3]; /* all of which its start has */
} trace_format;

static const trace_format trace_formats[] = {
    {{"otlp", "OTLP traces"}, "ns", {"\"resourceSpans\""}},
    {{"otlp", "OTLP traces"}, "ns", {"\"resource_spans\""}},
    {{"otlp", "OTLP traces"}, "ns", {"\"batches\"", "\"startTimeUnixNano\""}},
    {{"otel-console", "OpenTelemetry's console output"}, "us", {"\"SpanKind.", "\"parent_id\""}},
    {{"jaeger", "Jaeger traces"}, "us", {"\"spanID\"", "\"operationName\"", "\"process"}},
    {{"jaeger", "Jaeger traces"}, "us", {"\"spanID\"", "\"operationName\"", "\"spans\""}},
    {{"zipkin-v1", "Zipkin's v1 format"}, NULL, {"\"traceId\"", "\"binaryAnnotations\""}},
    {{"zipkin", "Zipkin traces"}, "us", {"\"traceId\"", "\"localEndpoint\""}},
};

static const trace_format *format_of(span start) {
    span_skip(&start, "\xef\xbb\xbf");
    while (start.size && start.data[0] && strchr(" \t\r\n[", start.data[0])) {
        start = span_after(start, 1);
    }
    for (size_t i = 0; i < COUNT_OF(trace_formats) && start.size && start.data[0] == '{'; i++) {
        const trace_format *format = &trace_formats[i];
        bool has_all = true;
        for (size_t sign = 0; has_all && sign < COUNT_OF(format->signs); sign++) {
            has_all = !format->signs[sign] || span_has(start, format->signs[sign]);
        }
        if (has_all) {
            return format;
        }
    }
    return NULL;
}

bool holds_spans(span start) {
    return format_of(start) != NULL;
}

static bool read_into(line_reader *lines, span_batch *batch, file_account *account, problem *why) {
    const trace_format *format = format_of(lines_peek(lines));
    if (!format->unit) {
        return FAIL(why, "%s: is in %s; fetch the traces from /api/v2", lines->name,
                    format->format.name);
    }
    account->format = format->format;
    account->unit = time_unit_named(span_of(format->unit));
    account->field = formatted("root span");
    account->start_resolution = account->unit->size;
    bool is_cut_short = false;
    bool good = parse_spans(lines, batch, &is_cut_short, why);
    if (is_cut_short) {
        account_doubt(account, "it is cut short, so its last traces may lack spans");
    }
    bool has_spans = batch->count - batch->waiting_count > 0 && batch->count > batch->untimed;
    batch_free(batch);
    return good && (has_spans ||
                    FAIL(why, "%s: found no span with a start and a duration in %s%s", lines->name,
                         format->format.name, is_cut_short ? "; the file is cut short" : ""));
}

bool read_spans(line_reader *lines, kk_fit *fit, file_account *account, problem *why) {
    return read_into(lines, &(span_batch){.fit = fit}, account, why);
}

static bool send_roots(const span_batch *batch, request_sink *sink, problem *why) {
    bool lacks_consumers = batch->has_consumer_root;
    uint64_t cursor = 0;
    kk_fit_request root;
    kapasite_status status;
    while ((status = kk_fit_next_root(batch->fit, &cursor, &root, sizeof root)) == KAPASITE_OK) {
        lacks_consumers &=
            root.start != batch->consumer_start || root.duration != batch->consumer_duration;
        request found = blank_request();
        found.start = root.start;
        found.duration = root.duration;
        found.failed = root.flags & KK_FIT_INPUT_FAILED;
        found.name = (span){root.route.data, root.route.size};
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

bool read_root_spans(line_reader *lines, request_sink *sink, problem *why) {
    kk_fit *fit = NULL;
    kk_fit_create(NULL, &fit);
    span_batch batch = {.fit = or_exit(fit)};
    bool good = read_into(lines, &batch, sink->account, why) && send_roots(&batch, sink, why);
    kk_fit_destroy(fit);
    return good;
}
