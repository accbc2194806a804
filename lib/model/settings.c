#include "model/settings.h"

#include "core/assert.h"
#include "model/curve.h"

#include <math.h>

kk_field_ref kk_field_of(uint32_t part, uint32_t id, const char *name) {
    const kk_field_ref at = {part, id, kk_field_named(part, name)};
    KAPASITE_ASSERT(at.field != NULL);
    return at;
}

bool kk_has_field(const kk_service *model, kk_field_ref at) {
    if (at.part != KK_PART_STEP) {
        return true;
    }
    const kk_service_step *step = &kk_step_of(model, at.id)->given;
    return at.field->step_kind != 0 ? step->kind == at.field->step_kind : step->operation != 0;
}

static void *holder_of(const kk_service *model, kk_field_ref at) {
    return kk_holder_in(kk_part_of(model, at.part, at.id), at.part, at.field);
}

static bool is_pacing(const kk_field *field) {
    return field->holder == KK_PART_TRAFFIC && field->unit == KK_UNIT_SWITCH && field->flag == 0;
}

double kk_get_field(const kk_service *model, kk_field_ref at) {
    if (is_pacing(at.field)) {
        return kk_traffic_of(model, at.id)->given.kind == KK_TRAFFIC_PACED;
    }
    return kk_field_load(at.field, holder_of(model, at));
}

/* Requests arrive in one way at a time. */
static void choose_arrivals(kk_model_traffic *traffic, uint32_t kind) {
    kk_service_traffic *given = &traffic->given;
    given->kind = kind;
    given->rate = 0;
    given->clients = 0;
    given->arrivals = NULL;
    given->arrival_count = 0;
    given->curve = NULL;
    given->curve_count = 0;
    traffic->pace = 1;
}

static void prepare_traffic(kk_model_traffic *traffic, const kk_field *field, double value) {
    const bool has_rate = traffic->given.kind <= KK_TRAFFIC_PACED;
    if (field->change == KK_SERVICE_SET_RATE && !has_rate) {
        choose_arrivals(traffic, KK_TRAFFIC_POISSON);
    } else if (field->change == KK_SERVICE_SET_CLIENTS) {
        choose_arrivals(traffic, KK_TRAFFIC_CLOSED);
    } else if (is_pacing(field) && has_rate) {
        traffic->given.kind = value != 0 ? KK_TRAFFIC_PACED : KK_TRAFFIC_POISSON;
    }
}

void kk_set_field(kk_service *model, kk_field_ref at, double value) {
    KAPASITE_ASSERT(kk_has_field(model, at) && kk_value_check(at.field, value, "").text == NULL);
    void *part = kk_part_of(model, at.part, at.id);
    if (at.part == KK_PART_TRAFFIC) {
        prepare_traffic(part, at.field, value);
    }
    kk_field_store(at.field, holder_of(model, at), value);
    if (at.field->unit == KK_UNIT_DURATION) {
        kk_note_durations(part, at.part);
    }
}

void kk_cancel_changes(kk_service *draft, kk_field_ref at) {
    kk_service_change *changes = kk_parts_to_alter(draft, KK_PART_CHANGE);
    for (uint32_t id = 1; at.part != KK_PART_STEP && id <= kk_count_of(draft, KK_PART_CHANGE);
         id++) {
        if (changes[id].kind == at.field->change && changes[id].target == at.id) {
            changes[id].kind = 0;
        }
    }
}

static double scaled_clients(double clients, double factor) {
    return clients != 0 ? fmin(fmax(floor(clients * factor + 0.5), 1), KK_MAX_COUNT) : 0;
}

/* `chosen` is a traffic, or 0 for all that grow. A change may name one that is yet to be added. */
static bool is_scaled_with(const kk_service *model, uint32_t id, uint32_t chosen) {
    if (chosen != 0) {
        return id == chosen;
    }
    return id > kk_count_of(model, KK_PART_TRAFFIC) ||
           !kk_is_probe(&kk_traffic_of(model, id)->given);
}

void kk_scale_traffic(kk_service *model, uint32_t traffic, double factor) {
    kk_model_traffic *traffics = kk_parts_to_alter(model, KK_PART_TRAFFIC);
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_TRAFFIC); id++) {
        kk_service_traffic *given = &traffics[id].given;
        if (is_scaled_with(model, id, traffic)) {
            given->rate = kk_scaled_rate(given->rate, factor);
            given->clients = (uint64_t)scaled_clients((double)given->clients, factor);
            traffics[id].pace *= factor;
        }
    }
    kk_service_change *changes = kk_parts_to_alter(model, KK_PART_CHANGE);
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CHANGE); id++) {
        kk_service_change *change = &changes[id];
        if ((change->kind != KK_SERVICE_SET_RATE && change->kind != KK_SERVICE_SET_CLIENTS) ||
            !is_scaled_with(model, change->target, traffic)) {
            continue;
        }
        if (change->kind == KK_SERVICE_SET_RATE) {
            change->value = kk_scaled_rate(change->value, factor);
        } else {
            change->value = scaled_clients(change->value, factor);
        }
    }
}

kk_service_change kk_end_of_setting(const kk_service *model, const kk_service_change *setting) {
    KAPASITE_ASSERT(!kk_is_incident(setting) && setting->until != 0);
    const kk_field_ref at = {kk_part_changed_by(setting), setting->target,
                             kk_field_changed_by(setting->kind)};
    kk_service_change end = *setting;
    end.time = setting->until;
    end.until = 0;
    end.value = kk_get_field(model, at);
    if (isinf(end.value) && at.field->flag == 0) {
        end.value = 0;
    }
    uint64_t since = 0;
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_CHANGE); id++) {
        const kk_service_change *other = kk_change_of(model, id);
        const bool is_in_force =
            other->time <= end.time && (other->until == 0 || other->until > end.time);
        if (other->kind == end.kind && other->target == end.target && is_in_force &&
            other->time >= since) {
            end.value = other->value;
            since = other->time;
        }
    }
    return end;
}

kapasite_status kk_service_field(const kk_service *service, uint32_t part, uint64_t index,
                                 kk_field_info *out, size_t out_size) {
    if (service == NULL || !kapasite_output_ok(out, out_size)) {
        return KAPASITE_ERR_INVALID;
    }
    const kk_field *field = kk_next_field(part, NULL);
    for (; field != NULL && index > 0; index--) {
        field = kk_next_field(part, field);
    }
    if (field == NULL) {
        return KAPASITE_DONE;
    }
    const kk_field_info info = {.flags = field->is_limit ? KK_FIELD_LIMIT : 0,
                                .unit = field->unit,
                                .change = part != KK_PART_STEP ? field->change : 0,
                                .least = field->least,
                                .most = field->most,
                                .usual = kk_usual_value(field, kk_second_of(service)),
                                .name = field->name,
                                .needs = field->needs,
                                .choices = field->choices};
    kapasite_struct_out(out, out_size, &info, sizeof info);
    return KAPASITE_OK;
}

static kapasite_status find_field(const kk_service *service, const char *name, bool is_duration,
                                  kk_field_ref *at) {
    if (!kk_has_part(service, at->part, at->id) || name == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    at->field = kk_field_named(at->part, name);
    if (at->field == NULL || !kk_has_field(service, *at)) {
        return KAPASITE_NOT_FOUND;
    }
    return is_duration && at->field->unit != KK_UNIT_DURATION ? KAPASITE_ERR_INVALID : KAPASITE_OK;
}

kapasite_status kk_service_get(const kk_service *service, uint32_t part, uint32_t id,
                               const char *field, double *out) {
    kk_field_ref at = {part, id, NULL};
    const kapasite_status status =
        out != NULL ? find_field(service, field, false, &at) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        *out = kk_get_field(service, at);
    }
    return status;
}

static bool has_parts(const kk_service *model) {
    for (uint32_t part = KK_PART_TRAFFIC; part < KK_MODEL_LISTS; part++) {
        if (kk_count_of(model, part) != 0) {
            return true;
        }
    }
    return false;
}

kapasite_status kk_service_set(kk_service *service, uint32_t part, uint32_t id, const char *field,
                               double value) {
    kk_field_ref at = {part, id, NULL};
    kapasite_status status = find_field(service, field, false, &at);
    if (status != KAPASITE_OK) {
        return status;
    }
    if (part == KK_PART_SERVICE && has_parts(service)) {
        return KAPASITE_ERR_INVALID; /* their defaults were worked out from the old second */
    }
    status = kk_value_check(at.field, value, "").status;
    if (status == KAPASITE_OK) {
        kk_set_field(service, at, value);
    }
    return status;
}

kapasite_status kk_service_get_duration(const kk_service *service, uint32_t part, uint32_t id,
                                        const char *field, kk_duration *out) {
    kk_field_ref at = {part, id, NULL};
    const kapasite_status status =
        out != NULL ? find_field(service, field, true, &at) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        *out = *kk_duration_in(at.field, holder_of(service, at));
    }
    return status;
}

kapasite_status kk_service_set_duration(kk_service *service, uint32_t part, uint32_t id,
                                        const char *field, const kk_duration *duration) {
    kk_field_ref at = {part, id, NULL};
    kapasite_status status =
        duration != NULL ? find_field(service, field, true, &at) : KAPASITE_ERR_INVALID;
    if (status == KAPASITE_OK) {
        status = kk_duration_check(duration, at.field->duration_faults).status;
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_duration *kept = kk_duration_in(at.field, holder_of(service, at));
    *kept = *duration;
    kk_own_samples(service, kept);
    if (kapasite_arena_ok(&service->arena)) {
        kk_note_durations(kk_part_of(service, part, id), part);
    }
    return kk_memory_status(service);
}

kapasite_status kk_service_set_mix(kk_service *service, uint32_t traffic, const kk_mix_entry *mix,
                                   size_t count) {
    if (!kk_has_part(service, KK_PART_TRAFFIC, traffic) || count == 0) {
        return KAPASITE_ERR_INVALID;
    }
    uint64_t item = 0;
    const kapasite_status status = kk_mix_check(mix, count, &item).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_model_traffic *kept = kk_part_of(service, KK_PART_TRAFFIC, traffic);
    kept->given.operation = 0;
    kept->given.mix = kapasite_arena_copy(&service->arena, mix, count, sizeof *mix);
    kept->given.mix_count = count;
    return kk_memory_status(service);
}

kapasite_status kk_service_set_arrivals(kk_service *service, uint32_t traffic,
                                        const kk_arrival *arrivals, size_t count) {
    if (!kk_has_part(service, KK_PART_TRAFFIC, traffic) || count == 0) {
        return KAPASITE_ERR_INVALID;
    }
    kk_model_traffic *kept = kk_part_of(service, KK_PART_TRAFFIC, traffic);
    uint64_t item = 0;
    const kapasite_status status =
        kk_arrivals_check(arrivals, count, kk_can_choose(&kept->given), &item).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    choose_arrivals(kept, KK_TRAFFIC_REPLAYED);
    kept->given.arrivals = kapasite_arena_copy(&service->arena, arrivals, count, sizeof *arrivals);
    kept->given.arrival_count = count;
    return kk_memory_status(service);
}

kapasite_status kk_service_set_curve(kk_service *service, uint32_t traffic,
                                     const kk_rate_point *curve, size_t count) {
    if (!kk_has_part(service, KK_PART_TRAFFIC, traffic)) {
        return KAPASITE_ERR_INVALID;
    }
    uint64_t item = 0;
    const kapasite_status status = kk_curve_check(curve, count, &item).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    const kk_rate_point *copy = kapasite_arena_copy(&service->arena, curve, count, sizeof *curve);
    if (kk_memory_status(service) != KAPASITE_OK) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    kk_model_traffic *kept = kk_part_of(service, KK_PART_TRAFFIC, traffic);
    if (count != 0) {
        const bool is_paced = kept->given.kind == KK_TRAFFIC_PACED;
        choose_arrivals(kept, is_paced ? KK_TRAFFIC_PACED : KK_TRAFFIC_POISSON);
    }
    kept->given.curve = copy;
    kept->given.curve_count = count;
    kk_note_curve(kept);
    return KAPASITE_OK;
}

kapasite_status kk_service_set_policies(kk_service *service, uint32_t pool, uint32_t direction,
                                        const kk_scaling_policy *policies, size_t count) {
    if (!kk_has_part(service, KK_PART_POOL, pool) || direction > KK_SCALING_DOWN) {
        return KAPASITE_ERR_INVALID;
    }
    const kapasite_status status = kk_policies_check(policies, count).status;
    if (status != KAPASITE_OK) {
        return status;
    }
    kk_service_pool *kept = kk_part_of(service, KK_PART_POOL, pool);
    kk_scaling_rules *rules = direction == KK_SCALING_DOWN ? &kept->scale_down : &kept->scale_up;
    rules->policies = kapasite_arena_copy(&service->arena, policies, count, sizeof *policies);
    rules->policy_count = count;
    return kk_memory_status(service);
}

kapasite_status kk_service_scale_traffic(kk_service *service, uint32_t traffic, double factor) {
    if (!kk_has_part(service, traffic != 0 ? KK_PART_TRAFFIC : KK_PART_SERVICE, traffic) ||
        !(factor >= 0x1p-48 && factor <= 0x1p48)) {
        return KAPASITE_ERR_INVALID;
    }
    kk_scale_traffic(service, traffic, factor);
    return KAPASITE_OK;
}
