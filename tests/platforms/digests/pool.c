/* Studies of pools that choose their own lengths, which rest on more arithmetic than a run does. */
#include "platforms/mix.h"

/* By the seed: M/M/c, a heavy tail, an outage with retries, and closed clients. */
static kk_pool_config pool_for(uint64_t seed, const kk_change *outage) {
    kk_pool_config config = {.struct_size = sizeof config,
                             .arrivals = KK_ARRIVALS_POISSON,
                             .arrival_rate = 0.003,
                             .workers = 8,
                             .call = {.shape = KK_DURATION_EXPONENTIAL, .mean = 2000},
                             .seed = seed};
    if (seed % 4 == 1) {
        config.call = (kk_duration){.shape = KK_DURATION_LOGNORMAL, .mean = 2000, .sigma = 1.2};
    } else if (seed % 4 == 2) {
        config.timeout.mean = 50000;
        config.retries = 1;
        config.changes = outage;
        config.change_size = sizeof *outage;
        config.change_count = 1;
    } else if (seed % 4 == 3) {
        config.arrivals = KK_ARRIVALS_CLOSED;
        config.arrival_rate = 0;
        config.clients = 60;
        config.think.mean = 18000;
    }
    return config;
}

static uint64_t pool_study_digest(uint64_t seed) {
    const kk_change outage = {
        .struct_size = sizeof outage, .kind = KK_CHANGE_OUTAGE, .time = 200000, .value = 20000};
    const kk_pool_config config = pool_for(seed, &outage);
    const kk_pool_target target = {.struct_size = sizeof target, .limit = 30000};
    const kk_study_options options = {.struct_size = sizeof options,
                                      .flags = KK_STUDY_AUTO_LENGTH | KK_STUDY_AUTO_WARMUP,
                                      .effort = 0.002};
    kk_pool_estimates estimates;
    kk_findings findings;
    kk_pool_sizing sizing;
    kk_pool_headroom room;
    OK(kk_pool_measure(&config, &options, &estimates, sizeof estimates, &findings,
                       sizeof findings));
    OK(kk_pool_size(&config, &target, &options, &sizing, sizeof sizing));
    OK(kk_pool_capacity(&config, &target, &options, &room, sizeof room));
    uint64_t digest = 0;
    mix(&digest, findings.flags | findings.doubts << 8 | sizing.doubts << 16 | room.doubts << 24);
    MIX_FIELDS(&digest, estimates, runs, wait_max);
    MIX_FIELDS(&digest, findings, turns, spell_goodput);
    MIX_FIELDS(&digest, sizing, workers, overdue);
    MIX_FIELDS(&digest, room, factor, runs);
    return digest;
}

int main(void) {
    print_digests("pool study", pool_study_digest, 8);
    return 0;
}
