#include "read/requests/summary/exposition.h"

#include "base/number.h"

#include <math.h>

static span take_name(span *text) {
    span name = {text->data, 0};
    while (name.size < text->size &&
           (is_in_key(name.data[name.size]) || name.data[name.size] == ':')) {
        name.size++;
    }
    *text = span_trimmed(span_after(*text, name.size));
    return name;
}

static bool take_mark(span *text, const char *mark) {
    bool found = span_skip(text, mark);
    *text = span_trimmed(*text);
    return found;
}

bool take_series(span *text, span *name, pair_list *labels) {
    *text = span_trimmed(*text);
    *name = take_name(text);
    labels->count = 0;
    for (bool is_open = take_mark(text, "{"); is_open && !take_mark(text, "}");) {
        span key = take_name(text);
        if (!key.size || !take_mark(text, "=") || !text->size || text->data[0] != '"') {
            return false;
        }
        pairs_add(labels, key, take_spaced_value(text));
        *text = span_trimmed(*text);
        take_mark(text, ",");
    }
    return name->size && !is_digit(name->data[0]);
}

bool read_metric_value(span text, double *value) {
    text.size = word_size(text);
    bool is_negative = span_skip(&text, "-");
    span_skip(&text, "+");
    *value = span_is(text, "nan") ? (double)NAN : (double)INFINITY;
    bool is_read = span_is_any(text, "nan inf infinity") ||
                   (take_number(&text, MARK_POINT, value) == NUMBER_OK && text.size == 0);
    *value = is_negative ? -*value : *value;
    return is_read;
}
