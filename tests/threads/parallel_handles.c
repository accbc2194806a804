/* Separate handles share nothing: in parallel they give the results that they give alone, and
 * ThreadSanitizer sees no race. */
#include "platforms/digest.h"
#include "support/test.h"

#include <pthread.h>

enum {
    THREADS = 6
};

typedef struct job {
    kk_task_fn task;
    void *batch;
    uint64_t index;
} job;

static void *run_job(void *argument) {
    const job *mine = argument;
    mine->task(mine->batch, mine->index);
    return NULL;
}

/* A kk_spread_fn with one thread for each task. */
static void spread_over_threads(void *context, kk_task_fn task, void *batch, uint64_t count) {
    (void)context;
    pthread_t threads[THREADS];
    job jobs[THREADS];
    require(count == THREADS);
    for (uint64_t i = 0; i < THREADS; i++) {
        jobs[i] = (job){task, batch, i};
        require(pthread_create(&threads[i], NULL, run_job, &jobs[i]) == 0);
    }
    for (uint64_t i = 0; i < THREADS; i++) {
        require(pthread_join(threads[i], NULL) == 0);
    }
}

typedef uint64_t digests[THREADS][DIGEST_PART_COUNT];

static void compute_digests(void *results, uint64_t seed) {
    for (size_t i = 0; i < DIGEST_PART_COUNT; i++) {
        (*(digests *)results)[seed][i] = digest_parts[i].compute(seed);
    }
}

static void handles_in_parallel_match_handles_alone(void **state) {
    (void)state;
    digests together, alone;
    /* Threads go first, so that anything set up on first use is set up in a race. */
    spread_over_threads(NULL, compute_digests, together, THREADS);
    for (uint64_t seed = 0; seed < THREADS; seed++) {
        compute_digests(alone, seed);
    }
    assert_memory_equal(together, alone, sizeof alone);
}

/* The defaults reach the operating system's clock and random bytes. */
static void count_hits_in_a_default_store(void *hits, uint64_t index) {
    kb_ttl_store *store = NULL;
    require(kb_ttl_store_create(NULL, &store) == KAPASITE_OK);
    for (uint32_t key = 0; key < 5000; key++) {
        require(kb_ttl_store_put(store, &key, sizeof key, "", 0, 86400000) == KAPASITE_OK);
        ((uint64_t *)hits)[index] +=
            kb_ttl_store_get(store, &key, sizeof key, NULL, NULL) == KAPASITE_OK;
    }
    kb_ttl_store_destroy(store);
}

static void default_stores_work_in_parallel(void **state) {
    (void)state;
    uint64_t hits[THREADS] = {0};
    spread_over_threads(NULL, count_hits_in_a_default_store, hits, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        assert_int_equal(hits[i], 5000);
    }
}

static void a_study_on_threads_matches_one_without(void **state) {
    (void)state;
    const kk_pool_config config = {
        .struct_size = sizeof config,
        .arrivals = KK_ARRIVALS_POISSON,
        .turns = 50000,
        .arrival_rate = 0.3,
        .workers = 4,
        .call = {.shape = KK_DURATION_EXPONENTIAL, .mean = 10},
    };
    kk_study_options options = {.struct_size = sizeof options, .runs = THREADS};
    kk_pool_estimates together, alone;
    assert_ok(kk_pool_replicate(&config, &options, &alone, sizeof alone));
    options.spread = spread_over_threads;
    assert_ok(kk_pool_replicate(&config, &options, &together, sizeof together));
    assert_memory_equal(&together, &alone, sizeof alone);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handles_in_parallel_match_handles_alone),
        cmocka_unit_test(default_stores_work_in_parallel),
        cmocka_unit_test(a_study_on_threads_matches_one_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
