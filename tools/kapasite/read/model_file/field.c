#include "read/model_file/field.h"

#include "cli/nearest.h"

#include <string.h>

#define SPLIT_AT_COMMA "YAML splits a value at its comma inside brackets; put the value in quotes"

bool blame(reading *from, const node *at) {
    return !from->is_setting && blame_line(from->model->source, at->line, from->why);
}

const field_spec *find_field(const field_group *groups, span name, size_t *offset) {
    for (const field_group *group = groups; group->fields; group++) {
        for (const field_spec *spec = group->fields; spec->name; spec++) {
            if (span_equals(name, span_of(spec->name))) {
                *offset = group->offset + spec->offset;
                return spec;
            }
        }
    }
    return NULL;
}

bool refuse_field(const field_group *groups, span name, problem *why) {
    name_search search = {.typed = name};
    for (const field_group *group = groups; group->fields; group++) {
        for (const field_spec *spec = group->fields; spec->name; spec++) {
            offer_name(&search, span_of(spec->name));
        }
    }
    return refuse_name(&search, "field", why);
}

static bool require_text(reading *from, const node *value, const char *label) {
    if (value->kind != NODE_TEXT) {
        return REFUSE(from, value, "%s: expected one value, but found %s", label,
                      value->kind == NODE_LIST  ? "a list"
                      : value->kind == NODE_MAP ? "a map"
                                                : "none");
    }
    if (value->ends_at_comma && strcasestr(value->bytes, "lognormal:")) {
        return REFUSE(from, value, "%s: '%.*s' has lost its second half: " SPLIT_AT_COMMA, label,
                      EXCERPT(value->text));
    }
    return true;
}

bool read_text_with(reading *from, const node *value, const char *label, option_reader read,
                    void *field) {
    return require_text(from, value, label) &&
           (read(value->text, field, from->why) || FAIL_AT(from->why, "%s", label) ||
            blame(from, value));
}

bool read_name_of(reading *from, const node *value, enum kk_part kind, uint32_t *id) {
    return require_text(from, value, words_for[kind].noun) &&
           (require_part(from->model, kind, value->text, id, from->why) || blame(from, value));
}

bool read_field(reading *from, const field_spec *spec, const node *value, void *field) {
    if (spec->read_text) {
        return read_text_with(from, value, spec->name, spec->read_text, field);
    }
    if (spec->read_node) {
        return spec->read_node(from, value, field);
    }
    return spec->names == KK_PART_SERVICE || read_name_of(from, value, spec->names, field);
}

/* `at` is the key's place in the map. */
static bool refuse_key(reading *from, const node *map, size_t at, const field_group *groups) {
    const node *key = map->items[at];
    bool stands_alone = map->items[at + 1]->kind == NODE_NOTHING;
    if (stands_alone && at && map->items[at - 1]->ends_at_comma && is_digit(key->bytes[0])) {
        return REFUSE(from, key, "'%.*s,%.*s' is read as two: " SPLIT_AT_COMMA,
                      EXCERPT(map->items[at - 1]->text), EXCERPT(key->text));
    }
    if (stands_alone && strpbrk(key->bytes, ":=")) {
        return REFUSE(from, key, "'%.*s' is read as one word; write NAME: VALUE, with the space",
                      EXCERPT(key->text));
    }
    return refuse_field(groups, key->text, from->why) || blame(from, key);
}

bool read_map(reading *from, const node *map, const char *what, const field_group *groups,
              void *into) {
    if (map->kind != NODE_MAP && map->kind != NODE_NOTHING) {
        return REFUSE(from, map, "%s must be a map of NAME: VALUE, with fields such as '%s'", what,
                      groups->fields->name);
    }
    for (size_t at = 0; at < map->count; at += 2) {
        size_t offset = 0;
        const field_spec *spec = find_field(groups, map->items[at]->text, &offset);
        const node *value = map->items[at + 1];
        bool is_null = value->kind == NODE_NOTHING && value->text.size;
        if (!spec) {
            return refuse_key(from, map, at, groups);
        }
        if (!is_null && !read_field(from, spec, value, (char *)into + offset)) {
            return false;
        }
    }
    return true;
}
