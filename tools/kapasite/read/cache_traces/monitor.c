#include "read/cache_traces/monitor.h"

#include <stdlib.h>
#include <string.h>

typedef struct line_start {
    int64_t time;
    int64_t database;
} line_start;

static size_t take_integer(span *text, size_t most_digits, int64_t *value) {
    size_t count = 0;
    for (*value = 0; count < most_digits && count < text->size && is_digit(text->data[count]);
         count++) {
        *value = *value * 10 + (text->data[count] - '0');
    }
    *text = span_after(*text, count);
    return count;
}

static bool take_start(span *line, line_start *start) {
    int64_t seconds = 0;
    int64_t fraction = 0;
    if (!take_integer(line, 12, &seconds) || !span_skip(line, ".")) {
        return false;
    }
    size_t digits = take_integer(line, 9, &fraction);
    for (; digits < 9; digits++) {
        fraction *= 10;
    }
    start->time = seconds * 1000 + fraction / 1000000;
    return span_skip(line, " [") && take_integer(line, 9, &start->database) && span_skip(line, " ");
}

bool looks_like_monitor(span line) {
    line_start start;
    return take_start(&line, &start);
}

static int hex_value(char c) {
    c = lower_case(c);
    return is_digit(c) ? c - '0' : c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* `text` starts after the backslash. */
static bool take_escape(span *text, char *byte) {
    static const char letters[] = {'\\', '"', 'n', 'r', 't', 'a', 'b'};
    static const char bytes[] = {'\\', '"', '\n', '\r', '\t', '\a', '\b'};
    const char *letter = text->size ? memchr(letters, text->data[0], sizeof letters) : NULL;
    if (letter) {
        *byte = bytes[letter - letters];
        *text = span_after(*text, 1);
        return true;
    }
    if (text->size < 3 || text->data[0] != 'x' || hex_value(text->data[1]) < 0 ||
        hex_value(text->data[2]) < 0) {
        return false;
    }
    *byte = (char)(hex_value(text->data[1]) * 16 + hex_value(text->data[2]));
    *text = span_after(*text, 3);
    return true;
}

/* `text` starts after the opening quote. Moves `*out` past what it writes. */
static bool take_quoted(span *text, char **out, problem *why) {
    while (text->size) {
        char byte = text->data[0];
        *text = span_after(*text, 1);
        if (byte == '"') {
            return true;
        }
        if (byte == '\\' && !take_escape(text, &byte)) {
            return FAIL(why, "bad escape '\\%.*s'", (int)(text->size < 3 ? text->size : 3),
                        text->data);
        }
        *(*out)++ = byte;
    }
    return FAIL(why, "a quote is never closed");
}

/* `text` starts after the first quote. */
static bool split_words(monitor_words *parsed, span text, problem *why) {
    parsed->bytes = reserve(parsed->bytes, &parsed->byte_capacity, text.size + 1, 1);
    parsed->count = 0;
    char *out = parsed->bytes;
    do {
        if (parsed->count == MOST_ARGUMENTS) {
            return FAIL(why, "the command is past the limit of 1,048,576 arguments");
        }
        const char *word = out;
        if (!take_quoted(&text, &out, why)) {
            return false;
        }
        parsed->words = reserve(parsed->words, &parsed->capacity, parsed->count + 1, sizeof(span));
        parsed->words[parsed->count++] = (span){word, (size_t)(out - word)};
    } while (span_skip(&text, " \""));
    return span_trimmed(text).size == 0 ||
           FAIL(why, "expected a quoted argument at '%.*s'", EXCERPT(text));
}

bool read_monitor_line(monitor_words *parsed, span line, trace_step *step, problem *why) {
    line_start start;
    span rest = line;
    span client;
    if (!take_start(&rest, &start) || !span_split(rest, "] \"", &client, &rest)) {
        return FAIL(why, "expected SECONDS.MICROS [DB CLIENT] \"COMMAND\", not '%.*s'",
                    EXCERPT(line));
    }
    if (start.database >= KB_MAX_DATABASES) {
        return FAIL(why, "the database is past the limit of %d", KB_MAX_DATABASES - 1);
    }
    if (!split_words(parsed, rest, why)) {
        return false;
    }
    step_begin(step, start.time);
    parsed->server = parsed->server ? parsed->server : redis_model_new();
    model_redis_command(parsed->server, (uint32_t)start.database, parsed->words, parsed->count,
                        step);
    return true;
}

void monitor_words_free(monitor_words *parsed) {
    free(parsed->bytes);
    free(parsed->words);
    redis_model_free(parsed->server);
}
