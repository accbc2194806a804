#include "commands/study/vary.h"

/* The comma in "lognormal:p50=20ms,p99=200ms" is part of one value. */
static bool take_value(slice *list, slice *value) {
    slice whole = *list;
    slice shape;
    slice rest;
    bool more = slice_split(whole, ",", value, list);
    if (more && slice_split(*value, "lognormal:", &shape, &rest)) {
        more = slice_split(*list, ",", &rest, list);
        value->size += 1 + rest.size;
    }
    *value = slice_trimmed(*value);
    return more;
}

static bool read_values(slice list, varied_option *added, problem *why) {
    for (bool more = true; more; added->count++) {
        if (added->count == MOST_SCENARIOS) {
            return MISUSE(why, "past the limit of %d scenarios", MOST_SCENARIOS);
        }
        more = take_value(&list, &added->values[added->count]);
    }
    return true;
}

bool read_variation(slice value, void *field, problem *why) {
    variations *varied = field;
    slice name;
    slice list;
    if (!slice_split(value, "=", &name, &list)) {
        return MISUSE(why, "'%.*s' is not NAME=A,B,..., as in workers=4,8,16", EXCERPT(value));
    }
    for (size_t i = 0; i < varied->count; i++) {
        if (slice_equals(varied->options[i].name, name)) {
            return MISUSE(why, "%.*s is varied twice; give all its values in one list",
                          EXCERPT(name));
        }
    }
    if (varied->count == MOST_VARIED) {
        return MISUSE(why, "past the limit of %d varied options", MOST_VARIED);
    }
    varied_option *added = &varied->options[varied->count++];
    added->name = name;
    return read_values(list, added, why) &&
           (scenario_count(varied) <= MOST_SCENARIOS ||
            MISUSE(why, "the combinations are past the limit of %d scenarios", MOST_SCENARIOS));
}

size_t scenario_count(const variations *varied) {
    size_t count = 1;
    for (size_t i = 0; i < varied->count; i++) {
        count *= varied->options[i].count;
    }
    return count;
}

slice scenario_value(const variations *varied, size_t scenario, size_t index) {
    for (size_t later = index + 1; later < varied->count; later++) {
        scenario /= varied->options[later].count;
    }
    return varied->options[index].values[scenario % varied->options[index].count];
}

json_t *scenario_record(const variations *varied, size_t scenario, const char *source,
                        char **name) {
    json_t *values = json_object();
    *name = source ? printable(slice_of(source)) : NULL;
    for (size_t i = 0; i < varied->count; i++) {
        json_t *key = safe_string(varied->options[i].name);
        const char *option = json_string_value(key);
        json_t *value = safe_string(scenario_value(varied, scenario, i));
        append(name, "%s%s=%s", *name ? " " : "", option, json_string_value(value));
        json_object_set_new(values, option, value);
        json_decref(key);
    }
    return json_pack("{ssso}", "name", *name, "varied", values);
}
