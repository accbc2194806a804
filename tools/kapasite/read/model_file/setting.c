#include "read/model_file/setting.h"

#include "cli/nearest.h"
#include "read/model_file/calls.h"
#include "read/model_file/parts.h"

#include <string.h>

static const field_group step_groups[] = {{retry_fields, offsetof(model_step, call)},
                                          {repeat_fields, offsetof(model_step, call)},
                                          {own_time_fields, 0},
                                          {0}};

bool split_setting(span text, span *name, span *value, problem *why) {
    bool has_value = span_split(text, "=", name, value);
    *name = span_trimmed(*name);
    *value = span_trimmed(*value);
    return (has_value && memchr(name->data, '.', name->size)) ||
           MISUSE(why, "'%.*s' is not NAME.FIELD=VALUE, as in web.workers=8", EXCERPT(text));
}

static bool place_in(const service_model *model, enum kk_part kind, span name, span field,
                     setting_place *place) {
    *place = (setting_place){.kind = kind, .id = find_in_section(model, kind, name)};
    place->field = find_field(fields_of[kind], field, &place->offset);
    if (!place->field && kind == KK_PART_OPERATION) {
        place->field = find_field(step_groups, field, &place->offset);
        place->is_in_step = true;
    }
    return place->id && place->field;
}

/* Operations come last, and yield to any other part of their name that has the field. */
static const enum kk_part kinds[] = {KK_PART_POOL, KK_PART_CACHE, KK_PART_TRAFFIC,
                                     KK_PART_OPERATION};

static bool refuse_setting(const service_model *model, span name, span field, problem *why) {
    name_search search = {.typed = name};
    for (size_t i = 0; i < PART_KINDS - 1; i++) {
        if (find_in_section(model, kinds[i], name)) {
            const field_group of_operation[] = {fields_of[KK_PART_OPERATION][0],
                                                step_groups[0],
                                                step_groups[1],
                                                step_groups[2],
                                                {0}};
            return refuse_field(kinds[i] == KK_PART_OPERATION ? of_operation : fields_of[kinds[i]],
                                field, why);
        }
        offer_parts(&search, model, kinds[i]);
    }
    return refuse_name(&search, "name", why);
}

bool find_setting(const service_model *model, span name, setting_place *place, problem *why) {
    const char *dot = memrchr(name.data, '.', name.size);
    if (!dot) {
        return MISUSE(why, "'%.*s' is not NAME.FIELD, as in web.workers", EXCERPT(name));
    }
    span part = {name.data, (size_t)(dot - name.data)};
    span field = span_after(name, part.size + 1);
    bool is_found = false;
    for (size_t i = 0; i < PART_KINDS - 1; i++) {
        setting_place here;
        if ((is_found && kinds[i] == KK_PART_OPERATION) ||
            !place_in(model, kinds[i], part, field, &here)) {
            continue;
        }
        if (is_found) {
            return MISUSE(why, "two parts have that name and field; write %s.%.*s or %s.%.*s",
                          words_for[place->kind].section, EXCERPT(name),
                          words_for[here.kind].section, EXCERPT(name));
        }
        *place = here;
        is_found = true;
    }
    return is_found || refuse_setting(model, part, field, why);
}

static bool takes_field(const model_step *step, const char *field) {
    return strcmp(field, "work") == 0   ? step->kind == KK_STEP_WORK
           : strcmp(field, "wait") == 0 ? step->kind == KK_STEP_WAIT
                                        : step->operation != 0;
}

/* An option goes to every call that the operation makes; a time, to its only step of that kind. */
static bool apply_to_steps(reading *from, const setting_place *place, const node *value) {
    const model_part *part = part_of(from->model, place->kind, place->id);
    const step_list *steps = &part->operation.steps;
    const char *field = place->field->name;
    bool is_time = span_is_any(span_of(field), "work wait");
    size_t changed = 0;
    for (size_t i = 0; i < steps->count; i++) {
        if (takes_field(&steps->items[i], field)) {
            changed++;
            if (!read_field(from, place->field, value, (char *)&steps->items[i] + place->offset)) {
                return false;
            }
        }
    }
    if (is_time && changed != 1) {
        return MISUSE(from->why, "operation '%s' has %zu '%s' steps, and this needs just one",
                      part->name, changed, field);
    }
    return changed || MISUSE(from->why, "operation '%s' makes no call; set '%s' on its caller",
                             part->name, field);
}

/* A new way for requests to arrive replaces the file's. */
static void forget_other_arrivals(model_traffic *traffic, const char *field) {
    if (span_is_any(span_of(field), "rate clients arrivals")) {
        traffic->rate.given = false;
        traffic->clients.given = false;
        traffic->arrivals = (model_time){0};
    }
}

bool apply_setting(service_model *model, span name, span value, problem *why) {
    reading from = {model, why, .is_setting = true};
    setting_place place = {0};
    document *typed = add_setting_document(model);
    if (!find_setting(model, name, &place, why) || !parse_value(value, typed, why)) {
        return false;
    }
    model_part *part = part_of(model, place.kind, place.id);
    if (place.kind == KK_PART_TRAFFIC) {
        forget_other_arrivals(&part->traffic, place.field->name);
    }
    return place.is_in_step
               ? apply_to_steps(&from, &place, typed->root)
               : read_field(&from, place.field, typed->root, (char *)part + place.offset);
}
