#include "read/model_file/changes.h"

#include "base/memory.h"
#include "read/model_file/setting.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_SLOWDOWN 1048576

typedef enum value_type {
    A_COUNT,
    A_NUMBER,
    A_RATE,
    A_TIME,
    A_TIMEOUT
} value_type;

typedef struct changeable {
    const char *field;
    enum kk_part part;
    value_type type;
    double if_not_given;
} changeable;

static const changeable changeables[] = {
    [KK_SERVICE_OUTAGE] = {.part = KK_PART_POOL, .type = A_NUMBER},
    [KK_SERVICE_SLOW] = {.part = KK_PART_POOL, .type = A_NUMBER},
    [KK_SERVICE_FLUSH] = {.part = KK_PART_CACHE, .type = A_NUMBER},
    [KK_SERVICE_SET_RATE] = {"rate", KK_PART_TRAFFIC, A_RATE, 0},
    [KK_SERVICE_SET_CLIENTS] = {"clients", KK_PART_TRAFFIC, A_COUNT, 0},
    [KK_SERVICE_SET_TIMEOUT] = {"timeout", KK_PART_TRAFFIC, A_TIMEOUT, 0},
    [KK_SERVICE_SET_RETRIES] = {"retries", KK_PART_TRAFFIC, A_COUNT, 0},
    [KK_SERVICE_SET_WORKERS] = {"workers", KK_PART_POOL, A_COUNT, 0},
    [KK_SERVICE_SET_CORES] = {"cores", KK_PART_POOL, A_COUNT, 0},
    [KK_SERVICE_SET_REPLICAS] = {"replicas", KK_PART_POOL, A_COUNT, 1},
    [KK_SERVICE_SET_QUEUE_LIMIT] = {"queue", KK_PART_POOL, A_COUNT, KK_MAX_COUNT},
    [KK_SERVICE_SET_MAX_WAIT] = {"max-wait", KK_PART_POOL, A_TIME, 0},
    [KK_SERVICE_SET_POOL_RATE] = {"rate", KK_PART_POOL, A_RATE, 0},
    [KK_SERVICE_SET_TTL] = {"ttl", KK_PART_CACHE, A_TIME, 0},
    [KK_SERVICE_SET_MAX_ENTRIES] = {"max-entries", KK_PART_CACHE, A_COUNT, 0},
    [KK_SERVICE_SET_KEYS] = {"keys", KK_PART_CACHE, A_COUNT, 0},
    [KK_SERVICE_SET_ZIPF] = {"zipf", KK_PART_CACHE, A_NUMBER, 0},
};

enum kk_part changed_part(const model_change *change) {
    return changeables[change->kind].part;
}

char *change_in_words(const service_model *model, const model_change *change) {
    const char *name = name_of(model, changed_part(change), change->target);
    switch (change->kind) {
    case KK_SERVICE_OUTAGE:
        return formatted("outage of %s", name);
    case KK_SERVICE_SLOW:
        return formatted("%s slowed by %g", name, change->value);
    case KK_SERVICE_FLUSH:
        return formatted("flush of %s", name);
    default:
        return span_copy(change->text);
    }
}

/* NAN for a timeout that is not fixed. */
static double value_in(const model_part *part, const model_change *change) {
    const changeable *rule = &changeables[change->kind];
    const void *field = (const char *)part + change->restored_field;
    if (rule->type == A_TIMEOUT) {
        const kk_duration *seconds = &((const model_time *)field)->typed.seconds;
        return seconds->shape == KK_DURATION_FIXED ? seconds->mean : (double)NAN;
    }
    if (rule->type == A_COUNT) {
        return (double)count_or(*(const optional_count *)field, (uint64_t)rule->if_not_given);
    }
    return real_or(*(const optional_real *)field, rule->if_not_given);
}

double value_after(const service_model *model, const model_change *change) {
    double value = value_in(part_of(model, changed_part(change), change->target), change);
    double since = 0;
    for (size_t i = 0; i < model->change_count; i++) {
        const model_change *other = &model->changes[i];
        if (other->kind == change->kind && other->target == change->target &&
            other->at.value >= since && other->at.value <= change->until.value &&
            real_or(other->until, (double)INFINITY) > change->until.value) {
            value = other->value;
            since = other->at.value;
        }
    }
    return value;
}

double value_in_turns(const model_change *change, double value, double turns_per_second) {
    value_type type = changeables[change->kind].type;
    return type >= A_TIME   ? fmax(round(value * turns_per_second), value > 0)
           : type == A_RATE ? value / turns_per_second
                            : value;
}

static bool add_change(reading *from, const node *at, const model_change *change) {
    service_model *model = from->model;
    if (model->change_count == MOST_MODEL_CHANGES) {
        return REFUSE(from, at, "past the limit of 1,000 changes");
    }
    model->changes = reserve(model->changes, &model->change_capacity, model->change_count + 1,
                             sizeof *model->changes);
    model->changes[model->change_count++] = *change;
    return true;
}

static bool find_kind(const setting_place *place, model_change *change, problem *why) {
    char *choices = NULL;
    for (size_t kind = KK_SERVICE_SET_RATE; kind < COUNT_OF(changeables); kind++) {
        if (changeables[kind].part == place->kind) {
            append(&choices, "%s%s", choices ? ", " : "", changeables[kind].field);
            if (strcmp(changeables[kind].field, place->field->name) == 0) {
                change->kind = (enum kk_service_change_kind)kind;
            }
        }
    }
    if (!change->kind) {
        problem_set(why, STATUS_USAGE, "'%s' cannot change during a run; %s%s", place->field->name,
                    choices ? "these can: " : "to slow an operation, use 'slow'",
                    choices ? choices : "");
    }
    free(choices);
    return change->kind != 0;
}

typedef struct setting_change {
    reading *from;
    model_change change;
} setting_change;

static bool read_setting_text(span text, void *field, problem *why) {
    setting_change *read = field;
    reading unplaced = {read->from->model, why, .is_setting = true};
    document *typed = add_setting_document(unplaced.model);
    model_part changed = {0};
    setting_place place = {0};
    span name;
    span value;
    if (!split_setting(text, &name, &value, why) ||
        !find_setting(unplaced.model, name, &place, why) ||
        !find_kind(&place, &read->change, why) || !parse_value(value, typed, why) ||
        !read_field(&unplaced, place.field, typed->root, (char *)&changed + place.offset)) {
        return false;
    }
    read->change.target = place.id;
    read->change.text = text;
    read->change.restored_field = place.offset;
    read->change.value = value_in(&changed, &read->change);
    return !isnan(read->change.value) || MISUSE(why, "a new timeout must be a fixed time");
}

static bool add_settings(reading *from, const node *value, const model_change *timed) {
    for (size_t i = 0; i < count_of_values(value); i++) {
        const node *text = value_at(value, i);
        setting_change read = {from, *timed};
        if (!read_text_with(from, text, "set", read_setting_text, &read) ||
            !add_change(from, text, &read.change)) {
            return false;
        }
    }
    return true;
}

/* Something outside can fail or be slow too: it gets a pool of its own name, with no limit. */
static bool read_struck_pool(reading *from, const node *value, uint32_t *pool) {
    service_model *model = from->model;
    uint32_t id = value->kind == NODE_TEXT && !find_part(model, KK_PART_POOL, value->text)
                      ? find_part(model, KK_PART_OPERATION, value->text)
                      : 0;
    if (id && !part_of(model, KK_PART_OPERATION, id)->operation.pool) {
        if (!add_part(model, KK_PART_POOL, value->text, value->line, from->why)) {
            return blame(from, value);
        }
        part_of(model, KK_PART_OPERATION, id)->operation.pool = model->parts[KK_PART_POOL].count;
    }
    return read_name_of(from, value, KK_PART_POOL, pool);
}

static bool read_factor(span value, void *field, problem *why) {
    double *factor = field;
    value.size -= value.size && lower_case(value.data[value.size - 1]) == 'x';
    return parse_number(value, factor, why) &&
           ((*factor > 0 && *factor <= MOST_SLOWDOWN) ||
            MISUSE(why, "must be above 0, and at most 1,048,576"));
}

static const field_spec change_fields[] = {
    {"at", offsetof(model_change, at), .read_text = read_time},
    {"until", offsetof(model_change, until), .read_text = read_time},
    {"by", offsetof(model_change, value), .read_text = read_factor},
    {.name = "outage"},
    {.name = "slow"},
    {.name = "flush"},
    {.name = "set"},
    {0},
};

static const char *fault_in(const node *map, const model_change *change) {
    bool slows = node_under(map, "slow") != NULL;
    bool flushes = node_under(map, "flush") != NULL;
    if (slows + flushes + (node_under(map, "outage") != NULL) + (node_under(map, "set") != NULL) !=
        1) {
        return "a change needs just one of 'outage', 'slow', 'flush' and 'set'";
    }
    if (!change->at.given) {
        return "a change needs its time, as in 'at: 60s'";
    }
    if (change->until.given && (flushes || change->until.value <= change->at.value)) {
        return flushes ? "a flush takes no 'until'" : "'until' must come after 'at'";
    }
    if (slows != (change->value > 0)) {
        return slows ? "'slow' needs a factor, as in 'by: 3'" : "'by' needs 'slow'";
    }
    return NULL;
}

static bool read_change(reading *from, const node *map) {
    static const field_group groups[] = {{change_fields, 0}, {0}};
    model_change change = {.line = map->line};
    if (!read_map(from, map, "a change", groups, &change)) {
        return false;
    }
    if (fault_in(map, &change)) {
        return REFUSE(from, map, "%s", fault_in(map, &change));
    }
    if (node_under(map, "set")) {
        return add_settings(from, node_under(map, "set"), &change);
    }
    const node *cache = node_under(map, "flush");
    const node *slowed = node_under(map, "slow");
    change.kind = cache ? KK_SERVICE_FLUSH : slowed ? KK_SERVICE_SLOW : KK_SERVICE_OUTAGE;
    return (cache ? read_name_of(from, cache, KK_PART_CACHE, &change.target)
                  : read_struck_pool(from, slowed ? slowed : node_under(map, "outage"),
                                     &change.target)) &&
           add_change(from, map, &change);
}

bool read_changes(reading *from, const node *list) {
    if (list->kind != NODE_LIST && list->kind != NODE_NOTHING) {
        return REFUSE(from, list, "changes: expected a list, with each change after its own '-'");
    }
    for (size_t i = 0; i < list->count; i++) {
        if (!read_change(from, list->items[i])) {
            return false;
        }
    }
    return true;
}
