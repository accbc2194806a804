#include "read/text/pairs.h"

#include "base/units.h"

#include <string.h>

span pairs_find(const pair_list *pairs, span key) {
    for (size_t i = 0; i < pairs->count; i++) {
        if (span_equals(pairs->items[i].key, key)) {
            return pairs->items[i].value;
        }
    }
    return (span){NULL, 0};
}

static size_t up_to_blank(span text, size_t from) {
    while (from < text.size && text.data[from] != ' ' && text.data[from] != '\t') {
        from++;
    }
    return from;
}

/* How far the next item of a list is from the blank at `at`; 0 if the list ends there. */
static size_t gap_in_list(span text, size_t at) {
    span rest = span_after(text, at);
    size_t gap = span_skip(&rest, " : ") ? 3 : text.data[at - 1] == ',' && span_skip(&rest, " ");
    return gap && !memchr(rest.data, '=', up_to_blank(rest, 0)) ? gap : 0;
}

size_t word_size(span text) {
    size_t size = up_to_blank(text, 0);
    for (size_t gap = 0; size && size < text.size && (gap = gap_in_list(text, size));) {
        size = up_to_blank(text, size + gap);
    }
    return size;
}

size_t closing_quote(span text) {
    size_t at = 0;
    while (at < text.size && text.data[at] != '"') {
        at += text.data[at] == '\\' ? 2 : 1;
    }
    return at < text.size ? at : text.size;
}

/* Takes "key=", or LTSV's "key:" where tabs part the words. */
static span take_key(span *text, char mark) {
    size_t size = 0;
    while (size < text->size && is_in_key(text->data[size])) {
        size++;
    }
    if (size == 0 || size == text->size || text->data[size] != mark || is_digit(text->data[0])) {
        return (span){NULL, 0};
    }
    span key = {text->data, size};
    *text = span_after(*text, size + 1);
    return key;
}

/* The size of " ms" at the start of `text`, or 0. */
static size_t unit_size(span text) {
    if (text.size < 2 || text.data[0] != ' ' || !strchr("mnsu\xc2", text.data[1])) {
        return 0;
    }
    size_t size = up_to_blank(text, 1);
    return memchr(text.data, '=', size) || !time_unit_named((span){text.data + 1, size - 1}) ? 0
                                                                                             : size;
}

span take_spaced_value(span *text) {
    if (span_skip(text, "\"")) {
        span value = {text->data, closing_quote(*text)};
        *text = span_after(*text, value.size + (value.size < text->size));
        return value;
    }
    span value = {text->data, word_size(*text)};
    if (value.size && is_digit(value.data[value.size - 1])) {
        value.size += unit_size(span_after(*text, value.size));
    }
    *text = span_after(*text, value.size);
    value.size -= value.size && strchr(",;", value.data[value.size - 1]);
    return value;
}

static span key_numbered(size_t number) {
    static const char numbers[] = " 0 1 2 3 4 5 6 7 8 910111213141516171819202122232425262728293031"
                                  "3233343536373839";
    return number < sizeof numbers / 2 ? span_trimmed((span){numbers + 2 * number, 2})
                                       : span_of("");
}

static bool is_ltsv(span text) {
    span first = text;
    span second;
    return take_key(&first, ':').data && span_split(text, "\t", &first, &second) &&
           take_key(&second, ':').data;
}

/* "key=", or "key:" before a number, as people write in nginx's formats. */
static span take_word_key(span *text) {
    span rest = *text;
    span key = take_key(text, '=');
    if (!key.data && (key = take_key(&rest, ':')).data) {
        span_skip(&rest, " ");
        bool is_number = rest.size && (is_digit(rest.data[0]) || rest.data[0] == '-');
        *text = is_number ? rest : *text;
        key.data = is_number ? key.data : NULL;
    }
    return key;
}

static span without_brackets(span word) {
    bool has_them = word.size > 2 && ((word.data[0] == '[' && word.data[word.size - 1] == ']') ||
                                      (word.data[0] == '(' && word.data[word.size - 1] == ')'));
    return has_them ? (span){word.data + 1, word.size - 2} : word;
}

void pairs_add_words(pair_list *pairs, span text, size_t number) {
    bool by_tabs = is_ltsv(text);
    for (text = span_trimmed(text); text.size && pairs->count < MOST_PAIRS; number++) {
        span key = by_tabs ? take_key(&text, ':') : take_word_key(&text);
        span value;
        if (by_tabs) {
            span_split(text, "\t", &value, &text);
        } else {
            value = without_brackets(take_spaced_value(&text));
        }
        pairs_add(pairs, key.data ? key : key_numbered(number), value);
        text = span_trimmed(text);
    }
}
