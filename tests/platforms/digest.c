#include "digest.h"
#include "mix.h"

static void mix_removal(void *digest, const kb_entry *entry) {
    mix(digest, entry->cause);
    MIX_FIELDS(digest, *entry, deadline, charge);
}

/* The seed picks the policy, and whether there is a limit to evict at. */
static kb_ttl_store *store_for(uint64_t seed, void *digest) {
    const kb_ttl_config config = {
        .struct_size = sizeof config,
        .flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH,
        .expiry = (uint32_t)(seed % 3),
        .max_entries = seed % 2 * 1500,
        .hash_seed = seed,
        .seed = seed,
        .on_removal = mix_removal,
        .removal_context = digest,
    };
    kb_ttl_store *store = NULL;
    OK(kb_ttl_store_create(&config, &store));
    return store;
}

static uint64_t store_workload(uint64_t seed) {
    const kb_key_class classes[] = {
        {.prefix = "s:", .ttl = 30, .share = 0.7},
        {.prefix = "a-prefix-long-enough-for-the-other-hash:", .ttl = 700, .share = 0.3},
    };
    const kb_workload_config workload = {
        .struct_size = sizeof workload,
        .flags = KB_WORKLOAD_CENSUS,
        .turns = 1000,
        .puts_per_turn = 12.3,
        .gets_per_turn = 20.7,
        .value_size = 40,
        .hot_window = 500,
        .hot_share = 0.8,
        .seed = seed,
        .classes = classes,
        .class_count = 2,
        .class_size = sizeof classes[0],
    };
    uint64_t digest = 0;
    kb_ttl_store *store = store_for(seed, &digest);
    kb_turn_iter *iter = NULL;
    OK(kb_turn_iter_create(store, &workload, 50, &iter));
    for (int i = 0; i < 20; i++) {
        kb_turn_stats row;
        OK(kb_turn_iter_next(iter, &row, sizeof row));
        /* Allocated bytes are left out, since they depend on the size of a pointer. */
        MIX_FIELDS(&digest, row, turn, held_bytes);
        MIX_FIELDS(&digest, row, dead_entries, dead_bytes);
    }
    kb_turn_iter_destroy(iter);
    kb_ttl_store_destroy(store);
    return digest;
}

static kk_duration duration_for(uint64_t seed) {
    static const double samples[] = {3.5, 11, 12.25, 19, 61.7};
    const kk_duration shapes[] = {
        {.shape = KK_DURATION_FIXED, .mean = 20.3},
        {.shape = KK_DURATION_UNIFORM, .low = 5, .high = 37},
        {.shape = KK_DURATION_EXPONENTIAL, .mean = 21},
        {.shape = KK_DURATION_LOGNORMAL, .mean = 22, .sigma = 0.9},
        {.shape = KK_DURATION_SAMPLES, .samples = samples, .sample_count = 5},
    };
    return shapes[seed % 5];
}

/* The seed picks the arrivals, the durations' shapes and the queue's order. */
static kk_pool_config pool_for(uint64_t seed) {
    const uint32_t arrivals = (uint32_t)(seed % 3);
    kk_pool_config config = {
        .struct_size = sizeof config,
        .flags = KK_POOL_QUEUE_LIMIT | KK_POOL_DROP_ABANDONED,
        .arrivals = arrivals,
        .queue_order = (uint32_t)(seed % 2),
        .turns = 10000,
        .warmup_turns = 1000,
        .workers = 8,
        .cores = 7,
        .queue_limit = 30,
        .work = duration_for(seed + 1),
        .call = duration_for(seed),
        .dependency_slots = 6,
        .dependency_rate = 0.31,
        .timeout = {.mean = 170},
        .retries = 2,
        .backoff = {.mean = 13},
        .backoff_jitter = 0.5,
        .seed = seed,
    };
    if (arrivals == KK_ARRIVALS_CLOSED) {
        config.clients = 12;
        config.think = duration_for(seed + 2);
    } else {
        config.arrival_rate = 0.17;
    }
    return config;
}

static uint64_t pool_rows(uint64_t seed) {
    const kk_pool_config config = pool_for(seed);
    const kk_change outage = {
        .struct_size = sizeof outage, .kind = KK_CHANGE_OUTAGE, .time = 4000, .value = 600};
    uint64_t digest = 0;
    kk_pool_sim *sim = NULL;
    kk_turn_iter *iter = NULL;
    OK(kk_pool_sim_create(&config, &sim));
    OK(kk_pool_sim_schedule(sim, &outage));
    OK(kk_turn_iter_create(sim, 1000, &iter));
    for (int i = 0; i < 10; i++) {
        kk_turn_stats row;
        OK(kk_turn_iter_next(iter, &row, sizeof row));
        MIX_FIELDS(&digest, row, turn, wait_max);
    }
    kk_turn_iter_destroy(iter);
    kk_pool_sim_destroy(sim);
    return digest;
}

static const kk_study_options three_runs = {.struct_size = sizeof three_runs, .runs = 3};

static uint64_t pool_replication(uint64_t seed) {
    const kk_pool_config config = pool_for(seed);
    kk_pool_estimates estimates;
    OK(kk_pool_replicate(&config, &three_runs, &estimates, sizeof estimates));
    uint64_t digest = estimates.flags;
    MIX_FIELDS(&digest, estimates, runs, wait_max);
    return digest;
}

static uint64_t pool_diagnosis(uint64_t seed) {
    const kk_pool_config config = pool_for(seed);
    kk_pool_diagnosis diagnosis;
    OK(kk_pool_diagnose(&config, NULL, &diagnosis, sizeof diagnosis));
    uint64_t digest = diagnosis.verdict;
    MIX_FIELDS(&digest, diagnosis, turns, nonblocking);
    return digest;
}

static uint64_t pool_sizing(uint64_t seed) {
    const kk_pool_config config = pool_for(seed);
    const kk_pool_target target = {.struct_size = sizeof target, .quantile = 0.9, .limit = 120};
    kk_pool_sizing sizing;
    OK(kk_pool_size(&config, &target, &three_runs, &sizing, sizeof sizing));
    uint64_t digest = sizing.obstacle;
    MIX_FIELDS(&digest, sizing, workers, without_limits);
    return digest;
}

const digest_part digest_parts[DIGEST_PART_COUNT] = {
    {"store workload", store_workload},     {"pool rows", pool_rows},
    {"pool replication", pool_replication}, {"pool diagnosis", pool_diagnosis},
    {"pool sizing", pool_sizing},
};
