/* Finds the field that a setting names, and sets it as the file would. */
#include "read/model_file/reading.h"

#include "base/memory.h"

/* Operations come last, and yield to any other part of their name that has the field. */
static const enum kk_part kinds[] = {KK_PART_POOL, KK_PART_CACHE, KK_PART_TRAFFIC,
                                     KK_PART_OPERATION};

/* Moves `dot` to the one before it. False if there is none. */
static bool find_earlier_dot(slice name, size_t *dot) {
    while (*dot > 0) {
        if (name.data[--*dot] == '.') {
            return true;
        }
    }
    return false;
}

static bool is_target(const reading *from, enum kk_part kind, slice part, slice field,
                      setting_target *target) {
    *target = (setting_target){{kind, find_in_section(from->model, kind, part)}, field, false};
    if (!target->part.id || has_field(from, kind, field)) {
        return target->part.id != 0;
    }
    target->is_in_steps = true;
    return kind == KK_PART_OPERATION && has_field(from, KK_PART_STEP, field);
}

static bool refuse_setting(const reading *from, slice name, problem *why) {
    name_search parts = {0};
    for (size_t dot = name.size; find_earlier_dot(name, &dot);) {
        slice part = {name.data, dot};
        parts.typed = parts.typed.data ? parts.typed : part;
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            if (find_in_section(from->model, kinds[i], part)) {
                name_search fields = {.typed = slice_after(name, dot + 1)};
                offer_fields(&fields, from, kinds[i]);
                if (kinds[i] == KK_PART_OPERATION) {
                    offer_fields(&fields, from, KK_PART_STEP);
                }
                return refuse_name(&fields, "field", why);
            }
        }
    }
    if (!parts.typed.data) {
        return MISUSE(why, "'%.*s' is not NAME.FIELD, as in web.workers", EXCERPT(name));
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        offer_parts(&parts, from->model, kinds[i]);
    }
    return refuse_name(&parts, "name", why);
}

/* A part's name may have dots, and so may a field's. The longest part's name that fits wins. */
bool find_setting(const reading *from, slice name, setting_target *target, problem *why) {
    bool is_found = false;
    for (size_t dot = name.size; !is_found && find_earlier_dot(name, &dot);) {
        for (size_t i = 0; i < COUNT_OF(kinds); i++) {
            setting_target here;
            if ((is_found && kinds[i] == KK_PART_OPERATION) ||
                !is_target(from, kinds[i], (slice){name.data, dot}, slice_after(name, dot + 1),
                           &here)) {
                continue;
            }
            if (is_found) {
                return MISUSE(why, "two parts have that name and field; write %s.%.*s or %s.%.*s",
                              words_for[target->part.kind].section, EXCERPT(name),
                              words_for[here.part.kind].section, EXCERPT(name));
            }
            *target = here;
            is_found = true;
        }
    }
    return is_found || refuse_setting(from, name, why);
}

static bool takes_field(const kk_service_step *step, slice field) {
    if (slice_is(field, "work")) {
        return step->kind == KK_STEP_WORK;
    }
    return slice_is(field, "wait") ? step->kind == KK_STEP_WAIT : step->operation != 0;
}

/* An option goes to every call that the operation makes; a time, to its only step of that kind. */
static bool apply_to_steps(reading *from, uint32_t operation, slice field, const node *value) {
    const char *name = kk_service_name(from->model, KK_PART_OPERATION, operation);
    size_t changed = 0;
    for (uint32_t id = 0; (id = kk_service_next_step(from->model, operation, id));) {
        kk_service_step step = step_of(from->model, id);
        if (takes_field(&step, field)) {
            changed++;
            if (!read_field(from, (part_ref){KK_PART_STEP, id}, field, value)) {
                return false;
            }
        }
    }
    if (slice_is_any(field, "work wait") && changed != 1) {
        return REFUSE(from, value, "operation '%s' has %zu '%.*s' steps, and this needs just one",
                      name, changed, EXCERPT(field));
    }
    return changed || REFUSE(from, value, "operation '%s' makes no call; set '%.*s' on its caller",
                             name, EXCERPT(field));
}

bool apply_setting(reading *from, const setting_target *target, const node *value) {
    return target->is_in_steps ? apply_to_steps(from, target->part.id, target->field, value)
                               : read_field(from, target->part, target->field, value);
}
