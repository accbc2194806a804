#include "ttl/expiry/policies.h"

extern const kb_policy kb_ordered_policy, kb_sampled_policy, kb_lazy_policy, kb_redis_policy;

const kb_policy *kb_policy_for(uint32_t expiry) {
    static const kb_policy *const policies[] = {
        [KB_EXPIRY_ORDERED] = &kb_ordered_policy,
        [KB_EXPIRY_SAMPLED] = &kb_sampled_policy,
        [KB_EXPIRY_LAZY] = &kb_lazy_policy,
        [KB_EXPIRY_REDIS] = &kb_redis_policy,
    };
    return expiry < sizeof policies / sizeof(const kb_policy *) ? policies[expiry] : NULL;
}
