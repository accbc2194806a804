/* Seeded traffic of every kind, over few enough keys that they meet. */
#ifndef KAPASITE_TESTS_REPLAY_TRAFFIC_H
#define KAPASITE_TESTS_REPLAY_TRAFFIC_H

#include "support/test.h"

enum {
    TRAFFIC_KEYS = 120,
    TRAFFIC_DATABASES = 2
};

typedef struct traffic {
    uint64_t random;
    int64_t now;
    uint32_t key; /* the latest operation points here */
} traffic;

static inline uint32_t next_kind(traffic *flow) {
    static const uint32_t kinds[] = {KB_OP_READ,    KB_OP_READ,  KB_OP_READ,   KB_OP_WRITE,
                                     KB_OP_WRITE,   KB_OP_WRITE, KB_OP_APPEND, KB_OP_INCREMENT,
                                     KB_OP_SET_TTL, KB_OP_DELETE};
    const uint64_t draw = test_below(&flow->random, 1000);
    return draw == 0 ? KB_OP_FLUSH_ALL : draw == 1 ? KB_OP_FLUSH_DATABASE : kinds[draw % 10];
}

static inline kb_operation next_operation(traffic *flow) {
    static const int64_t ttls[] = {0, 1, 15, 16, 17, 300, 2500, 9000, 90000, KB_TTL_FOREVER};
    static const uint32_t conditions[] = {0, 0, KB_PUT_IF_ABSENT, KB_PUT_IF_PRESENT,
                                          KB_PUT_KEEP_TTL};
    const uint64_t longest_gap = test_below(&flow->random, 300) != 0 ? 12 : 20000;
    flow->now += (int64_t)test_below(&flow->random, longest_gap);
    flow->key = (uint32_t)test_below(&flow->random, TRAFFIC_KEYS);
    kb_operation made = {.kind = next_kind(flow), .key = &flow->key, .key_size = sizeof flow->key};
    made.database = (uint32_t)test_below(&flow->random, TRAFFIC_DATABASES);
    made.value_bytes = test_below(&flow->random, 200);
    made.ttl = ttls[test_below(&flow->random, COUNT_OF(ttls))];
    if (made.kind == KB_OP_WRITE) {
        made.conditions = conditions[test_below(&flow->random, COUNT_OF(conditions))];
    }
    return made;
}

static inline kb_replay_config every_policy(uint32_t flags) {
    static const kb_replay_policy policies[] = {{.expiry = KB_EXPIRY_LAZY},
                                                {.expiry = KB_EXPIRY_SAMPLED},
                                                {.expiry = KB_EXPIRY_REDIS},
                                                {.expiry = KB_EXPIRY_ORDERED}};
    return (kb_replay_config){.struct_size = sizeof(kb_replay_config),
                              .flags = flags | KB_REPLAY_DATABASES,
                              .policies = policies,
                              .policy_count = COUNT_OF(policies),
                              .policy_size = sizeof policies[0]};
}

#endif
