/* A real pthread pool makes blocking calls to a rate-limited dependency in the same process. The
 * simulator then predicts the same pool from the times measured in it. A turn is 1 us. */
#define _POSIX_C_SOURCE 200809L

#include <kapasite/pool.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SECOND 1e6

enum {
    WORKERS = 8,
    REQUESTS = 500,
    BURST = 4,
    WORK_US = 200,
    CALL_US = 20000
};

typedef struct real_pool {
    pthread_mutex_t lock;
    double rate, next_token; /* the dependency's token bucket */
    size_t taken;
    double work[REQUESTS], call[REQUESTS];
} real_pool;

static void check(int error) {
    if (error != 0) {
        fprintf(stderr, "real_pool: a call failed with %d\n", error);
        exit(EXIT_FAILURE);
    }
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * SECOND + (double)time.tv_nsec / 1e3;
}

static void sleep_until(double end) {
    double left = end - now();
    while (left > 0) {
        nanosleep(&(struct timespec){.tv_nsec = (long)(left < SECOND ? left * 1e3 : 5e8)}, NULL);
        left = end - now();
    }
}

/* Returns when the caller's token is free. */
static double reserve_token(real_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    const double oldest_saved = now() - (BURST - 1) / pool->rate;
    const double free_at = pool->next_token > oldest_saved ? pool->next_token : oldest_saved;
    pool->next_token = free_at + 1 / pool->rate;
    pthread_mutex_unlock(&pool->lock);
    return free_at;
}

static size_t take_request(real_pool *pool) {
    pthread_mutex_lock(&pool->lock);
    const size_t request = pool->taken++;
    pthread_mutex_unlock(&pool->lock);
    return request;
}

static void *serve(void *context) {
    real_pool *pool = context;
    for (size_t i = take_request(pool); i < REQUESTS; i = take_request(pool)) {
        const double started = now();
        do {
            pool->work[i] = now() - started;
        } while (pool->work[i] < WORK_US);
        sleep_until(reserve_token(pool));
        const double admitted = now();
        sleep_until(admitted + CALL_US);
        pool->call[i] = now() - admitted;
    }
    return NULL;
}

/* Requests a turn, from a queue that starts with all of them. */
static double measure(real_pool *pool) {
    pthread_t threads[WORKERS];
    const double started = pool->next_token = now();
    for (int i = 0; i < WORKERS; i++) {
        check(pthread_create(&threads[i], NULL, serve, pool));
    }
    for (int i = 0; i < WORKERS; i++) {
        check(pthread_join(threads[i], NULL));
    }
    return REQUESTS / (now() - started);
}

/* Arrivals above any capacity here keep the simulated queue full too. */
static kk_pool_diagnosis predict(const real_pool *pool) {
    const kk_pool_config config = {
        .struct_size = sizeof config,
        .turns = (uint64_t)(20 * SECOND),
        .arrival_rate = 3000 / SECOND,
        .workers = WORKERS,
        .work = {.shape = KK_DURATION_SAMPLES, .samples = pool->work, .sample_count = REQUESTS},
        .call = {.shape = KK_DURATION_SAMPLES, .samples = pool->call, .sample_count = REQUESTS},
        .dependency_rate = pool->rate,
        .dependency_burst = BURST,
    };
    kk_pool_diagnosis diagnosis;
    check(kk_pool_diagnose(&config, NULL, &diagnosis, sizeof diagnosis));
    return diagnosis;
}

static void compare(double calls_a_second) {
    real_pool pool = {.rate = calls_a_second / SECOND};
    check(pthread_mutex_init(&pool.lock, NULL));
    const double real = measure(&pool);
    const kk_pool_diagnosis predicted = predict(&pool);
    printf("%12.0f %8.1f %12.1f %+7.1f%%  %s\n", calls_a_second, real * SECOND,
           predicted.as_is.goodput * SECOND, 100 * (predicted.as_is.goodput / real - 1),
           kk_verdict_name(predicted.verdict));
    pthread_mutex_destroy(&pool.lock);
}

int main(void) {
    printf("%12s %8s %12s %8s  %s\n", "dependency/s", "real/s", "predicted/s", "error", "verdict");
    compare(250);
    compare(2000);
    return EXIT_SUCCESS;
}
