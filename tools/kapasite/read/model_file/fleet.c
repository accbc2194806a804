/* A pool's `health` and `autoscale`. A `behavior` is pasted from a Kubernetes manifest, so it is
 * held to that spelling: what is read here must be what the cluster would do. */
#include "read/model_file/reading.h"

#include "base/memory.h"
#include "cli/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_HEALTH_SECONDS 2
#define POLICY_EXAMPLE "{type: Pods, value: 4, periodSeconds: 60}"

static bool is_word(const node *value, const char *words) {
    return value->kind == NODE_TEXT && slice_is_any(value->text, words);
}

static double pool_value(const reading *from, part_ref pool, const char *field) {
    return value_of(from->model, KK_PART_POOL, pool.id, field);
}

static void start_health_checks(reading *from, part_ref pool) {
    if (isinf(pool_value(from, pool, "health.every"))) {
        set_number(from, pool, "health.every", ceil(turns_of(from->model, USUAL_HEALTH_SECONDS)));
    }
    note_row(from, pool, slice_of("health.every"));
}

/* Also `on` and `off`. */
static bool read_health(reading *from, part_ref pool, slice name, const node *value) {
    reset_group(from, pool, name);
    if (is_word(value, "off no false none")) {
        return true;
    }
    start_health_checks(from, pool);
    return is_word(value, "on yes true") || read_members(from, pool, name, value);
}

static bool read_health_member(reading *from, part_ref pool, slice name, const node *value) {
    start_health_checks(from, pool);
    return read_row(from, pool, name, value);
}

static bool is_downward(slice name) {
    return slice_has(name, "scaleDown");
}

static bool read_exact_word(reading *from, const node *value, const char *label,
                            const char *const *words, uint32_t *index) {
    name_search search = {.typed = value->text};
    for (*index = 0; words[*index]; ++*index) {
        if (slice_equals(value->text, slice_of(words[*index]))) {
            return true;
        }
        offer_name(&search, slice_of(words[*index]));
    }
    return refuse_name(&search, label, from->why) || blame_node(value, from->why);
}

static bool read_plain_integer(reading *from, const node *value, const char *label, double least,
                               double most, uint32_t *integer) {
    char *end = NULL;
    double number = value->kind == NODE_TEXT && !value->is_quoted ? strtod(value->bytes, &end) : 0;
    if (!end || end == value->bytes || *end || number != floor(number)) {
        return REFUSE(from, value,
                      "%s: Kubernetes takes only a whole number here, with no unit or quotes",
                      label);
    }
    if (number < least || number > most) {
        return REFUSE(from, value, "%s: Kubernetes takes from %.0f to %.0f", label, least, most);
    }
    *integer = (uint32_t)number;
    return true;
}

static bool read_policy(reading *from, const node *map, kk_scaling_policy *policy) {
    static const char *const types[] = {"Pods", "Percent", NULL};
    if (!check_keys(from, map, "a policy", "type value periodSeconds", KK_PART_SERVICE)) {
        return false;
    }
    const node *type = node_under(map, "type");
    const node *value = node_under(map, "value");
    const node *period = node_under(map, "periodSeconds");
    if (!type || !value || !period) {
        return REFUSE(from, map, "a policy needs all three of its fields, as in " POLICY_EXAMPLE);
    }
    return read_exact_word(from, type, "type", types, &policy->type) &&
           read_plain_integer(from, value, "value", 1, INT32_MAX, &policy->value) &&
           read_plain_integer(from, period, "periodSeconds", 1, 1800, &policy->period_seconds);
}

static bool read_policies(reading *from, part_ref pool, slice name, const node *list) {
    if (list->kind == NODE_NOTHING) {
        return true;
    }
    if (list->kind != NODE_LIST || list->count == 0) {
        return REFUSE(from, list,
                      "policies: Kubernetes takes a list of at least one, as in [" POLICY_EXAMPLE
                      "]");
    }
    if (list->count > KK_MAX_POLICIES) {
        return REFUSE(from, list, "policies: past the limit of %d", KK_MAX_POLICIES);
    }
    kk_scaling_policy policies[KK_MAX_POLICIES] = {{0}};
    for (size_t i = 0; i < list->count; i++) {
        if (!read_policy(from, list->items[i], &policies[i])) {
            return false;
        }
    }
    uint32_t direction = is_downward(name) ? KK_SCALING_DOWN : KK_SCALING_UP;
    return succeeded(
        kk_service_set_policies(from->model, pool.id, direction, policies, list->count));
}

/* A quantity such as 0.05 or 50m. */
static bool read_tolerance(slice text, void *share, problem *why) {
    return parse_quantity(text, share, why) ||
           MISUSE(why, "'%.*s' is not a number of 0 or more, such as 0.05", EXCERPT(text));
}

static bool read_scaling_rule(reading *from, part_ref pool, slice name, const node *value) {
    kk_field_info field;
    if (!find_field(from, KK_PART_POOL, name, &field, NULL)) {
        return read_policies(from, pool, name, value);
    }
    if (value->kind == NODE_NOTHING) {
        return true;
    }
    const char *label = strrchr(field.name, '.') + 1;
    uint32_t whole = 0;
    double number = 0;
    bool good = false;
    if (field.unit == KK_UNIT_CHOICE) {
        good = read_exact_word(from, value, label, field.choices, &whole);
    } else if (field.unit == KK_UNIT_COUNT) {
        good = read_plain_integer(from, value, label, field.least, field.most, &whole);
    } else {
        good = read_text_with(from, value, label, read_tolerance, &number);
    }
    set_number(from, pool, field.name, fmin(number + whole, field.most));
    return good;
}

static void forget_policies(reading *from, part_ref pool, slice group) {
    if (!slice_has(group, "scaleUp")) {
        kk_service_set_policies(from->model, pool.id, KK_SCALING_DOWN, NULL, 0);
    }
    if (!is_downward(group)) {
        kk_service_set_policies(from->model, pool.id, KK_SCALING_UP, NULL, 0);
    }
}

/* The whole of it, one direction, or one rule. */
static bool read_behavior(reading *from, part_ref pool, slice name, const node *value) {
    bool is_whole = slice_is(name, "autoscale.behavior");
    bool is_none = value->kind == NODE_NOTHING || (!value->home->path && is_word(value, "none"));
    set_number(from, pool, "autoscale.behavior", !(is_whole && is_none));
    if (!is_group(from, KK_PART_POOL, name)) {
        return read_scaling_rule(from, pool, name, value);
    }
    reset_group(from, pool, name);
    forget_policies(from, pool, name);
    return is_none || read_members(from, pool, name, value);
}

static bool read_amount(slice text, void *number, problem *why) {
    bool is_share = is_percentage(text);
    double *amount = number;
    if (!parse_number((slice){text.data, text.size - is_share}, amount, why)) {
        return MISUSE(why, "'%.*s' is neither a share such as 60%% nor a count", EXCERPT(text));
    }
    *amount /= is_share ? 100 : 1;
    return true;
}

/* What it means depends on the metric, so check_autoscalers() has the last word. */
static bool read_target(reading *from, part_ref pool, const node *value) {
    double target = 0;
    notes_on(from, pool)->target = value;
    return read_text_with(from, value, "target", read_amount, &target) &&
           (succeeded(
                kk_service_set(from->model, pool.kind, pool.id, "autoscale.target", target)) ||
            REFUSE(from, value, "target: must be from 0.1%% up to 16,777,216"));
}

static bool read_autoscale(reading *from, part_ref pool, slice name, const node *value) {
    part_notes *notes = notes_on(from, pool);
    if (slice_is(name, "autoscale")) {
        reset_group(from, pool, name);
        forget_policies(from, pool, name);
        notes->target = NULL;
        notes->autoscale = is_word(value, "off no false none") ? NULL : value;
        return !notes->autoscale || read_members(from, pool, name, value);
    }
    notes->autoscale = notes->autoscale ? notes->autoscale : value;
    if (slice_has(name, "behavior")) {
        return read_behavior(from, pool, name, value);
    }
    notes->has_start |= slice_is(name, "autoscale.settled");
    return slice_is(name, "autoscale.target") ? read_target(from, pool, value)
                                              : read_row(from, pool, name, value);
}

bool is_fleet_field(slice name) {
    return slice_skip(&name, "health") || slice_skip(&name, "autoscale");
}

bool read_fleet_field(reading *from, part_ref pool, slice name, const node *value) {
    if (slice_has(name, "autoscale")) {
        return read_autoscale(from, pool, name, value);
    }
    return slice_is(name, "health") ? read_health(from, pool, name, value)
                                    : read_health_member(from, pool, name, value);
}

static bool check_target(reading *from, part_ref pool) {
    const part_notes *notes = notes_on(from, pool);
    const node *target = notes->target;
    bool is_share = target && is_percentage(target->text);
    if (pool_value(from, pool, "autoscale.metric") == KK_METRIC_QUEUE) {
        return (target && !is_share) ||
               REFUSE(
                   from, target ? target : notes->autoscale,
                   "autoscale: 'metric: queue' needs a count for each replica, as in 'target: 30'");
    }
    return !target || is_share || pool_value(from, pool, "autoscale.target") <= 1 ||
           REFUSE(from, target, "target: write a share, as in %.*s%%", EXCERPT(target->text));
}

bool check_autoscalers(reading *from) {
    for (part_ref pool = {KK_PART_POOL, 1}; pool.id <= kk_service_count(from->model, pool.kind);
         pool.id++) {
        const part_notes *notes = notes_on(from, pool);
        if (!notes->autoscale) {
            continue;
        }
        if (pool_value(from, pool, "autoscale.max") == 0) {
            return REFUSE(from, notes->autoscale,
                          "autoscale: pool '%s' needs its most replicas, as in 'max: 30'",
                          kk_service_name(from->model, pool.kind, pool.id));
        }
        if (!check_target(from, pool)) {
            return false;
        }
        if (!notes->has_start) {
            set_number(from, pool, "autoscale.settled", true);
        }
    }
    return true;
}
