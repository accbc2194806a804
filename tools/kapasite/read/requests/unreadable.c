#include "read/requests/unreadable.h"

#include "base/memory.h"

/* Each is known by a piece of its start. */
static const struct {
    const char *sign, *advice;
} unreadable[] = {
    {"<?xml", "this is XML; have the tool save CSV instead"},
    {"<testResults", "this is XML; have JMeter save CSV instead"},
    {"Latencies     [", "this is vegeta's report; give what 'vegeta encode' writes instead"},
    {"This is ApacheBench", "this is ab's report; give the file that 'ab -g FILE' writes instead"},
    {"Response time percentiles (approximated)",
     "this is Locust's report; run it with --csv PREFIX"},
    {"http_req_duration.....",
     "this is k6's report; run it with --out csv=FILE or --out json=FILE"},
};

/* A stray NUL in a cell does not make it so. */
static bool is_binary(slice start) {
    size_t controls = 0;
    for (size_t i = 0; i < start.size; i++) {
        controls += (unsigned char)start.data[i] < '\t';
    }
    return controls > 2 && controls * 50 > start.size;
}

/* Takes the next character that is not white space; 0 at the end. */
static char take_sign(slice *text) {
    slice_skip(text, "\xef\xbb\xbf");
    char sign = 0;
    for (; text->size && (unsigned char)sign <= ' '; *text = slice_after(*text, 1)) {
        sign = text->data[0];
    }
    return sign;
}

static bool is_json_document(slice start) {
    char first = take_sign(&start);
    bool is_alone = start.size && (start.data[0] == '\n' || start.data[0] == '\r');
    slice rest = slice_after(start, leading_digits(start));
    bool has_number = rest.size < start.size && (slice_skip(&rest, ",") || slice_skip(&rest, "."));
    char second = take_sign(&start);
    return (first == '{' && second == '"') ||
           (first == '[' && (second == '{' || is_alone || (has_number && !slice_has(start, ":"))));
}

bool check_readable(const line_reader *lines, problem *why) {
    enum {
        START_BYTES = 4096
    };
    slice start = lines_peek(lines);
    start.size = start.size < START_BYTES ? start.size : START_BYTES;
    if (is_json_document(start)) {
        return FAIL(why, "%s: this JSON is not a line for each request; make it so with jq -c '%s'",
                    lines->name, take_sign(&start) == '[' ? ".[]" : ".");
    }
    if (is_binary(start)) {
        return FAIL(why,
                    "%s: is not text. For vegeta's results, use 'vegeta encode'; for OTLP, export "
                    "JSON; Gatling wrote a text log until 3.11",
                    lines->name);
    }
    for (size_t i = 0; i < COUNT_OF(unreadable); i++) {
        if (slice_has(start, unreadable[i].sign)) {
            return FAIL(why, "%s: %s", lines->name, unreadable[i].advice);
        }
    }
    return true;
}
