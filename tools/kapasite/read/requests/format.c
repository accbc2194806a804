#include "read/requests/format.h"

#include "base/memory.h"

#define LIST_FORMATS(list) list,

const request_format *format_at(size_t index) {
    static const request_format *const lists[] = {FORMAT_LISTS(LIST_FORMATS)};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const request_format *each = lists[i]; each->label.key; each++) {
            if (index-- == 0) {
                return each;
            }
        }
    }
    return NULL;
}

/* Takes the next character that counts in a name; -1 at its end. */
static int take_letter(slice *name) {
    while (name->size) {
        char c = name->data[0];
        *name = slice_after(*name, 1);
        if (c != ' ' && c != '-' && c != '_') {
            return (unsigned char)lower_case(c);
        }
    }
    return -1;
}

bool is_same_name(slice key, slice name) {
    for (int letter = 0; letter >= 0;) {
        letter = take_letter(&key);
        if (letter != take_letter(&name)) {
            return false;
        }
    }
    return true;
}

static bool has_sign(const pair_list *keys, slice choices) {
    for (slice name; choices.size;) {
        slice_split(choices, "|", &name, &choices);
        for (size_t i = 0; i < keys->count; i++) {
            if (is_same_name(keys->items[i].key, name)) {
                return true;
            }
        }
    }
    return false;
}

const request_format *format_with_keys(const pair_list *keys, bool is_table) {
    const request_format *each = NULL;
    for (size_t i = 0; (each = format_at(i)); i++) {
        bool has_all = each->signs && (is_table || !each->is_table);
        for (slice sign, rest = slice_of(has_all ? each->signs : ""); has_all && rest.size;) {
            slice_split(rest, " ", &sign, &rest);
            has_all = has_sign(keys, sign);
        }
        if (has_all) {
            break;
        }
    }
    return each;
}
