#include "read/text/pairs.h"

#include "base/units.h"

#include <string.h>

slice pairs_find(const pair_list *pairs, slice key) {
    for (size_t i = 0; i < pairs->count; i++) {
        if (slice_equals(pairs->items[i].key, key)) {
            return pairs->items[i].value;
        }
    }
    return (slice){NULL, 0};
}

static size_t up_to_blank(slice text, size_t from) {
    while (from < text.size && text.data[from] != ' ' && text.data[from] != '\t') {
        from++;
    }
    return from;
}

/* How far the next item of a list is from the blank at `at`; 0 if the list ends there. */
static size_t gap_in_list(slice text, size_t at) {
    slice rest = slice_after(text, at);
    size_t gap = slice_skip(&rest, " : ") ? 3 : text.data[at - 1] == ',' && slice_skip(&rest, " ");
    return gap && !memchr(rest.data, '=', up_to_blank(rest, 0)) ? gap : 0;
}

size_t word_size(slice text) {
    size_t size = up_to_blank(text, 0);
    for (size_t gap = 0; size && size < text.size && (gap = gap_in_list(text, size));) {
        size = up_to_blank(text, size + gap);
    }
    return size;
}

size_t closing_quote(slice text) {
    size_t at = 0;
    while (at < text.size && text.data[at] != '"') {
        at += text.data[at] == '\\' ? 2 : 1;
    }
    return at < text.size ? at : text.size;
}

/* Takes "key=", or LTSV's "key:" where tabs part the words. */
static slice take_key(slice *text, char mark) {
    size_t size = 0;
    while (size < text->size && is_in_key(text->data[size])) {
        size++;
    }
    if (size == 0 || size == text->size || text->data[size] != mark || is_digit(text->data[0])) {
        return (slice){NULL, 0};
    }
    slice key = {text->data, size};
    *text = slice_after(*text, size + 1);
    return key;
}

/* The size of " ms" at the start of `text`, or 0. */
static size_t unit_size(slice text) {
    if (text.size < 2 || text.data[0] != ' ' || !strchr("mnsu\xc2", text.data[1])) {
        return 0;
    }
    size_t size = up_to_blank(text, 1);
    return memchr(text.data, '=', size) || !time_unit_named((slice){text.data + 1, size - 1})
               ? 0
               : size;
}

slice take_spaced_value(slice *text) {
    if (slice_skip(text, "\"")) {
        slice value = {text->data, closing_quote(*text)};
        *text = slice_after(*text, value.size + (value.size < text->size));
        return value;
    }
    slice value = {text->data, word_size(*text)};
    if (value.size && is_digit(value.data[value.size - 1])) {
        value.size += unit_size(slice_after(*text, value.size));
    }
    *text = slice_after(*text, value.size);
    value.size -= value.size && strchr(",;", value.data[value.size - 1]);
    return value;
}

static slice key_numbered(size_t number) {
    static const char numbers[] = " 0 1 2 3 4 5 6 7 8 910111213141516171819202122232425262728293031"
                                  "3233343536373839";
    return number < sizeof numbers / 2 ? slice_trimmed((slice){numbers + 2 * number, 2})
                                       : slice_of("");
}

static bool is_ltsv(slice text) {
    slice first = text;
    slice second;
    return take_key(&first, ':').data && slice_split(text, "\t", &first, &second) &&
           take_key(&second, ':').data;
}

/* "key=", or "key:" before a number, as people write in nginx's formats. */
static slice take_word_key(slice *text) {
    slice rest = *text;
    slice key = take_key(text, '=');
    if (!key.data && (key = take_key(&rest, ':')).data) {
        slice_skip(&rest, " ");
        bool is_number = rest.size && (is_digit(rest.data[0]) || rest.data[0] == '-');
        bool is_value = is_number || (rest.size && slice_is(key, "status"));
        *text = is_value ? rest : *text;
        key.data = is_value ? key.data : NULL;
    }
    return key;
}

static slice without_brackets(slice word) {
    bool has_them = word.size > 2 && ((word.data[0] == '[' && word.data[word.size - 1] == ']') ||
                                      (word.data[0] == '(' && word.data[word.size - 1] == ')'));
    return has_them ? (slice){word.data + 1, word.size - 2} : word;
}

void pairs_add_words(pair_list *pairs, slice text, size_t number) {
    bool by_tabs = is_ltsv(text);
    for (text = slice_trimmed(text); text.size && pairs->count < MOST_PAIRS; number++) {
        slice key = by_tabs ? take_key(&text, ':') : take_word_key(&text);
        slice value;
        if (by_tabs) {
            slice_split(text, "\t", &value, &text);
        } else {
            value = without_brackets(take_spaced_value(&text));
        }
        pairs_add(pairs, key.data ? key : key_numbered(number), value);
        text = slice_trimmed(text);
    }
}
