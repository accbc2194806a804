/* Borrowed pieces of text, and text that is safe to show. */
#ifndef COMMAND_BASE_TEXT_H
#define COMMAND_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

/* Bytes that someone else owns. They are not terminated. */
typedef struct slice {
    const char *data;
    size_t size;
} slice;

/* The arguments of a "%.*s" that quotes no more of a slice than a message has room for. */
#define EXCERPT(text) (int)((text).size < 60 ? (text).size : 60), (text).data

static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool is_small_letter(char c) {
    return c >= 'a' && c <= 'z';
}

static inline char lower_case(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

static inline slice slice_after(slice text, size_t count) {
    return count ? (slice){text.data + count, text.size - count} : text; /* it may be NULL */
}

static inline size_t leading_digits(slice text) {
    size_t count = 0;
    while (count < text.size && is_digit(text.data[count])) {
        count++;
    }
    return count;
}

static inline bool is_whole_number(slice text) {
    return text.size && leading_digits(text) == text.size;
}

slice slice_of(const char *string);
slice slice_trimmed(slice text);
bool slice_equals(slice one, slice other);

/* These three ignore the case of ASCII letters. `choices` are separated by spaces. */
static inline bool slice_skip(slice *text, const char *prefix) {
    size_t matched = 0;
    for (; prefix[matched]; matched++) {
        if (matched == text->size ||
            lower_case(text->data[matched]) != lower_case(prefix[matched])) {
            return false;
        }
    }
    *text = slice_after(*text, matched);
    return true;
}

static inline bool slice_is(slice text, const char *word) {
    return slice_skip(&text, word) && text.size == 0;
}

bool slice_is_any(slice text, const char *choices);

/* This one heeds case. */
bool slice_has(slice text, const char *part);

/* The last `wanted` in the text, or NULL. */
const char *slice_last(slice text, char wanted);

/* For telling texts apart without keeping them. The seed may be the hash of an earlier text. */
uint64_t slice_hash(slice text, uint64_t seed);

/* Takes up to `most` digits, which an int can hold, and returns how many there were. */
size_t take_digits(slice *text, size_t most, int *value);

/* Splits `text` around the first `separator`. Without one, all of it is `before`. */
bool slice_split(slice text, const char *separator, slice *before, slice *after);

/* The caller frees the strings that these return. */
char *slice_copy(slice text);
char *formatted(const char *format, ...) PRINTF_LIKE(1, 2);
char *formatted_from(const char *format, va_list values) PRINTF_LIKE(1, 0);

/* Valid UTF-8 that cannot drive a terminal: any other byte becomes \xHH. The caller frees it. */
char *printable(slice text);

/* Adds to a string on the heap, which may be NULL. */
void append(char **string, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
