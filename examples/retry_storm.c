/* A ten-second outage, and whether retries keep the service down after it. A turn is 1 us. */
#include <kapasite/pool.h>

#include <stdio.h>
#include <stdlib.h>

#define MS 1e3
#define SECOND 1e6

enum {
    ROW_SECONDS = 10,
    ROWS = 12
};

static void check(kapasite_status status) {
    if (status < 0) {
        fprintf(stderr, "retry_storm: %s\n", kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
}

static void print_goodput(const char *label, kk_pool_config config) {
    kk_pool_sim *sim = NULL;
    kk_turn_iter *rows = NULL;
    kk_turn_stats row;
    check(kk_pool_sim_create(&config, &sim));
    check(kk_turn_iter_create(sim, (uint64_t)(ROW_SECONDS * SECOND), &rows));
    printf("%-16s", label);
    for (int i = 0; i < ROWS; i++) {
        check(kk_turn_iter_next(rows, &row, sizeof row));
        printf("%5.0f", row.goodput * SECOND);
    }
    printf("%12.0f%8.0f\n", (double)row.attempts / ROW_SECONDS, (double)row.queued);
    kk_turn_iter_destroy(rows);
    kk_pool_sim_destroy(sim);
}

static void print_heading(void) {
    puts("280 requests a second, 30 workers, calls of 100 ms, a timeout of 1 s and one retry.\n"
         "The dependency is down from 30 s to 40 s. Successes a second, and the state at the "
         "end:\n");
    printf("%-16s", "up to second");
    for (int i = 1; i <= ROWS; i++) {
        printf("%5d", i * ROW_SECONDS);
    }
    printf("%12s%8s\n", "attempts/s", "queued");
}

int main(void) {
    const kk_change outage = {.struct_size = sizeof outage,
                              .kind = KK_CHANGE_OUTAGE,
                              .time = (uint64_t)(30 * SECOND),
                              .value = 10 * SECOND};
    const kk_pool_config storm = {
        .struct_size = sizeof storm,
        .turns = (uint64_t)(SECOND * ROWS * ROW_SECONDS),
        .arrivals = KK_ARRIVALS_POISSON,
        .arrival_rate = 280 / SECOND,
        .workers = 30,
        .call = {.shape = KK_DURATION_EXPONENTIAL, .mean = 100 * MS},
        .timeout = {.mean = SECOND},
        .retries = 1,
        .backoff = {.mean = 100 * MS},
        .changes = &outage,
        .change_count = 1,
        .change_size = sizeof outage,
    };
    kk_pool_config jittered = storm, dropping = storm, bounded = storm, lifo = storm;
    jittered.backoff_jitter = 1;
    dropping.flags = KK_POOL_DROP_ABANDONED;
    bounded.flags = KK_POOL_QUEUE_LIMIT;
    bounded.queue_limit = 150;
    lifo.queue_order = KK_QUEUE_LIFO;

    print_heading();
    print_goodput("FIFO", storm);
    print_goodput("with jitter", jittered);
    print_goodput("drop abandoned", dropping);
    print_goodput("queue of 150", bounded);
    print_goodput("LIFO", lifo);
    return EXIT_SUCCESS;
}
