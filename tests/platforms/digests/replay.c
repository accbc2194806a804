/* A replay and a sampled sizing of seeded traffic, under each eviction and footprint. */
#include "platforms/mix.h"

static void play(kb_replay *replay, kb_sizer *sizer, uint64_t random) {
    for (int64_t now = 0; now < 20000; now++) {
        mix(&random, 1);
        const uint64_t key = (random >> 20) % (1 + (random >> 44) % 8000);
        const kb_operation made = {.kind = now % 4 == 0 ? KB_OP_WRITE : KB_OP_READ,
                                   .key = &key,
                                   .key_size = sizeof key,
                                   .value_bytes = key % 700,
                                   .ttl = 500 + (int64_t)key};
        OK(kb_replay_step(replay, now, &made, 1, sizeof made));
        OK(kb_sizer_step(sizer, now, &made, 1, sizeof made));
    }
}

static uint64_t replay_digest(uint64_t seed) {
    const kb_replay_policy policy = {.expiry = (uint32_t)seed % 4};
    const kb_replay_config config = {.struct_size = sizeof config,
                                     .flags = KB_REPLAY_REFILL | KB_REPLAY_INFER,
                                     .eviction = (uint32_t)seed / 2 % 2,
                                     .footprint = (uint32_t)seed % 4,
                                     .max_entries = 400,
                                     .seed = seed,
                                     .policies = &policy,
                                     .policy_count = 1,
                                     .policy_size = sizeof policy};
    const kb_sizer_config sizing = {.struct_size = sizeof sizing,
                                    .flags = seed % 2 != 0 ? KB_SIZER_WARM : 0,
                                    .eviction = config.eviction,
                                    .footprint = config.footprint,
                                    .sample_after = 5000,
                                    .seed = seed};
    kb_replay *replay = NULL;
    kb_sizer *sizer = NULL;
    OK(kb_replay_create(&config, &replay));
    OK(kb_sizer_create(&sizing, &sizer));
    play(replay, sizer, seed);
    kb_replay_stats stats;
    kb_size_point point;
    OK(kb_replay_read(replay, 0, &stats, sizeof stats));
    OK(kb_sizer_solve(sizer, 0.1, &point, sizeof point));
    kb_replay_destroy(replay);
    kb_sizer_destroy(sizer);
    uint64_t digest = 0;
    MIX_FIELDS(&digest, stats, now, traced_hits);
    MIX_FIELDS(&digest, point, memory_bytes, doubts);
    return digest;
}

int main(void) {
    print_digests("replay", replay_digest, 4);
    return 0;
}
