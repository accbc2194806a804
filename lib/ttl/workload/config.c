#include "ttl/workload/config.h"

#include <string.h>

enum {
    KNOWN_FLAGS = KB_WORKLOAD_CENSUS | KB_WORKLOAD_CHARGE_ONLY,
    MAX_CLASSES = 256
};

static bool read_class(const kb_workload_config *workload, size_t i, kb_key_class *key_class) {
    const size_t size = (size_t)workload->class_size;
    const unsigned char *given = (const unsigned char *)workload->classes + i * size;
    const bool known = kapasite_copy_known(key_class, sizeof *key_class, given, size);
    key_class->prefix = key_class->prefix != NULL ? key_class->prefix : "";
    return known && key_class->reserved == NULL;
}

kb_key_class kb_workload_class(const kb_workload_config *workload, size_t i) {
    kb_key_class key_class;
    read_class(workload, i, &key_class);
    return key_class;
}

static bool is_within(double value, double most) {
    return value >= 0 && value <= most;
}

static kapasite_fault check_each_class(const kb_workload_config *workload) {
    double shares = 0;
    for (size_t i = 0; i < workload->class_count; i++) {
        kb_key_class key_class;
        if (!read_class(workload, i, &key_class)) {
            return kapasite_unsupported("classes: a field is set that needs a newer library");
        }
        if (strlen(key_class.prefix) > KB_MAX_PREFIX_SIZE) {
            return kapasite_invalid("classes: a prefix is longer than 200 bytes");
        }
        if (key_class.ttl <= 0) {
            return kapasite_invalid("classes: a ttl must be at least 1, or KB_TTL_FOREVER");
        }
        if (!is_within(key_class.share, 1)) {
            return kapasite_invalid("classes: a share must be a number from 0 to 1");
        }
        shares += key_class.share;
    }
    return shares > 1 - 1e-6 && shares < 1 + 1e-6
               ? KAPASITE_NO_FAULT
               : kapasite_invalid("classes: the shares must add up to 1");
}

static kapasite_fault check_classes(const kb_workload_config *workload) {
    if (workload->classes == NULL) {
        return kapasite_invalid("classes: at least one is required");
    }
    if (workload->class_count == 0 || workload->class_count > MAX_CLASSES) {
        return kapasite_invalid("class_count: must be from 1 to 256");
    }
    if (workload->class_size < KAPASITE_SIZE_THROUGH(kb_key_class, share) ||
        workload->class_size > KAPASITE_MAX_STRUCT_SIZE) {
        return kapasite_invalid("class_size: must be set to sizeof(kb_key_class)");
    }
    return check_each_class(workload);
}

static kapasite_fault check(const kb_workload_config *workload) {
    if (workload->turns == 0 || workload->turns > UINT64_C(1) << 40) {
        return kapasite_invalid("turns: must be from 1 to 2^40");
    }
    if (!is_within(workload->puts_per_turn * (double)workload->turns, 0x1p31)) {
        return kapasite_invalid("puts_per_turn: must be 0 or more, for at most 2^31 puts in all");
    }
    if (!is_within(workload->gets_per_turn * (double)workload->turns, 0x1p48)) {
        return kapasite_invalid("gets_per_turn: must be 0 or more, for at most 2^48 gets in all");
    }
    if (workload->key_digits > KB_MAX_KEY_DIGITS) {
        return kapasite_invalid("key_digits: must be at most 20");
    }
    if (workload->value_size > KB_MAX_VALUE_SIZE) {
        return kapasite_invalid("value_size: must be at most 1 GiB");
    }
    if (!is_within(workload->hot_share, 1)) {
        return kapasite_invalid("hot_share: must be a number from 0 to 1");
    }
    if (workload->hot_share > 0 && workload->hot_window == 0) {
        return kapasite_invalid("hot_window: must be at least 1 when hot_share is set");
    }
    return check_classes(workload);
}

kapasite_fault kb_workload_read(kb_workload_config *workload, const kb_workload_config *given) {
    const kapasite_fault fault =
        kapasite_struct_in(workload, sizeof *workload, given,
                           KAPASITE_SIZE_THROUGH(kb_workload_config, class_size), KNOWN_FLAGS);
    return fault.text != NULL ? fault : check(workload);
}

const char *kb_workload_config_check(const kb_workload_config *workload) {
    kb_workload_config copy;
    return kb_workload_read(&copy, workload).text;
}
