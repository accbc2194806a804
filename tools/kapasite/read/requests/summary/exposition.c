#include "read/requests/summary/exposition.h"

#include "base/number.h"

#include <math.h>

static slice take_name(slice *text) {
    slice name = {text->data, 0};
    while (name.size < text->size &&
           (is_in_key(name.data[name.size]) || name.data[name.size] == ':')) {
        name.size++;
    }
    *text = slice_trimmed(slice_after(*text, name.size));
    return name;
}

static bool take_mark(slice *text, const char *mark) {
    bool found = slice_skip(text, mark);
    *text = slice_trimmed(*text);
    return found;
}

bool take_series(slice *text, slice *name, pair_list *labels) {
    *text = slice_trimmed(*text);
    *name = take_name(text);
    labels->count = 0;
    for (bool is_open = take_mark(text, "{"); is_open && !take_mark(text, "}");) {
        slice key = take_name(text);
        if (!key.size || !take_mark(text, "=") || !text->size || text->data[0] != '"') {
            return false;
        }
        pairs_add(labels, key, take_spaced_value(text));
        *text = slice_trimmed(*text);
        take_mark(text, ",");
    }
    return name->size && !is_digit(name->data[0]);
}

bool read_metric_value(slice text, double *value) {
    text.size = word_size(text);
    bool is_negative = slice_skip(&text, "-");
    slice_skip(&text, "+");
    *value = slice_is(text, "nan") ? (double)NAN : (double)INFINITY;
    bool is_read = slice_is_any(text, "nan inf infinity") ||
                   (take_number(&text, MARK_POINT, value) == NUMBER_OK && text.size == 0);
    *value = is_negative ? -*value : *value;
    return is_read;
}
