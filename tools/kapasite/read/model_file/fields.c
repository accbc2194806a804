/* A part's fields, by name. Most are rows of the library's table. Rows whose names share a start,
 * such as "breaker.window" and "breaker.pause", are a group, which the file writes as a map. */
#include "read/model_file/reading.h"

#include "base/memory.h"
#include "cli/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_BREAKER_SHARE 0.5

/* Shares that were each rounded to a whole percent may miss 100% by this much. */
#define ROUNDING_OF_A_SHARE 0.005

bool find_field(const reading *from, enum kk_part kind, slice name, kk_field_info *field,
                size_t *index) {
    for (size_t i = 0; field_at(from->model, kind, i, field); i++) {
        if (slice_equals(name, slice_of(field->name))) {
            if (index) {
                *index = i;
            }
            return true;
        }
    }
    return false;
}

static bool is_in_group(const kk_field_info *field, slice group) {
    return strlen(field->name) > group.size && memcmp(field->name, group.data, group.size) == 0 &&
           field->name[group.size] == '.';
}

bool is_group(const reading *from, enum kk_part kind, slice name) {
    kk_field_info field;
    for (size_t i = 0; field_at(from->model, kind, i, &field); i++) {
        if (is_in_group(&field, name)) {
            return true;
        }
    }
    return false;
}

static bool is_scaling_rules(slice group) {
    return slice_equals(group, slice_of("autoscale.behavior.scaleUp")) ||
           slice_equals(group, slice_of("autoscale.behavior.scaleDown"));
}

/* They are lists, and so have no row. */
static bool is_policies(enum kk_part kind, slice name) {
    const char *dot = slice_last(name, '.');
    size_t size = dot ? (size_t)(dot - name.data) : 0;
    return kind == KK_PART_POOL && is_scaling_rules((slice){name.data, size}) &&
           slice_equals(slice_after(name, size), slice_of(".policies"));
}

/* Offers the names in a group, or those at the top if `group` is empty. */
static void offer_members(name_search *search, const reading *from, enum kk_part kind,
                          slice group) {
    slice last = {0};
    kk_field_info field;
    for (size_t i = 0; field_at(from->model, kind, i, &field); i++) {
        const char *rest =
            field.name + (group.size && is_in_group(&field, group) ? group.size + 1 : 0);
        slice word = {rest, strcspn(rest, ".")};
        if ((!group.size || rest != field.name) && !slice_equals(word, last)) {
            offer_name(search, word);
            last = word;
        }
    }
    if (is_scaling_rules(group)) {
        offer_name(search, slice_of("policies"));
    }
}

static bool refuse_key(reading *from, const node *map, size_t at, const name_search *search) {
    const node *key = map->items[at];
    bool stands_alone = map->items[at + 1]->kind == NODE_NOTHING;
    const node *before = at ? map->items[at - 1] : key;
    if (stands_alone && at && before->ends_at_comma &&
        (is_digit(key->bytes[0]) || slice_has(before->text, "lognormal:"))) {
        return REFUSE(from, key, "'%.*s,%.*s' is read as two: " SPLIT_AT_COMMA,
                      EXCERPT(before->text), EXCERPT(key->text));
    }
    if (stands_alone && strpbrk(key->bytes, ":=")) {
        return REFUSE(from, key, "'%.*s' is read as one word; write NAME: VALUE, with the space",
                      EXCERPT(key->text));
    }
    return refuse_name(search, "field", from->why) || blame_node(key, from->why);
}

void set_number(reading *from, part_ref part, const char *field, double value) {
    kk_service_set(from->model, part.kind, part.id, field, value);
}

void reset_group(reading *from, part_ref part, slice group) {
    kk_field_info field;
    for (size_t i = 0; field_at(from->model, part.kind, i, &field); i++) {
        if (is_in_group(&field, group)) {
            set_number(from, part, field.name, field.usual);
        }
    }
}

bool read_members(reading *from, part_ref part, slice group, const node *map) {
    if (map->kind != NODE_MAP) {
        return REFUSE(from, map, "%.*s: expected a map of NAME: VALUE", EXCERPT(group));
    }
    bool good = true;
    for (size_t at = 0; good && at < map->count; at += 2) {
        char *name = formatted("%.*s.%s", (int)group.size, group.data, map->items[at]->bytes);
        if (!has_field(from, part.kind, slice_of(name))) {
            name_search search = {.typed = map->items[at]->text};
            offer_members(&search, from, part.kind, group);
            good = refuse_key(from, map, at, &search);
        } else if (!is_null(map->items[at + 1])) {
            good = read_field(from, part, slice_of(name), map->items[at + 1]);
        }
        free(name);
    }
    return good;
}

/* Sets a field of the table from some of a value's text. */
static bool assign_text(reading *from, part_ref part, const char *name, const node *value,
                        slice text) {
    kk_field_info field;
    find_field(from, part.kind, slice_of(name), &field, NULL);
    node piece = *value;
    piece.text = slice_trimmed(text);
    return assign(from, part, &field, &piece);
}

/* Also `[3%, 0.1%]`, `3%, 0.1%` and `3%`. */
static bool read_slowdown(reading *from, part_ref part, const node *value) {
    slice contention;
    slice coherency;
    reset_group(from, part, slice_of("slowdown"));
    if (value->kind == NODE_MAP) {
        return read_members(from, part, slice_of("slowdown"), value);
    }
    if (value->kind == NODE_LIST && value->count == 2) {
        return read_field(from, part, slice_of("slowdown.contention"), value->items[0]) &&
               read_field(from, part, slice_of("slowdown.coherency"), value->items[1]);
    }
    if (value->kind != NODE_TEXT) {
        return REFUSE(from, value, "slowdown: give contention and coherency, as in [3%%, 0.1%%]");
    }
    bool has_both = slice_split(value->text, ",", &contention, &coherency);
    return slice_is_any(value->text, "none unlimited") ||
           (assign_text(from, part, "slowdown.contention", value, contention) &&
            (!has_both || assign_text(from, part, "slowdown.coherency", value, coherency)));
}

/* A share of the window, or a whole number of failures in a row. */
static bool read_failures(reading *from, part_ref part, const node *value) {
    if (value->kind != NODE_TEXT || !is_whole_number(value->text)) {
        return assign_text(from, part, "breaker.failures", value, value->text);
    }
    set_number(from, part, "breaker.failures", 1);
    return assign_text(from, part, "breaker.window", value, value->text);
}

/* Also `on`, `off`, or just its failures. */
static bool read_breaker(reading *from, part_ref part, const node *value) {
    reset_group(from, part, slice_of("breaker"));
    if (value->kind == NODE_TEXT && slice_is_any(value->text, "off no false none")) {
        return true;
    }
    set_number(from, part, "breaker.failures", USUAL_BREAKER_SHARE);
    if (value->kind != NODE_MAP) {
        return slice_is_any(value->text, "on yes true") || read_failures(from, part, value) ||
               REFUSE(from, value,
                      "breaker: '%.*s' is not on, off, a share of failures such as 50%%, up to "
                      "1,024 failures in a row, or {failures: 50%%, window: 20, pause: 5s}",
                      EXCERPT(value->text));
    }
    const node *failures = node_under(value, "failures");
    if (failures && is_whole_number(failures->text) && node_under(value, "window")) {
        return REFUSE(from, failures,
                      "failures: with a 'window', give a share of it, such as 50%%");
    }
    return read_members(from, part, slice_of("breaker"), value);
}

static bool read_only_call(reading *from, part_ref part, const node *value) {
    kk_mix_entry entry = {.weight = 1};
    return read_name_of(from, value, KK_PART_OPERATION, &entry.operation) &&
           succeeded(kk_service_set_mix(from->model, part.id, &entry, 1));
}

static bool read_weight(slice value, void *weight, problem *why) {
    return is_percentage(value) ? parse_share(value, weight, why)
                                : parse_number(value, weight, why);
}

/* Percentages that miss 100% are a slip, which scaling them would hide. */
static bool read_weights(reading *from, const node *map, kk_mix_entry *mix) {
    double total = 0;
    bool has_percentages = false;
    for (size_t at = 0; at < map->count; at += 2, mix++) {
        if (!read_name_of(from, map->items[at], KK_PART_OPERATION, &mix->operation) ||
            !read_text_with(from, map->items[at + 1], "mix", read_weight, &mix->weight)) {
            return false;
        }
        total += mix->weight;
        has_percentages |= is_percentage(map->items[at + 1]->text);
    }
    if (has_percentages && fabs(total - 1) > ROUNDING_OF_A_SHARE * (double)map->count / 2 + 1e-9) {
        return REFUSE(from, map, "mix: the shares add up to %.4g%%, not 100%%", 100 * total);
    }
    return total > 0 || REFUSE(from, map, "mix: every weight is 0");
}

static bool read_mix(reading *from, part_ref part, const node *map) {
    if (map->kind != NODE_MAP || map->count == 0) {
        return REFUSE(from, map, "mix: expected a map, as in {item: 85%%, orders: 15%%}");
    }
    kk_mix_entry *mix = allocate(map->count / 2, sizeof *mix);
    bool good = read_weights(from, map, mix) &&
                (succeeded(kk_service_set_mix(from->model, part.id, mix, map->count / 2)) ||
                 REFUSE(from, map, "mix: a weight is past the limit of 2^64"));
    free(mix);
    return good;
}

static bool note_arrivals(reading *from, part_ref part, const node *value) {
    slice path = value->text;
    if (value->kind != NODE_TEXT || !slice_skip(&path, "file:") || !path.size) {
        return REFUSE(from, value, "arrivals: '%.*s' is not file:PATH, as in file:access.log",
                      EXCERPT(value->text));
    }
    notes_on(from, part)->arrivals = value;
    notes_on(from, part)->replay_speed = 1;
    notes_on(from, part)->curve_file = NULL;
    notes_on(from, part)->has_arrival_rule = true;
    const kk_arrival stand_in = {.operation = 1}; /* until the log is read */
    return succeeded(kk_service_set_arrivals(from->model, part.id, &stand_in, 1));
}

static bool note_steps(reading *from, part_ref part, const node *value) {
    notes_on(from, part)->steps = value;
    return true;
}

static bool note_recorded(reading *from, part_ref part, const node *value) {
    slice path = value->text;
    bool is_none = value->kind == NODE_TEXT && slice_is(path, "none");
    notes_on(from, part)->recorded = is_none ? NULL : value;
    return is_none || (value->kind == NODE_TEXT && slice_skip(&path, "file:") && path.size) ||
           REFUSE(from, value, "recorded: '%.*s' is not file:PATH or none", EXCERPT(value->text));
}

static bool note_routes(reading *from, part_ref part, const node *value) {
    for (size_t i = 0; i < count_of_values(value); i++) {
        if (value_at(value, i)->kind != NODE_TEXT) {
            return REFUSE(from, value_at(value, i),
                          "routes: expected text in quotes, as in \"GET /item/{id}\"");
        }
    }
    notes_on(from, part)->routes = value;
    return true;
}

/* Fields with a shape of their own. They come before any row or group of the same name. */
typedef struct shaped_field {
    enum kk_part kind;
    const char *name;
    bool (*read)(reading *from, part_ref part, const node *value);
} shaped_field;

static const shaped_field shaped_fields[] = {
    {KK_PART_POOL, "slowdown", read_slowdown},
    {KK_PART_OPERATION, "steps", note_steps},
    {KK_PART_OPERATION, "routes", note_routes},
    {KK_PART_OPERATION, "recorded", note_recorded},
    {KK_PART_TRAFFIC, "rate", read_traffic_rate},
    {KK_PART_TRAFFIC, "arrivals", note_arrivals},
    {KK_PART_TRAFFIC, "mix", read_mix},
    {KK_PART_TRAFFIC, "call", read_only_call},
    {KK_PART_TRAFFIC, "breaker", read_breaker},
    {KK_PART_TRAFFIC, "breaker.failures", read_failures},
    {KK_PART_STEP, "breaker", read_breaker},
    {KK_PART_STEP, "breaker.failures", read_failures},
};

static const shaped_field *find_shaped(enum kk_part kind, slice name) {
    for (size_t i = 0; i < COUNT_OF(shaped_fields); i++) {
        if (shaped_fields[i].kind == kind && slice_equals(name, slice_of(shaped_fields[i].name))) {
            return &shaped_fields[i];
        }
    }
    return NULL;
}

bool has_field(const reading *from, enum kk_part kind, slice name) {
    kk_field_info field;
    return kind != KK_PART_SERVICE &&
           (find_field(from, kind, name, &field, NULL) || find_shaped(kind, name) ||
            is_group(from, kind, name) || is_policies(kind, name));
}

void offer_fields(name_search *search, const reading *from, enum kk_part kind) {
    kk_field_info row;
    for (size_t i = 0; i < COUNT_OF(shaped_fields); i++) {
        slice name = slice_of(shaped_fields[i].name);
        if (shaped_fields[i].kind == kind && !slice_has(name, ".") && !is_group(from, kind, name) &&
            !find_field(from, kind, name, &row, NULL)) {
            offer_name(search, name);
        }
    }
    offer_members(search, from, kind, (slice){0});
}

void note_row(reading *from, part_ref part, slice name) {
    kk_field_info field;
    size_t index = 0;
    find_field(from, part.kind, name, &field, &index);
    from->is_given[index] = true;
    from->has_effect[index] = value_of(from->model, part.kind, part.id, field.name) != field.usual;

    part_notes *notes = notes_on(from, part);
    notes->has_start |= field.change == KK_SERVICE_SET_REPLICAS;
    notes->has_keys |= field.change == KK_SERVICE_SET_KEYS;
    /* A new way for requests to arrive replaces the last. */
    if (field.change == KK_SERVICE_SET_RATE || field.change == KK_SERVICE_SET_CLIENTS) {
        notes->has_arrival_rule = true;
        notes->arrivals = NULL;
        notes->curve_file = field.change == KK_SERVICE_SET_RATE ? notes->curve_file : NULL;
    }
}

bool read_row(reading *from, part_ref part, slice name, const node *value) {
    kk_field_info field;
    find_field(from, part.kind, name, &field, NULL);
    if (!assign(from, part, &field, value)) {
        return false;
    }
    note_row(from, part, name);
    return true;
}

bool read_field(reading *from, part_ref part, slice name, const node *value) {
    const shaped_field *shaped = find_shaped(part.kind, name);
    if (shaped) {
        return shaped->read(from, part, value);
    }
    if (part.kind == KK_PART_POOL && is_fleet_field(name)) {
        return read_fleet_field(from, part, name, value);
    }
    kk_field_info field;
    if (find_field(from, part.kind, name, &field, NULL)) {
        return read_row(from, part, name, value);
    }
    reset_group(from, part, name);
    return read_members(from, part, name, value);
}

bool check_keys(reading *from, const node *map, const char *what, const char *keys,
                enum kk_part kind) {
    if (map->kind != NODE_MAP && map->kind != NODE_NOTHING) {
        return REFUSE(from, map, "%s must be a map of NAME: VALUE", what);
    }
    for (size_t at = 0; at < map->count; at += 2) {
        name_search search = {.typed = map->items[at]->text};
        bool is_known = has_field(from, kind, search.typed);
        slice word;
        for (slice rest = slice_of(keys); rest.size && !is_known;) {
            slice_split(rest, " ", &word, &rest);
            is_known = slice_equals(word, search.typed);
            offer_name(&search, word);
        }
        if (!is_known) {
            if (kind != KK_PART_SERVICE) {
                offer_fields(&search, from, kind);
            }
            return refuse_key(from, map, at, &search);
        }
    }
    return true;
}

bool read_part_fields(reading *from, part_ref part, const node *map) {
    for (size_t at = 0; at < map->count; at += 2) {
        slice name = map->items[at]->text;
        const node *value = map->items[at + 1];
        if (!is_null(value) && has_field(from, part.kind, name) &&
            !read_field(from, part, name, value)) {
            return false;
        }
    }
    return true;
}

void forget_given_fields(reading *from) {
    memset(from->is_given, 0, sizeof from->is_given);
    memset(from->has_effect, 0, sizeof from->has_effect);
}

bool check_needs(reading *from, enum kk_part kind, const node *at) {
    bool good = true;
    kk_field_info field;
    for (size_t i = 0; good && field_at(from->model, kind, i, &field); i++) {
        kk_field_info other;
        size_t needed = 0;
        if (from->has_effect[i] && field.needs &&
            find_field(from, kind, slice_of(field.needs), &other, &needed)) {
            good = from->is_given[needed] ||
                   REFUSE(from, at, "'%s' needs '%s'", field.name, field.needs);
        }
    }
    forget_given_fields(from);
    return good;
}
