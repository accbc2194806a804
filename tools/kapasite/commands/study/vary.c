#include "commands/study/vary.h"

#include <stdlib.h>

/* The comma in "lognormal:p50=20ms,p99=200ms" is part of one value. */
static bool take_value(span *list, span *value) {
    span whole = *list;
    span shape;
    span rest;
    bool more = span_split(whole, ",", value, list);
    if (more && span_split(*value, "lognormal:", &shape, &rest)) {
        more = span_split(*list, ",", &rest, list);
        value->size += 1 + rest.size;
    }
    *value = span_trimmed(*value);
    return more;
}

static bool read_values(span list, varied_option *added, problem *why) {
    for (bool more = true; more; added->count++) {
        if (added->count == MOST_SCENARIOS) {
            return MISUSE(why, "past the limit of %d scenarios", MOST_SCENARIOS);
        }
        more = take_value(&list, &added->values[added->count]);
    }
    return true;
}

bool read_variation(span value, void *field, problem *why) {
    variations *varied = field;
    span name;
    span list;
    if (!span_split(value, "=", &name, &list)) {
        return MISUSE(why, "'%.*s' is not NAME=A,B,..., as in workers=4,8,16", EXCERPT(value));
    }
    for (size_t i = 0; i < varied->count; i++) {
        if (span_equals(varied->options[i].name, name)) {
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

span scenario_value(const variations *varied, size_t scenario, size_t index) {
    for (size_t later = index + 1; later < varied->count; later++) {
        scenario /= varied->options[later].count;
    }
    return varied->options[index].values[scenario % varied->options[index].count];
}

json_t *scenario_record(const variations *varied, size_t scenario) {
    json_t *values = json_object();
    char *name = NULL;
    for (size_t i = 0; i < varied->count; i++) {
        json_t *key = safe_string(varied->options[i].name);
        const char *option = json_string_value(key);
        json_t *value = safe_string(scenario_value(varied, scenario, i));
        append(&name, "%s%s=%s", i ? " " : "", option, json_string_value(value));
        json_object_set_new(values, option, value);
        json_decref(key);
    }
    json_t *record = json_pack("{ssso}", "name", name, "varied", values);
    free(name);
    return record;
}
