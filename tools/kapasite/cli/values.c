#include "cli/values.h"

#include "base/number.h"
#include "base/show.h"
#include "read/text/timestamp.h"

static double *given_real(void *field) {
    optional_real *option = field;
    option->given = true;
    return &option->value;
}

static bool is_positive(const optional_real *option, problem *why) {
    return option->value > 0 || MISUSE(why, "must be above 0");
}

bool read_time(slice value, void *field, problem *why) {
    return parse_seconds(value, given_real(field), why);
}

bool read_positive_time(slice value, void *field, problem *why) {
    return read_time(value, field, why) && is_positive(field, why);
}

bool read_rate(slice value, void *field, problem *why) {
    return parse_rate(value, given_real(field), why);
}

bool read_positive_rate(slice value, void *field, problem *why) {
    return read_rate(value, field, why) && is_positive(field, why);
}

bool read_share(slice value, void *field, problem *why) {
    return parse_share(value, given_real(field), why);
}

bool read_count_within(slice value, uint64_t least, uint64_t most, optional_count *count,
                       problem *why) {
    count->given = true;
    if (!parse_count(value, &count->value, why)) {
        return false;
    }
    if (count->value < least) {
        return MISUSE(why, "must be at least %s", show(AS_COUNT, (double)least).text);
    }
    return count->value <= most || MISUSE(why, "'%.*s' is past the limit of %s", EXCERPT(value),
                                          show(AS_COUNT, (double)most).text);
}

bool read_count(slice value, void *field, problem *why) {
    return read_count_within(value, 0, UINT64_MAX, field, why);
}

bool read_positive_count(slice value, void *field, problem *why) {
    return read_count_within(value, 1, UINT64_MAX, field, why);
}

bool read_size(slice value, void *field, problem *why) {
    optional_count *size = field;
    size->given = true;
    return parse_bytes(value, &size->value, why);
}

bool read_switch(slice value, void *field, problem *why) {
    bool *is_on = field;
    *is_on = slice_is_any(value, "on yes true 1");
    return *is_on || slice_is_any(value, "off no false 0") ||
           MISUSE(why, "'%.*s' is neither on nor off", EXCERPT(value));
}

bool read_path(slice value, void *field, problem *why) {
    *(const char **)field = value.data;
    return value.size || MISUSE(why, "the path is empty");
}

bool read_time_unit(slice value, void *field, problem *why) {
    const unit **named = field;
    *named = time_unit_named(value);
    return *named ||
           MISUSE(why, "'%.*s' is not one of ns, us, ms, s, min, h and d", EXCERPT(value));
}

bool read_decimal_mark(slice value, void *field, problem *why) {
    *(decimal_mark *)field = slice_is_any(value, "comma ,") ? MARK_COMMA : MARK_POINT;
    return slice_is_any(value, "comma , point dot .") ||
           MISUSE(why, "'%.*s' is neither comma nor point", EXCERPT(value));
}

bool read_date_order(slice value, void *field, problem *why) {
    *(date_order *)field = slice_is(value, "dmy") ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    return slice_is_any(value, "dmy mdy") ||
           MISUSE(why, "'%.*s' is neither dmy nor mdy", EXCERPT(value));
}
