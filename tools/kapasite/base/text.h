/* Borrowed pieces of text, and text that is safe to show. */
#ifndef COMMAND_BASE_TEXT_H
#define COMMAND_BASE_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF_LIKE(format_at, values_at) __attribute__((format(printf, format_at, values_at)))

/* Bytes that someone else owns. They are not terminated. */
typedef struct span {
    const char *data;
    size_t size;
} span;

/* The arguments of a "%.*s" that quotes no more of a span than a message has room for. */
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

static inline span span_after(span text, size_t count) {
    return count ? (span){text.data + count, text.size - count} : text; /* it may be NULL */
}

static inline size_t leading_digits(span text) {
    size_t count = 0;
    while (count < text.size && is_digit(text.data[count])) {
        count++;
    }
    return count;
}

static inline bool is_whole_number(span text) {
    return text.size && leading_digits(text) == text.size;
}

span span_of(const char *string);
span span_trimmed(span text);
bool span_equals(span one, span other);

/* These three ignore the case of ASCII letters. `choices` are separated by spaces. */
bool span_is(span text, const char *word);
bool span_is_any(span text, const char *choices);
bool span_skip(span *text, const char *prefix);

/* This one heeds case. */
bool span_has(span text, const char *part);

/* Takes up to `most` digits, which an int can hold, and returns how many there were. */
size_t take_digits(span *text, size_t most, int *value);

/* Splits `text` around the first `separator`. Without one, all of it is `before`. */
bool span_split(span text, const char *separator, span *before, span *after);

/* The caller frees the strings that these return. */
char *span_copy(span text);
char *formatted(const char *format, ...) PRINTF_LIKE(1, 2);
char *formatted_from(const char *format, va_list values) PRINTF_LIKE(1, 0);

/* Valid UTF-8 that cannot drive a terminal: any other byte becomes \xHH. The caller frees it. */
char *printable(span text);

/* Adds to a string on the heap, which may be NULL. */
void append(char **string, const char *format, ...) PRINTF_LIKE(2, 3);

#endif
