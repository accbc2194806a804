#include "replay/config.h"

#include "core/allocator.h"

enum {
    KNOWN_REPLAY_FLAGS = KB_REPLAY_REFILL | KB_REPLAY_DATABASES | KB_REPLAY_INFER,
    MOST_REPLAY_OVERHEAD = 1 << 30
};

kapasite_fault kb_replay_check_cache(const kb_replay_config *config) {
    const kb_footprint_model *footprint = kb_footprint_model_of(config->footprint);
    if (config->eviction > KB_EVICTION_LRU) {
        return kapasite_unsupported("eviction: is unknown, or needs a newer library");
    }
    if (footprint == NULL) {
        return kapasite_unsupported("footprint: is unknown, or needs a newer library");
    }
    if (config->reserved_pointer != NULL) {
        return kapasite_unsupported("reserved_pointer: must be NULL");
    }
    if (config->entry_overhead > MOST_REPLAY_OVERHEAD) {
        return kapasite_invalid("entry_overhead: must be at most 2^30");
    }
    if (config->max_bytes != 0 && config->max_bytes <= footprint->fixed_bytes) {
        return kapasite_invalid("max_bytes: must be above the footprint's fixed cost");
    }
    if (config->fixed_ttl < 0 || config->max_ttl < 0) {
        return kapasite_invalid(config->fixed_ttl < 0 ? "fixed_ttl: must not be negative"
                                                      : "max_ttl: must not be negative");
    }
    if (config->sweep_period < 0 || config->sweep_period > KB_MOST_TRACE_TIME) {
        return kapasite_invalid("sweep_period: must be from 0 to 2^60");
    }
    return kapasite_allocator_check(config->allocator);
}

static kapasite_fault read_policy(kb_replay_policy *policy, const kb_replay_config *config,
                                  size_t index) {
    const size_t size = (size_t)config->policy_size;
    const unsigned char *given = (const unsigned char *)config->policies + index * size;
    if (!kapasite_copy_known(policy, sizeof *policy, given, size) || policy->reserved != 0 ||
        policy->expiry > KB_EXPIRY_REDIS) {
        return kapasite_unsupported("policies: one is unknown, or needs a newer library");
    }
    const kb_ttl_config store = {
        .struct_size = sizeof store, .expiry = policy->expiry, .sample_size = policy->sample_size};
    const char *fault = kb_ttl_config_check(&store);
    return fault != NULL ? kapasite_invalid(fault) : KAPASITE_NO_FAULT;
}

static kapasite_fault read_policies(kb_replay_config *config, kb_replay_policy *policies) {
    if (config->policy_count == 0) {
        policies[config->policy_count++] = (kb_replay_policy){.expiry = KB_EXPIRY_ORDERED};
        return KAPASITE_NO_FAULT;
    }
    if (config->policies == NULL || config->policy_count > KB_MAX_REPLAY_POLICIES) {
        return kapasite_invalid("policy_count: must be at most 16, and 0 with no policies");
    }
    if (config->policy_size < sizeof *policies || config->policy_size > KAPASITE_MAX_STRUCT_SIZE) {
        return kapasite_invalid("policy_size: must be set to the sizeof of a policy");
    }
    kapasite_fault fault = KAPASITE_NO_FAULT;
    for (size_t i = 0; i < config->policy_count && fault.text == NULL; i++) {
        fault = read_policy(&policies[i], config, i);
    }
    return fault;
}

kapasite_fault kb_replay_config_read(kb_replay_config *config,
                                     kb_replay_policy policies[KB_MAX_REPLAY_POLICIES],
                                     const kb_replay_config *given) {
    const kb_replay_config usual = {.struct_size = sizeof usual};
    kapasite_fault fault = kapasite_struct_in(
        config, sizeof *config, given != NULL ? given : &usual,
        KAPASITE_SIZE_THROUGH(kb_replay_config, reserved_pointer), KNOWN_REPLAY_FLAGS);
    fault = fault.text != NULL ? fault : kb_replay_check_cache(config);
    return fault.text != NULL ? fault : read_policies(config, policies);
}

const char *kb_replay_config_check(const kb_replay_config *config) {
    kb_replay_config copy;
    kb_replay_policy policies[KB_MAX_REPLAY_POLICIES];
    return kb_replay_config_read(&copy, policies, config).text;
}

kb_intake kb_intake_for(const kb_replay_config *config) {
    return (kb_intake){.footprint = kb_footprint_model_of(config->footprint),
                       .entry_overhead = config->entry_overhead,
                       .seed = config->seed};
}
