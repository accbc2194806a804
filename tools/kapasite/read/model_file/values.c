/* One value of a model, read as its field's unit says. */
#include "read/model_file/reading.h"

#include "base/memory.h"
#include "cli/limits.h"
#include "read/requests/distribution.h"

#include <math.h>
#include <string.h>

static bool require_text(reading *from, const node *value, const char *label) {
    static const char *const found[] = {
        [NODE_NOTHING] = "none", [NODE_LIST] = "a list", [NODE_MAP] = "a map"};
    if (value->kind != NODE_TEXT) {
        return REFUSE(from, value, "%s: expected one value, but found %s", label,
                      found[value->kind]);
    }
    if (value->ends_at_comma && strcasestr(value->bytes, "lognormal:")) {
        return REFUSE(from, value, "%s: '%.*s' has lost its second half: " SPLIT_AT_COMMA, label,
                      EXCERPT(value->text));
    }
    return true;
}

static bool blame_value(reading *from, const node *value, const char *label) {
    return FAIL_AT(from->why, "%s", label) || blame_node(value, from->why);
}

bool read_text_with(reading *from, const node *value, const char *label, option_reader read,
                    void *into) {
    return require_text(from, value, label) &&
           (read(value->text, into, from->why) || blame_value(from, value, label));
}

bool read_name_of(reading *from, const node *value, enum kk_part kind, uint32_t *id) {
    return require_text(from, value, words_for[kind].noun) &&
           (require_part(from->model, kind, value->text, id, from->why) ||
            blame_node(value, from->why));
}

static bool parse_choice(const char *const *choices, slice text, double *index, problem *why) {
    name_search search = {.typed = text};
    for (size_t i = 0; choices[i]; i++) {
        if (slice_is(text, choices[i])) {
            *index = (double)i;
            return true;
        }
        offer_name(&search, slice_of(choices[i]));
    }
    return refuse_name(&search, "choice", why);
}

static bool parse_pool(const kk_service *model, slice text, double *number, problem *why) {
    uint32_t id = find_part(model, KK_PART_POOL, text);
    bool good = id || slice_is(text, "none") || require_part(model, KK_PART_POOL, text, &id, why);
    *number = id;
    return good;
}

static bool parse_fixed_time(const kk_service *model, slice text, double *turns, problem *why) {
    distribution typed;
    if (!read_distribution(text, &typed, why)) {
        return false;
    }
    *turns = fmax(round(turns_of(model, typed.seconds.mean)), typed.seconds.mean > 0);
    return typed.seconds.shape == KK_DURATION_FIXED || MISUSE(why, "must be a fixed time here");
}

bool is_percentage(slice text) {
    return text.size && text.data[text.size - 1] == '%';
}

bool parse_quantity(slice text, double *number, problem *why) {
    bool is_milli = text.size && text.data[text.size - 1] == 'm';
    bool good = parse_number((slice){text.data, text.size - is_milli}, number, why);
    *number /= is_milli ? 1000 : 1;
    return good;
}

static bool parse_cores(slice text, double *cores, problem *why) {
    return parse_quantity(text, cores, why) ||
           MISUSE(why, "'%.*s' is not a number of cores such as 2, 0.5 or 250m", EXCERPT(text));
}

/* A month is a twelfth of a year, or 730 hours, as clouds bill it. */
static bool parse_cost(slice text, double *monthly, problem *why) {
    static const char *const currencies[] = {"$", "\xe2\x82\xac", "\xc2\xa3"};
    const double month = 730 * 3600;
    slice amount;
    slice period;
    bool has_period = slice_split(text, "/", &amount, &period);
    for (size_t i = 0; i < COUNT_OF(currencies); i++) {
        slice_skip(&amount, currencies[i]);
    }
    period = slice_trimmed(period);
    const unit *named = time_unit_named(period);
    double seconds = named && named->size >= 3600 ? named->size : 0;
    if (slice_is_any(period, "month mo")) {
        seconds = month;
    } else if (slice_is_any(period, "year yr")) {
        seconds = 12 * month;
    }
    if (!parse_number(amount, monthly, why) || (seconds == 0 && (has_period || *monthly != 0))) {
        return MISUSE(why, "'%.*s' is not a cost such as 35/month or 0.05/h", EXCERPT(text));
    }
    *monthly *= seconds != 0 ? month / seconds : 1;
    return true;
}

static bool parse_by_unit(const kk_service *model, const kk_field_info *field, slice text,
                          double *number, problem *why) {
    uint64_t count = 0;
    bool is_on = false;
    bool good = false;
    switch (field->unit) {
    case KK_UNIT_COUNT:
        good = parse_count(text, &count, why);
        *number = (double)count;
        return good;
    case KK_UNIT_SHARE:
        *number = 0;
        return (strcmp(field->name, "work-share") == 0 && slice_is(text, "unknown")) ||
               parse_share(text, number, why);
    case KK_UNIT_TIME:
        /* A time that outlasts the longest run is as good as any longer one. */
        good = parse_seconds(text, number, why);
        *number = fmin(fmax(round(turns_of(model, *number)), *number > 0), field->most);
        return good;
    case KK_UNIT_RATE:
        good = parse_rate(text, number, why);
        *number /= second_of(model);
        return good;
    case KK_UNIT_SWITCH:
        good = read_switch(text, &is_on, why);
        *number = is_on;
        return good;
    case KK_UNIT_CHOICE:
        return parse_choice(field->choices, text, number, why);
    case KK_UNIT_POOL:
        return parse_pool(model, text, number, why);
    case KK_UNIT_DURATION:
        return parse_fixed_time(model, text, number, why);
    case KK_UNIT_CORES:
        return parse_cores(text, number, why);
    case KK_UNIT_COST:
        return parse_cost(text, number, why);
    default:
        return parse_number(text, number, why);
    }
}

static bool lifts_limit(const kk_field_info *field, slice text) {
    return (field->flags & KK_FIELD_LIMIT) && (means_no_limit(text) || slice_is(text, "off"));
}

static bool check_range(const kk_service *model, const kk_field_info *field, slice text,
                        double number, problem *why) {
    if (number < field->least && field->unit == KK_UNIT_COUNT) {
        return MISUSE(why, "must be at least %s", show(AS_COUNT, field->least).text);
    }
    if (number < field->least && number > 0) {
        return MISUSE(why, "must be at least %s", show_value(model, field, field->least).text);
    }
    if (number < field->least) {
        return MISUSE(why, "must be above 0%s",
                      field->flags & KK_FIELD_LIMIT ? "; write 'none' for no limit" : "");
    }
    return number <= field->most ||
           MISUSE(why, "'%.*s' is past the limit of %s", EXCERPT(text),
                  field->unit <= KK_UNIT_COUNT ? show(AS_COUNT, field->most).text
                                               : show_value(model, field, field->most).text);
}

bool read_value(reading *from, const kk_field_info *field, const node *value, double *number) {
    if (!require_text(from, value, field->name)) {
        return false;
    }
    if (lifts_limit(field, value->text)) {
        *number = (double)INFINITY;
        return true;
    }
    return (parse_by_unit(from->model, field, value->text, number, from->why) &&
            check_range(from->model, field, value->text, *number, from->why)) ||
           blame_value(from, value, field->name);
}

/* Only a setting can name a field twice. */
static void forget_pending_file(reading *from, part_ref part, const char *field) {
    for (size_t i = 0; i < from->pending_count; i++) {
        pending_file *file = &from->pending[i];
        if (file->part.kind == part.kind && file->part.id == part.id && file->field == field) {
            file->field = NULL;
        }
    }
}

static bool check_status(reading *from, kapasite_status status, const kk_field_info *field,
                         const node *value) {
    return succeeded(status) ||
           REFUSE(from, value, "%s: '%.*s' is past the limits of the simulation's clock",
                  field->name, EXCERPT(value->text));
}

static bool assign_duration(reading *from, part_ref part, const kk_field_info *field,
                            const node *value) {
    distribution typed;
    if (!read_text_with(from, value, field->name, read_distribution, &typed)) {
        return false;
    }
    if (typed.path.size) {
        from->pending = reserve(from->pending, &from->pending_capacity, from->pending_count + 1,
                                sizeof *from->pending);
        from->pending[from->pending_count++] = (pending_file){part, field->name, value, typed.path};
        typed.seconds = (kk_duration){.mean = 1}; /* until the file is read */
    }
    kk_duration turns = typed.seconds;
    turns.mean = turns_of(from->model, turns.mean);
    turns.low = turns_of(from->model, turns.low);
    turns.high = turns_of(from->model, turns.high);
    if (turns.mean + turns.high < field->least) {
        return REFUSE(from, value, "%s: must be above 0; leave it out to wait for ever",
                      field->name);
    }
    return check_status(
        from, kk_service_set_duration(from->model, part.kind, part.id, field->name, &turns), field,
        value);
}

bool assign(reading *from, part_ref part, const kk_field_info *field, const node *value) {
    if (field->unit == KK_UNIT_DURATION && !value->home->path) {
        forget_pending_file(from, part, field->name);
    }
    if (field->unit == KK_UNIT_DURATION && !lifts_limit(field, value->text)) {
        return assign_duration(from, part, field, value);
    }
    double number = 0;
    return read_value(from, field, value, &number) &&
           check_status(from, kk_service_set(from->model, part.kind, part.id, field->name, number),
                        field, value);
}
