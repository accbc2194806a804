#include "ttl/config.h"

#include "core/allocator.h"
#include "ttl/expiry/tracker.h"

enum {
    KNOWN_FLAGS =
        KB_TTL_MANUAL_CLOCK | KB_TTL_REFUSE_WHEN_FULL | KB_TTL_FIXED_HASH | KB_TTL_IGNORE_SIZE,
    KNOWN_PUT_FLAGS =
        KB_PUT_IF_ABSENT | KB_PUT_IF_PRESENT | KB_PUT_KEEP_TTL | KB_PUT_DEADLINE | KB_PUT_CHARGE,
    MAX_SAMPLE_SETTING = 1 << 20,
    MAX_ENTRY_OVERHEAD = 1 << 30,
};

static kapasite_fault check_expiry(const kb_ttl_config *config) {
    if (config->expiry >= KB_POLICIES) {
        return kapasite_unsupported("expiry: not a policy that this library knows");
    }
    if (config->sample_size > MAX_SAMPLE_SETTING) {
        return kapasite_invalid("sample_size: must be at most 2^20");
    }
    if (config->sample_rounds > MAX_SAMPLE_SETTING) {
        return kapasite_invalid("sample_rounds: must be at most 2^20");
    }
    if (!(config->sample_repeat_share >= 0 && config->sample_repeat_share <= 1)) {
        return kapasite_invalid("sample_repeat_share: must be a number from 0 to 1");
    }
    if (config->sample_period < 0) {
        return kapasite_invalid("sample_period: must not be negative");
    }
    return KAPASITE_NO_FAULT;
}

static kapasite_fault check(const kb_ttl_config *config) {
    if (config->reserved != 0 || config->reserved_pointer != NULL) {
        return kapasite_unsupported("reserved: must be 0, as must reserved_pointer");
    }
    if (config->entry_overhead > MAX_ENTRY_OVERHEAD) {
        return kapasite_invalid("entry_overhead: must be at most 2^30");
    }
    if (config->max_bytes != 0 && config->max_bytes < KB_MIN_MAX_BYTES) {
        return kapasite_invalid("max_bytes: must be at least 131072 (128 KiB), or 0 for no limit");
    }
    if (config->hash_seed != 0 && !(config->flags & KB_TTL_FIXED_HASH)) {
        return kapasite_invalid("hash_seed: needs the flag KB_TTL_FIXED_HASH");
    }
    if (config->clock != NULL && (config->flags & KB_TTL_MANUAL_CLOCK)) {
        return kapasite_invalid("clock: cannot be set together with KB_TTL_MANUAL_CLOCK");
    }
    const kapasite_fault fault = kapasite_allocator_check(config->allocator);
    return fault.text != NULL ? fault : check_expiry(config);
}

static uint64_t or_default(uint64_t value, uint64_t fallback) {
    return value != 0 ? value : fallback;
}

static void fill_defaults(kb_ttl_config *config) {
    config->sample_size = or_default(config->sample_size, 20);
    config->sample_rounds = or_default(config->sample_rounds, 16);
    config->sample_period = config->sample_period != 0 ? config->sample_period : 100;
    config->sample_repeat_share =
        config->sample_repeat_share != 0 ? config->sample_repeat_share : 0.25;
    config->max_entries = or_default(config->max_entries, KB_NO_LIMIT);
    config->max_bytes = or_default(config->max_bytes, KB_NO_LIMIT);
    config->max_charged_bytes = or_default(config->max_charged_bytes, KB_NO_LIMIT);
}

kapasite_fault kb_config_read(kb_ttl_config *config, const kb_ttl_config *given) {
    static const kb_ttl_config defaults = {.struct_size = sizeof defaults};
    kapasite_fault fault =
        kapasite_struct_in(config, sizeof *config, given != NULL ? given : &defaults,
                           KAPASITE_SIZE_THROUGH(kb_ttl_config, reserved_pointer), KNOWN_FLAGS);
    if (fault.text == NULL) {
        fault = check(config);
        fill_defaults(config);
    }
    return fault;
}

const char *kb_ttl_config_check(const kb_ttl_config *config) {
    kb_ttl_config copy;
    return kb_config_read(&copy, config).text;
}

/* Limits are read as the config that has nothing else. */
kapasite_fault kb_limits_read(kb_amounts *limits, const kb_ttl_limits *given) {
    kb_ttl_limits copy;
    kapasite_fault fault = kapasite_struct_in(
        &copy, sizeof copy, given, KAPASITE_SIZE_THROUGH(kb_ttl_limits, max_charged_bytes), 0);
    if (fault.text == NULL) {
        kb_ttl_config config = {.max_entries = copy.max_entries,
                                .max_bytes = copy.max_bytes,
                                .max_charged_bytes = copy.max_charged_bytes};
        fault = check(&config);
        fill_defaults(&config);
        *limits = kb_limits_of(&config);
    }
    return fault;
}

const char *kb_ttl_limits_check(const kb_ttl_limits *limits) {
    kb_amounts copy;
    return kb_limits_read(&copy, limits).text;
}

static kapasite_fault check_put(const kb_put_options *options) {
    const uint32_t flags = options->flags;
    if ((flags & KB_PUT_IF_ABSENT) && (flags & KB_PUT_IF_PRESENT)) {
        return kapasite_invalid("flags: KB_PUT_IF_ABSENT and KB_PUT_IF_PRESENT cannot both hold");
    }
    if (options->deadline != 0 && !(flags & KB_PUT_DEADLINE)) {
        return kapasite_invalid("deadline: needs the flag KB_PUT_DEADLINE");
    }
    if (options->charge != 0 && !(flags & KB_PUT_CHARGE)) {
        return kapasite_invalid("charge: needs the flag KB_PUT_CHARGE");
    }
    if (options->ttl != 0 && (flags & KB_PUT_DEADLINE)) {
        return kapasite_invalid("ttl: must be 0 with KB_PUT_DEADLINE");
    }
    const bool needs_ttl =
        !(flags & (KB_PUT_DEADLINE | KB_PUT_KEEP_TTL)) && options->stale_ttl == 0;
    if (options->ttl < 0 || (options->ttl == 0 && needs_ttl)) {
        return kapasite_invalid("ttl: must be at least 1, or KB_TTL_FOREVER");
    }
    if (options->stale_ttl < 0 || (options->stale_ttl != 0 && (flags & KB_PUT_KEEP_TTL))) {
        return kapasite_invalid(
            "stale_ttl: must not be negative, and must be 0 with KB_PUT_KEEP_TTL");
    }
    return KAPASITE_NO_FAULT;
}

kapasite_fault kb_put_options_read(kb_put_options *options, const kb_put_options *given) {
    const kapasite_fault fault =
        kapasite_struct_in(options, sizeof *options, given,
                           KAPASITE_SIZE_THROUGH(kb_put_options, charge), KNOWN_PUT_FLAGS);
    return fault.text != NULL ? fault : check_put(options);
}

const char *kb_put_options_check(const kb_put_options *options) {
    kb_put_options copy;
    return kb_put_options_read(&copy, options).text;
}

kapasite_status kb_check_conditions(uint32_t conditions) {
    const uint32_t comparisons = KB_IF_LATER | KB_IF_EARLIER;
    if ((conditions & ~(KB_IF_NO_TTL | KB_IF_HAS_TTL | comparisons)) != 0) {
        return KAPASITE_ERR_UNSUPPORTED;
    }
    const bool contradictory = (conditions & comparisons) == comparisons ||
                               ((conditions & KB_IF_NO_TTL) && conditions != KB_IF_NO_TTL);
    return contradictory ? KAPASITE_ERR_INVALID : KAPASITE_OK;
}
