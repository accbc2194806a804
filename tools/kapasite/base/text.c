#include "base/text.h"

#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <wchar.h>
#include <wctype.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

slice slice_of(const char *string) {
    return (slice){string, strlen(string)};
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

slice slice_trimmed(slice text) {
    while (text.size && is_blank(text.data[0])) {
        text = slice_after(text, 1);
    }
    while (text.size && is_blank(text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}

bool slice_equals(slice one, slice other) {
    return one.size == other.size && memcmp(one.data, other.data, one.size) == 0;
}

bool slice_is_any(slice text, const char *choices) {
    while (text.size && *choices) {
        size_t same = 0;
        while (same < text.size && (unsigned char)choices[same] > ' ' &&
               lower_case(choices[same]) == lower_case(text.data[same])) {
            same++;
        }
        if (same == text.size && (choices[same] == ' ' || !choices[same])) {
            return true;
        }
        const char *space = strchr(choices + same, ' ');
        choices = space ? space + 1 : "";
    }
    return false;
}

bool slice_has(slice text, const char *part) {
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

const char *slice_last(slice text, char wanted) {
    while (text.size && text.data[text.size - 1] != wanted) {
        text.size--;
    }
    return text.size ? text.data + text.size - 1 : NULL;
}

uint64_t slice_hash(slice text, uint64_t seed) {
    return XXH64(text.data ? text.data : "", text.size, seed);
}

size_t take_digits(slice *text, size_t most, int *value) {
    size_t count = 0;
    for (*value = 0; count < most && count < text->size && is_digit(text->data[count]); count++) {
        *value = *value * 10 + (text->data[count] - '0');
    }
    *text = slice_after(*text, count);
    return count;
}

bool slice_split(slice text, const char *separator, slice *before, slice *after) {
    const char *found = memmem(text.data, text.size, separator, strlen(separator));
    *before = (slice){text.data, found ? (size_t)(found - text.data) : text.size};
    *after = slice_after(text, found ? before->size + strlen(separator) : text.size);
    return found != NULL;
}

char *slice_copy(slice text) {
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
static size_t printable_size(slice text) {
    mbstate_t state = {0};
    wchar_t c = 0;
    size_t size = mbrtowc(&c, text.data, text.size, &state);
    return size <= text.size && iswprint((wint_t)c) && !reorders_text(c) ? size : 0;
}

char *printable(slice text) {
    char *string = allocate(text.size + 1, sizeof "\\xHH");
    char *end = string;
    while (text.size) {
        size_t size = printable_size(text);
        if (size) {
            memcpy(end, text.data, size);
            end += size;
        } else {
            end += sprintf(end, "\\x%02x", (unsigned char)text.data[0]);
        }
        text = slice_after(text, size ? size : 1);
    }
    return string;
}
