/* A row as named values, whichever way it was written. */
#ifndef COMMAND_READ_TEXT_PAIRS_H
#define COMMAND_READ_TEXT_PAIRS_H

#include "base/text.h"

enum {
    MOST_PAIRS = 16384
};

typedef struct pair {
    slice key, value;
} pair;

/* Pairs past the limit are dropped. */
typedef struct pair_list {
    size_t count;
    pair items[MOST_PAIRS];
} pair_list;

static inline void pairs_add(pair_list *pairs, slice key, slice value) {
    if (pairs->count < MOST_PAIRS) {
        pairs->items[pairs->count++] = (pair){key, value};
    }
}

/* The value of the first pair with that key. Its data is NULL if there is none. */
slice pairs_find(const pair_list *pairs, slice key);

static inline bool is_in_key(char c) {
    return is_small_letter(lower_case(c)) || is_digit(c) || c == '_' || c == '.' || c == '-' ||
           c == '@';
}

/* The size of the word that starts `text`. A list as nginx writes one, "a, b : c", is one word. */
size_t word_size(slice text);

/* Where the quote that ends `text`'s quoted part is, past any \" inside; else its size. */
size_t closing_quote(slice text);

/* Takes a word, a quoted text without its quotes, or a number with its unit, as in "12 ms". */
slice take_spaced_value(slice *text);

/* Adds the words of `text`: key=value, key="a value", or a bare word, whose key is its number. The
 * first word's number is `number`. */
void pairs_add_words(pair_list *pairs, slice text, size_t number);

/* Whether the key is a bare word's number. */
static inline bool is_numbered(slice key) {
    return is_whole_number(key);
}

#endif
