/* A framework's line for a request, in whatever order it has its words: an HTTP method and its
 * path, a status, and a time with its unit. */
#include "read/requests/format.h"

#include <string.h>

static bool parts_words(char c) {
    return c == ' ' || c == '\t' || c == '|' || c == '"' || c == '[' || c == ']' || c == '(' ||
           c == ')';
}

static slice take_word(slice *text) {
    while (text->size && parts_words(text->data[0])) {
        *text = slice_after(*text, 1);
    }
    slice word = {text->data, 0};
    while (word.size < text->size && !parts_words(text->data[word.size])) {
        word.size++;
    }
    *text = slice_after(*text, word.size);
    word.size -= word.size > 1 && strchr(",;.", word.data[word.size - 1]);
    return word;
}

/* The seconds in "12ms", or in "12" if " ms" follows, which then joins the word. Else -1. */
static double seconds_in(slice *word, slice rest) {
    slice symbol = take_word(&rest);
    amount time;
    if (symbol.data == word->data + word->size + 1 && time_unit_named(symbol)) {
        word->size += 1 + symbol.size;
    }
    bool is_time = !is_digit(word->data[word->size - 1]) &&
                   read_logged_time(*word, MARK_POINT, &time) && time.unit && time.unit->size <= 1;
    return is_time ? time.number * time.unit->size : -1;
}

/* Among lines that have a path, one with a whole URL is likely to be a call to another service. */
static void add_target(slice target, pair_list *pairs) {
    pairs_add(pairs, slice_of("path"), target);
    pairs_add(pairs, slice_of("direction"),
              slice_of(slice_skip(&target, "http") ? "outbound" : "inbound"));
}

/* The status is the one just before the method, or the first after it, or else the last before it.
 * Of several times, the longest is the whole. */
static bool split_sentence(slice line, pair_list *pairs) {
    slice method = {0};
    slice status = {0};
    slice time = {0};
    double longest = -1;
    bool is_status_settled = false;
    for (slice before = {0}, word; (word = take_word(&line)).size; before = word) {
        double seconds = is_digit(word.data[0]) ? seconds_in(&word, line) : -1;
        if (seconds >= 0) {
            time = seconds > longest ? word : time;
            longest = seconds > longest ? seconds : longest;
        } else if (word.size == 3 && status_in(word) >= 100 && is_http_status(status_in(word))) {
            status = is_status_settled ? status : word;
            is_status_settled = method.size;
        } else if (!method.size && is_http_method(word)) {
            method = word;
            is_status_settled = status.size && status.data == before.data;
            pairs_add(pairs, slice_of("method"), method);
            add_target(take_word(&line), pairs);
        } else if (!method.size && read_instant(word, &(date_order){0}, &(instant){0})) {
            pairs_add(pairs, slice_of(slice_has(word, ":") ? "time" : "date"), word);
        }
    }
    pairs_add(pairs, slice_of("status"), status);
    pairs_add(pairs, slice_of("duration"), time);
    return method.size && status.size && time.size;
}

const request_format sentence_format = {
    {"text-log", "a text log"}, .split = split_sentence, .stamps = STAMP_END, .is_http = true};
