#include "sim/pool/config/change.h"

#include "model/duration.h"

#include <string.h>

#define FIRST_CHANGE_SIZE KAPASITE_SIZE_THROUGH(kk_change, duration)

static kapasite_fault check_whole(double value, double most, const char *text) {
    const kapasite_fault fault = kk_number_check(value, most, text);
    if (fault.text == NULL && (value == 0 || value != (double)(uint64_t)value)) {
        return kapasite_invalid(text);
    }
    return fault;
}

static kapasite_fault check_value(const kk_change *change) {
    switch (change->kind) {
    case KK_CHANGE_ARRIVAL_RATE:
    case KK_CHANGE_DEPENDENCY_RATE:
        if (change->value == 0) {
            return kapasite_invalid("value: must be above 0; none and no limit are other kinds");
        }
        return kk_rate_check(change->value, "value: must be a rate from 2^-48 to 2^20 a turn");
    case KK_CHANGE_WORKERS:
    case KK_CHANGE_DEPENDENCY_SLOTS:
        return check_whole(change->value, KK_MAX_COUNT,
                           "value: must be a whole number from 1 to 2^24");
    case KK_CHANGE_OUTAGE:
        return check_whole(change->value, (double)KK_MAX_TURNS,
                           "value: an outage lasts a whole number of turns, from 1 to 2^48");
    case KK_CHANGE_NO_ARRIVALS:
    case KK_CHANGE_UNLIMITED_SLOTS:
    case KK_CHANGE_UNLIMITED_RATE:
    case KK_CHANGE_CALL:
        return change->value != 0 ? kapasite_invalid("value: must be 0 for this kind of change")
                                  : KAPASITE_NO_FAULT;
    case 0:
        return kapasite_invalid("kind: must be set");
    default:
        return kapasite_unsupported("kind: is unknown, or needs a newer library");
    }
}

static kapasite_fault read_alone(kk_change *change, const kk_change *given) {
    kapasite_fault fault = kapasite_struct_in(change, sizeof *change, given, FIRST_CHANGE_SIZE, 0);
    if (fault.text != NULL) {
        return fault;
    }
    if (change->target != 0) {
        return kapasite_unsupported("target: must be 0; other targets need a newer library");
    }
    if (change->time > KK_MAX_TURNS) {
        return kapasite_past_limit("time: must be at most 2^48");
    }
    fault = kk_duration_check(&change->duration, KK_DURATION_TEXTS("duration"));
    if (fault.text == NULL) {
        fault = check_value(change);
    }
    if (fault.text == NULL && change->kind != KK_CHANGE_CALL &&
        !kk_duration_is_unset(&change->duration)) {
        return kapasite_invalid("duration: must be all zeros for this kind of change");
    }
    return fault;
}

kapasite_fault kk_change_read(kk_change *change, const kk_change *given,
                              const kk_pool_config *config) {
    const kapasite_fault fault = read_alone(change, given);
    if (fault.text != NULL) {
        return fault;
    }
    if ((config->flags & KK_POOL_REFERENCE_MODEL) != 0) {
        return kapasite_invalid("kind: the reference model takes no changes");
    }
    if (config->arrivals == KK_ARRIVALS_CLOSED &&
        (change->kind == KK_CHANGE_ARRIVAL_RATE || change->kind == KK_CHANGE_NO_ARRIVALS)) {
        return kapasite_invalid("kind: closed arrivals have no rate to change");
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kk_listed_change_check(const kk_pool_config *config, size_t index) {
    const uint64_t stride = config->change_size;
    if (config->changes == NULL) {
        return kapasite_invalid("changes: is NULL, but change_count is not 0");
    }
    if (stride < FIRST_CHANGE_SIZE || stride > KAPASITE_MAX_STRUCT_SIZE || stride % 8 != 0) {
        return kapasite_invalid("change_size: must be set to sizeof(kk_change)");
    }
    const void *element = (const unsigned char *)config->changes + index * (size_t)stride;
    uint32_t struct_size = 0;
    memcpy(&struct_size, element, sizeof struct_size);
    if (struct_size != stride) {
        return kapasite_invalid("struct_size: each of changes must have change_size as its own");
    }
    kk_change change;
    return kk_change_read(&change, element, config);
}

kk_change kk_change_at(const kk_pool_config *config, size_t index) {
    kk_change change;
    const unsigned char *listed = (const unsigned char *)config->changes;
    kapasite_copy_known(&change, sizeof change, listed + index * (size_t)config->change_size,
                        (size_t)config->change_size);
    return change;
}

const char *kk_change_check(const kk_change *change) {
    kk_change local;
    return read_alone(&local, change).text;
}
