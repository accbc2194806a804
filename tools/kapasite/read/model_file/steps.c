/* An operation's steps. */
#include "read/model_file/reading.h"

#include "base/memory.h"

#include <string.h>

/* A step has just one of these. */
static const char *const verbs[] = {"work", "wait", "call", "parallel", "one-of", "cache"};

static bool add_step(reading *from, uint32_t operation, const node *at, kk_service_step step,
                     part_ref *added) {
    if (kk_service_count(from->model, KK_PART_STEP) == KK_MAX_STEPS) {
        return REFUSE(from, at, "past the limit of 65,536 steps in a model");
    }
    step.struct_size = sizeof step;
    if (!kk_service_add_step(from->model, operation, &step)) {
        out_of_memory();
    }
    *added = (part_ref){KK_PART_STEP, kk_service_count(from->model, KK_PART_STEP)};
    notes_on(from, *added)->at = at;
    return true;
}

/* `callee` is an operation's name, or a map of `call` and options that add to those of `map`. */
static bool add_call(reading *from, uint32_t operation, const node *map, const node *callee,
                     kk_service_step step, double chance) {
    const node *name = callee;
    if (callee->kind == NODE_MAP) {
        name = node_under(callee, "call");
        if (!check_keys(from, callee, "a call", "call", KK_PART_STEP)) {
            return false;
        }
        if (!name || node_under(callee, "work") || node_under(callee, "wait")) {
            return REFUSE(from, callee,
                          "say which operation to 'call', and nothing but its options");
        }
    }
    part_ref added;
    if (!read_name_of(from, name, KK_PART_OPERATION, &step.operation) ||
        !add_step(from, operation, callee, step, &added)) {
        return false;
    }
    if (chance < 1) {
        kk_service_set(from->model, added.kind, added.id, "chance", chance);
    }
    return read_part_fields(from, added, map) &&
           (name == callee || read_part_fields(from, added, callee)) &&
           check_needs(from, KK_PART_STEP, callee);
}

/* Alternatives that give no chance are each as likely as another. */
static bool add_group(reading *from, uint32_t operation, const node *map, const node *list,
                      uint32_t link) {
    if (list->kind != NODE_LIST || list->count == 0) {
        return REFUSE(from, list, "expected a list of calls, as in [price, stock]");
    }
    double chance = link == KK_STEP_ALTERNATIVE ? 1 / (double)list->count : 1;
    for (size_t i = 0; i < list->count; i++) {
        kk_service_step step = {.kind = KK_STEP_CALL, .flags = i ? link : 0};
        if (!add_call(from, operation, map, list->items[i], step, chance)) {
            return false;
        }
    }
    return true;
}

/* A step that makes no call. */
static bool add_plain_step(reading *from, uint32_t operation, const node *map, const char *verb,
                           kk_service_step step) {
    if (map->count > 2) {
        const node *key = map->items[slice_is(map->items[0]->text, verb) ? 2 : 0];
        return REFUSE(from, key, "'%s' is for a call, and this '%s' makes none", key->bytes, verb);
    }
    part_ref added;
    return add_step(from, operation, map, step, &added) &&
           (step.kind == KK_STEP_CACHE || read_field(from, added, slice_of(verb), map->items[1])) &&
           check_needs(from, KK_PART_STEP, map);
}

static bool find_verb(reading *from, const node *map, const char **found) {
    *found = NULL;
    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        const node *value = node_under(map, verbs[i]);
        if (value && *found) {
            return REFUSE(from, value, "'%s' and '%s' are two steps; start each with its own '-'",
                          *found, verbs[i]);
        }
        *found = value ? verbs[i] : *found;
    }
    if (!*found) {
        (void)REFUSE(from, map, "a step needs work, wait, call, parallel, one-of or cache");
    }
    return *found != NULL;
}

static bool read_step(reading *from, uint32_t operation, const node *map) {
    const char *verb = NULL;
    if (!check_keys(from, map, "a step", "call parallel one-of cache miss", KK_PART_STEP) ||
        !find_verb(from, map, &verb)) {
        return false;
    }
    const node *value = node_under(map, verb);
    const node *miss = node_under(map, "miss");
    if (strcmp(verb, "cache") == 0) {
        kk_service_step step = {.kind = KK_STEP_CACHE};
        return read_name_of(from, value, KK_PART_CACHE, &step.cache) &&
               (miss ? add_call(from, operation, map, miss, step, 1)
                     : add_plain_step(from, operation, map, verb, step));
    }
    if (miss) {
        return REFUSE(from, miss, "'miss' needs 'cache' in the same step");
    }
    if (strcmp(verb, "call") == 0) {
        return add_call(from, operation, map, value, (kk_service_step){.kind = KK_STEP_CALL}, 1);
    }
    if (strcmp(verb, "parallel") == 0) {
        return add_group(from, operation, map, value, KK_STEP_PARALLEL);
    }
    if (strcmp(verb, "one-of") == 0) {
        return add_group(from, operation, map, value, KK_STEP_ALTERNATIVE);
    }
    uint32_t kind = strcmp(verb, "work") == 0 ? KK_STEP_WORK : KK_STEP_WAIT;
    return add_plain_step(from, operation, map, verb, (kk_service_step){.kind = kind});
}

bool read_steps(reading *from, uint32_t operation, const node *list) {
    if (list->kind != NODE_LIST) {
        return REFUSE(from, list, "steps: expected a list, with each step after its own '-'");
    }
    for (size_t i = 0; i < list->count; i++) {
        if (!read_step(from, operation, list->items[i])) {
            return false;
        }
    }
    return true;
}
