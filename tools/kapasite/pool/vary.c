#include "pool/vary.h"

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
    static const option_group variable[] = {{"", model_options, 0}, {0}};
    variations *varied = field;
    span name;
    span list;
    size_t offset = 0;
    if (!span_split(value, "=", &name, &list)) {
        return MISUSE(why, "'%.*s' is not NAME=A,B,..., as in workers=4,8,16", EXCERPT(value));
    }
    const option_spec *option = find_option(variable, name, &offset);
    if (!option) {
        return MISUSE(why, "'%.*s' is not an option of the pool, such as workers, rate or lifo",
                      EXCERPT(name));
    }
    for (size_t i = 0; i < varied->count; i++) {
        if (varied->options[i].option == option) {
            return MISUSE(why, "%s is varied twice; give all its values in one list", option->name);
        }
    }
    if (varied->count == MOST_VARIED) {
        return MISUSE(why, "past the limit of %d varied options", MOST_VARIED);
    }
    varied_option *added = &varied->options[varied->count++];
    added->option = option;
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

bool apply_scenario(const variations *varied, size_t scenario, pool_model *model, problem *why) {
    for (size_t i = 0; i < varied->count; i++) {
        const option_spec *option = varied->options[i].option;
        span value = scenario_value(varied, scenario, i);
        bool adds_no_change =
            option->offset == offsetof(pool_model, planned) && span_is(value, "none");
        if (!adds_no_change && !option->read(value, (char *)model + option->offset, why)) {
            return FAIL_AT(why, "--vary %s", option->name);
        }
    }
    return true;
}
