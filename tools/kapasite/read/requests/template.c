#include "read/requests/template.h"

#include "read/requests/fields.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* How often a line's free texts may be made longer before it is given up. */
    MOST_RETRIES = 64,
    SHORTEST_KEYWORD = 7
};

static field_shape shape_named(slice name) {
    slice rest = name;
    switch (meaning_of(name).role) {
    case ROLE_DURATION:
    case ROLE_UPSTREAM:
    case ROLE_QUEUE:
        return SHAPE_TIMES;
    case ROLE_STAMP:
    case ROLE_END:
        return SHAPE_STAMP;
    case ROLE_METHOD:
        return SHAPE_METHOD;
    case ROLE_STATUS:
        return SHAPE_STATUS;
    case ROLE_REQUEST:
        return SHAPE_TEXT;
    case ROLE_FRACTION:
        return SHAPE_NUMBER;
    default:
        break;
    }
    if (slice_is_any(name, "number body_bytes_sent bytes_sent request_length")) {
        return SHAPE_NUMBER;
    }
    bool is_free = slice_is_any(name, "_ remote_user") || slice_skip(&rest, "http_") ||
                   slice_skip(&rest, "sent_http_") || slice_skip(&rest, "upstream_http_");
    return is_free ? SHAPE_TEXT : SHAPE_WORD;
}

static bool is_in_name(char c) {
    return is_small_letter(lower_case(c)) || is_digit(c) || c == '_';
}

/* Takes the text up to the next field. A dollar that no name follows is text. */
static slice take_text(slice *text) {
    size_t size = 0;
    while (size < text->size &&
           !(text->data[size] == '$' && size + 1 < text->size &&
             (is_in_name(text->data[size + 1]) || text->data[size + 1] == '{'))) {
        size++;
    }
    slice taken = {text->data, size};
    *text = slice_after(*text, size);
    return taken;
}

static slice leading_letters(slice text) {
    size_t size = 0;
    while (size < text.size && is_small_letter(lower_case(text.data[size]))) {
        size++;
    }
    return (slice){text.data, size};
}

static size_t size_of_unit(slice after) {
    bool has_space = slice_skip(&after, " ");
    slice word = leading_letters(after);
    const unit *named = time_unit_named(word);
    slice rest = slice_after(after, word.size);
    bool is_key = slice_skip(&rest, "=") || slice_skip(&rest, "_") || slice_skip(&rest, ":");
    return named && named->size <= 1 && !is_key ? has_space + word.size : 0;
}

static void note_keyword(line_template *compiled, slice text) {
    for (; text.size; text = slice_after(text, 1)) {
        slice word = leading_letters(text);
        if (word.size >= SHORTEST_KEYWORD && word.size > compiled->keyword.size) {
            compiled->keyword = word;
        }
    }
}

static template_field take_field(slice *text, slice before) {
    template_field field = {.name = {text->data + 1, 0}};
    slice spaces = slice_of("");
    int count = 0;
    if (slice_skip(text, "${")) {
        slice_split(*text, "}", &field.name, text);
        slice_split(field.name, ":", &field.name, &spaces);
    } else {
        while (field.name.size + 1 < text->size && is_in_name(field.name.data[field.name.size])) {
            field.name.size++;
        }
        *text = slice_after(*text, field.name.size + 1);
    }
    take_digits(&spaces, 2, &count);
    field.spaces = slice_is(field.name, "time_local") ? 1 : (unsigned)count;
    field.after = take_text(text);
    field.shape = shape_named(field.name);
    field.unit_size = field.shape == SHAPE_TIMES ? size_of_unit(field.after) : 0;
    field.is_padded = field.shape == SHAPE_STATUS || field.shape == SHAPE_NUMBER ||
                      meaning_of(field.name).role == ROLE_DURATION;
    field.is_kept = !slice_is_any(field.name, "_ number");
    field.is_quoted = before.size && before.data[before.size - 1] == '"' && field.after.size &&
                      field.after.data[0] == '"';
    return field;
}

/* Fields with nothing between them, as in $uri$is_args$args, become the one that has a role. */
static bool join_fields(template_field *first, const template_field *second, problem *why) {
    if (first->shape == SHAPE_TIMES || second->shape == SHAPE_TIMES) {
        return MISUSE(why, "nothing parts '%.*s' from '%.*s'", EXCERPT(first->name),
                      EXCERPT(second->name));
    }
    slice name = meaning_of(first->name).role ? first->name : second->name;
    *first = *second;
    first->name = name;
    first->shape = SHAPE_WORD;
    return true;
}

bool template_compile(line_template *compiled, const char *text, problem *why) {
    template_free(compiled);
    slice rest = slice_trimmed(slice_of(text));
    compiled->is_open = rest.size > 4 && slice_is(slice_after(rest, rest.size - 4), " ...");
    rest.size -= compiled->is_open ? 4 : 0;
    rest.data = compiled->text = slice_copy(rest);
    slice before = compiled->lead = take_text(&rest);
    note_keyword(compiled, before);
    while (rest.size) {
        template_field field = take_field(&rest, before);
        template_field *next = compiled->fields + compiled->count;
        if (compiled->count && next[-1].after.size == 0) {
            if (!join_fields(next - 1, &field, why)) {
                return false;
            }
        } else if (compiled->count == MOST_TEMPLATE_FIELDS) {
            return MISUSE(why, "past the limit of %d fields", MOST_TEMPLATE_FIELDS);
        } else {
            compiled->fields[compiled->count++] = field;
        }
        before = field.after.size ? field.after : before;
        compiled->needed = meaning_of(field.name).role ? compiled->count : compiled->needed;
        note_keyword(compiled, field.after);
    }
    return compiled->count || MISUSE(why, "it has no field, such as $request_time, %%D or %%(D)s");
}

void template_free(line_template *compiled) {
    free(compiled->text);
    memset(compiled, 0, sizeof *compiled);
}

static bool is_list_of_numbers(slice value) {
    for (size_t i = 0; i < value.size; i++) {
        char c = value.data[i];
        if (!is_digit(c) && c != '.' && c != '-' && c != ' ' && c != ',' && c != ':' && c != '+') {
            return false;
        }
    }
    return true;
}

static bool has_shape(slice value, field_shape shape) {
    switch (shape) {
    case SHAPE_NUMBER:
    case SHAPE_STATUS:
        slice_skip(&value, value.size && value.data[0] == '+' ? "+" : "-");
        return leading_digits(value) == value.size && (shape == SHAPE_NUMBER || value.size <= 3);
    case SHAPE_METHOD:
        return !memchr(value.data, '/', value.size);
    case SHAPE_TIMES:
        return is_list_of_numbers(value) || looks_numeric(value);
    case SHAPE_STAMP:
        return leading_digits(value) >= 10 ||
               (value.size >= 8 && memchr(value.data, ':', value.size) &&
                !memchr(value.data, ']', value.size - 1)); /* as after syslog's "name[pid" */
    default:
        return true;
    }
}

static bool starts_with(slice text, slice start) {
    return text.size >= start.size && memcmp(text.data, start.data, start.size) == 0;
}

/* Where `part` first is in `text`, from `from` on; else SIZE_MAX. */
static size_t find_from(slice text, slice part, size_t from) {
    /* A space is too common to search for. */
    size_t sign = part.size > 1 && part.data[0] == ' ';
    while (from + part.size <= text.size) {
        const char *found =
            memchr(text.data + from + sign, part.data[sign], text.size - from - sign);
        if (!found) {
            break;
        }
        from = (size_t)(found - text.data) - sign;
        if (starts_with(slice_after(text, from), part)) {
            return from;
        }
        from++;
    }
    return SIZE_MAX;
}

static size_t words_size(slice text, unsigned spaces) {
    size_t size = word_size(text);
    for (; spaces && size < text.size; spaces--) {
        size += 1 + word_size(slice_after(text, size + 1));
    }
    return size;
}

/* The size of the field's value at the start of `text`, which is `least` or more; or SIZE_MAX. */
static size_t value_size(const template_field *field, bool is_open, slice text, size_t least) {
    bool is_word = field->shape != SHAPE_TEXT;
    size_t size = 0;
    if (field->is_quoted) {
        size = closing_quote(text);
    } else if (field->after.size == 0) {
        size = is_word && (is_open || field->shape != SHAPE_STAMP) ? words_size(text, field->spaces)
                                                                   : text.size;
    } else if (is_word && field->after.size == 1 && field->after.data[0] == ' ') {
        size = words_size(text, field->spaces);
    } else {
        return find_from(text, field->after, least);
    }
    return size >= least && starts_with(slice_after(text, size), field->after) ? size : SIZE_MAX;
}

static bool can_grow(const template_field *field) {
    return field->shape == SHAPE_TEXT && !field->is_quoted && field->after.size;
}

/* Matches from the field at `*index`, whose value starts where values[*index] does and is no
 * shorter. Stops at the field that does not fit. */
static bool match_from(const line_template *compiled, const char *end, slice *values, size_t *index,
                       slice *rest) {
    size_t least = values[*index].size;
    *rest = (slice){values[*index].data, (size_t)(end - values[*index].data)};
    for (; *index < compiled->count; ++*index, least = 0) {
        const template_field *field = &compiled->fields[*index];
        while (field->is_padded && rest->size && rest->data[0] == ' ') {
            *rest = slice_after(*rest, 1);
        }
        slice value = {rest->data, value_size(field, compiled->is_open, *rest, least)};
        bool ends_early = value.size == SIZE_MAX && compiled->is_lenient &&
                          *index + 1 >= compiled->needed && field->shape != SHAPE_TEXT;
        if (ends_early && rest->size && has_shape(*rest, field->shape)) {
            values[(*index)++] = *rest;
            rest->size = 0;
            return true;
        }
        if (value.size == SIZE_MAX || !has_shape(value, field->shape)) {
            return false;
        }
        values[*index] = value;
        *rest = slice_after(*rest, value.size + field->after.size);
    }
    return rest->size == 0 ||
           (compiled->is_open && (rest->data[0] == ' ' || rest->data[0] == '\t'));
}

bool template_match(const line_template *compiled, slice line, pair_list *pairs, slice *rest) {
    slice values[MOST_TEMPLATE_FIELDS];
    size_t index = 0;
    if (!compiled->count || !starts_with(line, compiled->lead)) {
        return false;
    }
    values[0] = (slice){line.data + compiled->lead.size, 0};
    /* Lines are trimmed, so in "$_ Sent", the space goes too if nothing comes before it. */
    slice opening = compiled->fields[0].after;
    if (compiled->is_lenient && compiled->count > 1 && !compiled->lead.size &&
        !compiled->fields[0].is_kept && slice_skip(&opening, " ") && opening.size &&
        starts_with(line, opening)) {
        values[++index] = (slice){line.data + opening.size, 0};
    }
    for (int retries = 0; !match_from(compiled, line.data + line.size, values, &index, rest);) {
        do {
            if (index-- == 0) {
                return false;
            }
        } while (!can_grow(&compiled->fields[index]));
        if (++retries > MOST_RETRIES) {
            return false;
        }
        values[index].size++;
    }
    pairs->count = 0;
    for (size_t i = 0; i < index; i++) {
        const template_field *field = &compiled->fields[i];
        if (field->unit_size && values[i].data + values[i].size < line.data + line.size) {
            values[i].size += field->unit_size;
        }
        if (field->is_kept) {
            pairs_add(pairs, field->name, values[i]);
        }
    }
    return true;
}
