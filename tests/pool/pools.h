/* What the pool's suites share. Where times have units, a turn is 1 us. */
#ifndef KAPASITE_TESTS_POOLS_H
#define KAPASITE_TESTS_POOLS_H

#include "support/test.h"

#include <math.h>

#define MS 1e3
#define SECOND 1e6

#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        if (!(fabs((double)(value) - (double)(expected)) <= (tolerance))) {                        \
            fail_msg("%s is %.9g, not %.9g", #value, (double)(value), (double)(expected));         \
        }                                                                                          \
    } while (0)

static inline kk_duration fixed(double turns) {
    return (kk_duration){.mean = turns};
}

static inline kk_duration exponential(double mean) {
    return (kk_duration){.shape = KK_DURATION_EXPONENTIAL, .mean = mean};
}

static inline kk_pool_config paced_pool(uint64_t turns, uint64_t workers, double rate) {
    return (kk_pool_config){.struct_size = sizeof(kk_pool_config),
                            .turns = turns,
                            .workers = workers,
                            .arrival_rate = rate};
}

/* The first tenth is warm-up. */
static inline kk_pool_config poisson_pool(uint64_t seconds, uint64_t workers, double per_second,
                                          kk_duration call) {
    kk_pool_config config = paced_pool(seconds * 1000000, workers, per_second / SECOND);
    config.arrivals = KK_ARRIVALS_POISSON;
    config.warmup_turns = config.turns / 10;
    config.call = call;
    return config;
}

static inline kk_pool_config with_clients(kk_pool_config config, uint64_t clients) {
    config.arrivals = KK_ARRIVALS_CLOSED;
    config.arrival_rate = 0;
    config.clients = clients;
    return config;
}

static inline kk_pool_config with_queue(kk_pool_config config, uint64_t limit) {
    config.flags |= KK_POOL_QUEUE_LIMIT;
    config.queue_limit = limit;
    return config;
}

static inline kk_pool_config with_changes(kk_pool_config config, const kk_change *changes,
                                          size_t count) {
    config.changes = changes;
    config.change_count = count;
    config.change_size = sizeof *changes;
    return config;
}

static inline kk_pool_config published_pool(void) {
    kk_pool_config config = paced_pool(20000, 8, 3);
    config.flags = KK_POOL_REFERENCE_MODEL;
    config.work = fixed(1);
    config.call = fixed(20);
    config.dependency_rate = 2;
    return config;
}

static inline kk_change change_at(uint64_t time, uint32_t kind, double value) {
    return (kk_change){
        .struct_size = sizeof(kk_change), .time = time, .kind = kind, .value = value};
}

static inline kk_pool_sim *create(kk_pool_config config) {
    kk_pool_sim *sim = NULL;
    assert_ok(kk_pool_sim_create(&config, &sim));
    return sim;
}

static inline kk_pool_summary summary_of(const kk_pool_sim *sim) {
    kk_pool_summary summary;
    assert_ok(kk_pool_sim_summary(sim, &summary, sizeof summary));
    return summary;
}

static inline kk_pool_summary simulate(kk_pool_config config) {
    kk_pool_sim *sim = create(config);
    assert_ok(kk_pool_sim_run(sim));
    const kk_pool_summary summary = summary_of(sim);
    kk_pool_sim_destroy(sim);
    return summary;
}

static inline kk_pool_estimates replicate(kk_pool_config config, uint64_t runs) {
    const kk_study_options options = {.struct_size = sizeof options, .runs = runs};
    kk_pool_estimates estimates;
    assert_ok(kk_pool_replicate(&config, &options, &estimates, sizeof estimates));
    return estimates;
}

static inline void assert_conserved(const kk_pool_summary *s) {
    assert_int_equal(s->total_attempts, s->total_completed + s->total_rejected + s->total_dropped +
                                            s->queued + s->in_flight);
}

#endif
