#include "base/text.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

span span_of(const char *string) {
    return (span){string, strlen(string)};
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

span span_trimmed(span text) {
    while (text.size && is_blank(text.data[0])) {
        text = span_after(text, 1);
    }
    while (text.size && is_blank(text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

bool span_equals(span one, span other) {
    return one.size == other.size && memcmp(one.data, other.data, one.size) == 0;
}

bool span_skip(span *text, const char *prefix) {
    size_t matched = 0;
    for (; prefix[matched]; matched++) {
        if (matched == text->size ||
            lower_case(text->data[matched]) != lower_case(prefix[matched])) {
            return false;
        }
    }
    *text = span_after(*text, matched);
    return true;
}

bool span_is(span text, const char *word) {
    return span_skip(&text, word) && text.size == 0;
}

bool span_is_any(span text, const char *choices) {
    while (*choices) {
        size_t size = strcspn(choices, " ");
        if (size == text.size && strncasecmp(choices, text.data, size) == 0) {
            return true;
        }
        choices += size + (choices[size] == ' ');
    }
    return false;
}

bool span_has(span text, const char *part) {
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

size_t take_digits(span *text, size_t most, int *value) {
    size_t count = 0;
    for (*value = 0; count < most && count < text->size && is_digit(text->data[count]); count++) {
        *value = *value * 10 + (text->data[count] - '0');
    }
    *text = span_after(*text, count);
    return count;
}

bool span_split(span text, const char *separator, span *before, span *after) {
    const char *found = memmem(text.data, text.size, separator, strlen(separator));
    *before = (span){text.data, found ? (size_t)(found - text.data) : text.size};
    *after = span_after(text, found ? before->size + strlen(separator) : text.size);
    return found != NULL;
}

char *span_copy(span text) {
    return memcpy(allocate(text.size + 1, 1), text.data, text.size);
}

char *formatted_from(const char *format, va_list values) {
    char *string = NULL;
    if (vasprintf(&string, format, values) < 0) {
        out_of_memory();
    }
    return string;
}

char *formatted(const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *string = formatted_from(format, values);
    va_end(values);
    return string;
}

void append(char **string, const char *format, ...) {
    va_list values;
    va_start(values, format);
    char *tail = formatted_from(format, values);
    va_end(values);
    char *whole = formatted("%s%s", *string ? *string : "", tail);
    free(tail);
    free(*string);
    *string = whole;
}

static bool reorders_text(wchar_t c) {
    return (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* The size of the character that starts `text`, or 0 if it must be escaped. */
static size_t printable_size(span text) {
    mbstate_t state = {0};
    wchar_t c = 0;
    size_t size = mbrtowc(&c, text.data, text.size, &state);
    return size <= text.size && iswprint((wint_t)c) && !reorders_text(c) ? size : 0;
}

char *printable(span text) {
    char *string = allocate(text.size + 1, sizeof "\\xHH");
    char *end = string;
    while (text.size) {
        size_t size = printable_size(text);
        if (size) {
            end = mempcpy(end, text.data, size);
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)text.data[0]);
        }
        text = span_after(text, size ? size : 1);
    }
    return string;
}
