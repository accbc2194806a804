#include "read/model_file/model.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

typedef struct setting_document {
    document value;
    struct setting_document *next;
} setting_document;

const part_words words_for[PART_KINDS] = {
    [KK_PART_SERVICE] = {"service", "service"},
    [KK_PART_TRAFFIC] = {"traffic", "traffic"},
    [KK_PART_OPERATION] = {"operation", "operations"},
    [KK_PART_POOL] = {"pool", "pools"},
    [KK_PART_CACHE] = {"cache", "caches"},
};

uint32_t find_part(const service_model *model, enum kk_part kind, span name) {
    return (uint32_t)json_integer_value(
        json_object_getn(model->parts[kind].ids, name.data, name.size));
}

uint32_t find_in_section(const service_model *model, enum kk_part kind, span name) {
    uint32_t id = find_part(model, kind, name);
    return id || !span_skip(&name, words_for[kind].section) || !span_skip(&name, ".")
               ? id
               : find_part(model, kind, name);
}

void offer_parts(name_search *search, const service_model *model, enum kk_part kind) {
    for (uint32_t id = 1; id <= model->parts[kind].count; id++) {
        offer_name(search, span_of(name_of(model, kind, id)));
    }
}

bool require_part(const service_model *model, enum kk_part kind, span name, uint32_t *id,
                  problem *why) {
    *id = find_part(model, kind, name);
    if (*id) {
        return true;
    }
    name_search search = {.typed = name};
    offer_parts(&search, model, kind);
    refuse_name(&search, words_for[kind].noun, why);
    for (enum kk_part other = KK_PART_TRAFFIC; other <= KK_PART_CACHE; other++) {
        if (find_part(model, other, name)) {
            return MISUSE(why, "%s (it is listed under '%s')", why->message,
                          words_for[other].section);
        }
    }
    return false;
}

bool add_part(service_model *model, enum kk_part kind, span name, size_t line, problem *why) {
    part_list *list = &model->parts[kind];
    if (list->count == KK_MAX_PARTS) {
        return FAIL(why, "'%s' is past the limit of 4,096 names", words_for[kind].section);
    }
    if (name.size == 0 || name.size > MOST_NAME_BYTES) {
        return FAIL(why, "a name must have from 1 to %d bytes", MOST_NAME_BYTES);
    }
    list->ids = list->ids ? list->ids : json_object();
    list->items = reserve(list->items, &list->capacity, list->count + 1, sizeof *list->items);
    model_part *added = memset(&list->items[list->count++], 0, sizeof *added);
    added->name = printable(name);
    added->line = line;
    json_object_setn_new_nocheck(list->ids, name.data, name.size, json_integer(list->count));
    return true;
}

document *add_setting_document(service_model *model) {
    setting_document *added = allocate(1, sizeof *added);
    added->next = model->settings;
    model->settings = added;
    return &added->value;
}

static void free_parts(part_list *list, enum kk_part kind) {
    for (uint32_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        if (kind == KK_PART_TRAFFIC) {
            free(list->items[i].traffic.mix.entries);
        } else if (kind == KK_PART_OPERATION) {
            free(list->items[i].operation.steps.items);
        }
    }
    free(list->items);
    json_decref(list->ids);
}

void free_model(service_model *model) {
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        free_parts(&model->parts[kind], kind);
    }
    free(model->changes);
    while (model->settings) {
        setting_document *freed = model->settings;
        model->settings = freed->next;
        free_document(&freed->value);
        free(freed);
    }
}
