#include "read/model_file/parts.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const part_words words_for[PART_KINDS] = {
    [KK_PART_SERVICE] = {"service", "service"},
    [KK_PART_TRAFFIC] = {"traffic", "traffic"},
    [KK_PART_OPERATION] = {"operation", "operations"},
    [KK_PART_POOL] = {"pool", "pools"},
    [KK_PART_CACHE] = {"cache", "caches"},
};

const incident_word incident_words[] = {
    {"outage", KK_SERVICE_OUTAGE, KK_PART_POOL},
    {"slow", KK_SERVICE_SLOW, KK_PART_POOL},
    {"flush", KK_SERVICE_FLUSH, KK_PART_CACHE},
    {"crash", KK_SERVICE_CRASH, KK_PART_POOL},
    {"hang", KK_SERVICE_HANG, KK_PART_POOL},
    {"rollout", KK_SERVICE_ROLLOUT, KK_PART_POOL},
    {0},
};

/* The model has its names in their printable form. */
uint32_t find_part(const kk_service *model, enum kk_part kind, slice name) {
    char *as_kept = printable(name);
    uint32_t id = kk_service_find(model, kind, as_kept, strlen(as_kept));
    free(as_kept);
    return id;
}

uint32_t find_in_section(const kk_service *model, enum kk_part kind, slice name) {
    uint32_t id = find_part(model, kind, name);
    if (!id && slice_skip(&name, words_for[kind].section) && slice_skip(&name, ".")) {
        return find_part(model, kind, name);
    }
    return id;
}

void offer_parts(name_search *search, const kk_service *model, enum kk_part kind) {
    for (uint32_t id = 1; id <= kk_service_count(model, kind); id++) {
        offer_name(search, slice_of(kk_service_name(model, kind, id)));
    }
}

bool require_part(const kk_service *model, enum kk_part kind, slice name, uint32_t *id,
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

double value_of(const kk_service *model, enum kk_part kind, uint32_t id, const char *field) {
    double value = 0;
    kk_service_get(model, kind, id, field, &value);
    return value;
}

kk_service_traffic traffic_of(const kk_service *model, uint32_t id) {
    kk_service_traffic traffic = {0};
    kk_service_get_part(model, KK_PART_TRAFFIC, id, &traffic, sizeof traffic);
    return traffic;
}

kk_service_step step_of(const kk_service *model, uint32_t id) {
    kk_service_step step = {0};
    kk_service_get_part(model, KK_PART_STEP, id, &step, sizeof step);
    return step;
}

kk_service_change change_of(const kk_service *model, uint32_t id) {
    kk_service_change change = {0};
    kk_service_get_part(model, KK_PART_CHANGE, id, &change, sizeof change);
    return change;
}

double turns_at(double second, double seconds) {
    double turns = seconds * second;
    return fabs(turns - round(turns)) <= turns * 1e-14 ? round(turns) : turns;
}

bool field_at(const kk_service *model, enum kk_part kind, size_t index, kk_field_info *field) {
    return kk_service_field(model, kind, index, field, sizeof *field) == KAPASITE_OK;
}

static shown show_with_unit(double value, const char *unit) {
    shown made;
    snprintf(made.text, sizeof made.text, "%.12g%s", value, unit);
    return made;
}

static shown show_word(const char *word) {
    shown made;
    snprintf(made.text, sizeof made.text, "%s", word);
    return made;
}

shown show_value(const kk_service *model, const kk_field_info *field, double value) {
    double seconds = value / second_of(model);
    if ((field->flags & KK_FIELD_LIMIT) && (isinf(value) || value < field->least)) {
        return show_word("none");
    }
    switch (field->unit) {
    case KK_UNIT_SHARE:
        if (value == 0 && strcmp(field->name, "work-share") == 0) {
            return show_word("unknown");
        }
        return show_with_unit(100 * value, "%");
    case KK_UNIT_TIME:
    case KK_UNIT_DURATION:
        return seconds < 1 ? show_with_unit(1000 * seconds, "ms") : show_with_unit(seconds, "s");
    case KK_UNIT_RATE:
        return show_with_unit(value * second_of(model), "/s");
    case KK_UNIT_CORES:
        return value < 1 ? show_with_unit(1000 * value, "m") : show_with_unit(value, "");
    case KK_UNIT_COST:
        return show_with_unit(value, "/month");
    case KK_UNIT_SWITCH:
        return show_word(value != 0 ? "on" : "off");
    case KK_UNIT_CHOICE:
        return show_word(field->choices[(size_t)value]);
    case KK_UNIT_POOL:
        return show_word(value != 0 ? kk_service_name(model, KK_PART_POOL, (uint32_t)value)
                                    : "none");
    default:
        return show_with_unit(value, "");
    }
}

shown show_autoscale_target(const kk_service *model, uint32_t pool, double target) {
    bool is_count = value_of(model, KK_PART_POOL, pool, "autoscale.metric") == KK_METRIC_QUEUE;
    return is_count ? show_with_unit(target, "") : show_with_unit(100 * target, "%");
}

static const incident_word *incident_of(const kk_service_change *change) {
    const incident_word *word = incident_words;
    while (word->key && word->kind != change->kind) {
        word++;
    }
    return word;
}

enum kk_part changed_part(const kk_service *model, const kk_service_change *change,
                          kk_field_info *field) {
    for (enum kk_part kind = KK_PART_TRAFFIC; kind <= KK_PART_CACHE; kind++) {
        for (size_t i = 0; field_at(model, kind, i, field); i++) {
            if (field->change == change->kind) {
                return kind;
            }
        }
    }
    *field = (kk_field_info){0};
    return incident_of(change)->part;
}

char *change_in_words(const kk_service *model, const kk_service_change *change) {
    kk_field_info field;
    const char *name = kk_service_name(model, changed_part(model, change, &field), change->target);
    if (field.name) {
        return formatted("%s.%s=%s", name, field.name,
                         show_value(model, &field, change->value).text);
    }
    char *struck = NULL;
    if (change->replicas.count) {
        append(&struck, "%s of ", show_counted((double)change->replicas.count, "replica").text);
    } else if (change->replicas.share != 0) {
        append(&struck, "%s of ", show_with_unit(100 * change->replicas.share, "%").text);
    }
    append(&struck, "%s", name);
    char *words = change->kind == KK_SERVICE_SLOW
                      ? formatted("%s slowed by %g", struck, change->value)
                      : formatted("%s of %s", incident_of(change)->key, struck);
    free(struck);
    return words;
}

bool succeeded(kapasite_status status) {
    if (status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    return status == KAPASITE_OK;
}

/* A model's file has its routes in their printable form too. */
uint32_t operation_for(kk_router *router, slice method, slice name) {
    char *text = formatted("%.*s %.*s", (int)method.size, method.size ? method.data : "",
                           (int)name.size, name.size ? name.data : "");
    char *as_written = printable(slice_trimmed(slice_of(text)));
    uint32_t id = kk_router_find(router, as_written, strlen(as_written));
    free(as_written);
    free(text);
    return id;
}
