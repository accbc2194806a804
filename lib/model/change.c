#include "model/change.h"

#include "model/checks.h"

#include <math.h>

typedef struct incident_rule {
    uint32_t part;
    bool has_end;
    double least, most; /* of its value */
    const char *text;
} incident_rule;

/* By kind. */
static const incident_rule incidents[] = {
    [KK_SERVICE_OUTAGE] = {KK_PART_POOL, true, 0, 0, "value: must be 0 for an outage"},
    [KK_SERVICE_SLOW] = {KK_PART_POOL, true, 0x1p-1022, 0x1p20,
                         "value: must be a factor above 0, up to 2^20"},
    [KK_SERVICE_FLUSH] = {KK_PART_CACHE, false, 0, 0, "value: must be 0 for a flush"},
    [KK_SERVICE_CRASH] = {KK_PART_POOL, true, 0, 0, "value: must be 0 for a crash"},
    [KK_SERVICE_HANG] = {KK_PART_POOL, true, 0, 0, "value: must be 0 for a hang"},
    [KK_SERVICE_ROLLOUT] = {KK_PART_POOL, false, 0, 0, "value: must be 0 for a rollout"},
};

#define USUAL_ROLLOUT_SHARE 0.25
#define A_PORTION "must be a count up to 2^18, or else a share from 0 to 1"

static bool is_portion(kk_portion portion) {
    return portion.count <= KK_MAX_REPLICAS && portion.share >= 0 && portion.share <= 1 &&
           (portion.count == 0 || portion.share == 0);
}

static kapasite_fault read_portions(kk_service_change *change) {
    const uint32_t kind = change->kind;
    const bool strikes =
        kind == KK_SERVICE_SLOW || kind == KK_SERVICE_CRASH || kind == KK_SERVICE_HANG;
    const bool has_pace = !kk_is_none(change->surge) || !kk_is_none(change->unavailable);
    const kapasite_fault faults[] = {
        kk_invalid_if(!is_portion(change->replicas), "replicas: " A_PORTION),
        kk_invalid_if(!is_portion(change->surge), "surge: " A_PORTION),
        kk_invalid_if(!is_portion(change->unavailable), "unavailable: " A_PORTION),
        kk_invalid_if(!strikes && !kk_is_none(change->replicas),
                      "replicas: is only for a crash, a hang or a slow spell"),
        kk_invalid_if(kind != KK_SERVICE_ROLLOUT && has_pace,
                      "surge: it and unavailable are only for a rollout"),
    };
    if (kind == KK_SERVICE_ROLLOUT && !has_pace) {
        change->surge.share = change->unavailable.share = USUAL_ROLLOUT_SHARE;
    }
    return KK_FIRST_FAULT(faults);
}

static kapasite_fault check_incident(const kk_service_change *change) {
    if (change->kind >= sizeof incidents / sizeof *incidents ||
        incidents[change->kind].text == NULL) {
        return kapasite_unsupported("kind: is unknown, or needs a newer library");
    }
    const incident_rule *rule = &incidents[change->kind];
    const kapasite_fault faults[] = {
        kk_invalid_if(!rule->has_end && change->until != 0,
                      "until: is not for a flush or a rollout"),
        kk_invalid_if(rule->most == 0 && change->value != 0, rule->text),
        kk_number_check(change->value, rule->most, rule->text),
        kk_invalid_if(change->value < rule->least, rule->text),
    };
    return KK_FIRST_FAULT(faults);
}

/* Afterwards the value is as the field's member keeps it, unless a flag lifts that limit. */
static kapasite_fault read_setting(kk_service_change *change, const kk_field *field) {
    static const char text[] = "value: is not one that the field takes";
    if (field->is_limit && field->flag == 0 && change->value == (double)INFINITY) {
        change->value = 0;
    }
    if (change->value == 0) {
        change->value = field->usual;
        return kk_invalid_if(change->kind == KK_SERVICE_SET_KEYS, text);
    }
    const kapasite_fault faults[] = {
        kk_value_check(field, change->value, text),
        kk_invalid_if(field->unit == KK_UNIT_DURATION && change->value != floor(change->value),
                      text),
    };
    return KK_FIRST_FAULT(faults);
}

kapasite_fault kk_service_change_read(kk_service_change *change, const kk_service_change *given) {
    const kapasite_fault fault = kapasite_struct_in(
        change, sizeof *change, given, KAPASITE_SIZE_THROUGH(kk_service_change, value), 0);
    if (fault.text != NULL) {
        return fault;
    }
    const kk_field *field = kk_field_changed_by(change->kind);
    const kapasite_fault faults[] = {
        kk_invalid_if(change->kind == 0, "kind: is required"),
        field != NULL ? read_setting(change, field) : check_incident(change),
        read_portions(change),
        kk_count_check(change->time, 0, KK_MAX_TURNS, "time: must be at most 2^48 turns"),
        kk_count_check(change->until, change->until != 0 ? change->time + 1 : 0, KK_MAX_TURNS,
                       "until: must be after the change's time, up to 2^48 turns"),
    };
    return KK_FIRST_FAULT(faults);
}

uint32_t kk_part_changed_by(const kk_service_change *change) {
    const kk_field *field = kk_field_changed_by(change->kind);
    if (field == NULL) {
        return incidents[change->kind].part;
    }
    return field->holder == KK_CALL_OPTIONS ? KK_PART_TRAFFIC : field->holder;
}

void kk_change_part(void *part, const kk_service_change *change) {
    const kk_field *field = kk_field_changed_by(change->kind);
    if (field != NULL) {
        kk_field_store(field, kk_holder_in(part, kk_part_changed_by(change), field), change->value);
    }
}

/* A share that was typed in decimals may be a hair off the whole number that it means. */
uint64_t kk_portion_of(kk_portion portion, uint64_t replicas, bool rounds_up) {
    const double part = portion.share * (double)replicas;
    return portion.count +
           (uint64_t)(rounds_up ? ceil(part * (1 - 1e-9)) : floor(part * (1 + 1e-9)));
}
