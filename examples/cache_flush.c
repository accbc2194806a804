/* A cache is flushed in front of a small database, with and without single flight. It is the
 * service of services/cache-flush.yaml, built by calls. A turn is 1 us. */
#include <kapasite/service.h>

#include <stdio.h>
#include <stdlib.h>

#define MS 1e3
#define SECOND 1e6
#define NEW(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

enum {
    ROW_SECONDS = 15,
    ROWS = 10
};

typedef struct shop {
    kk_service *model;
    uint32_t database, products;
} shop;

static void check(kapasite_status status) {
    if (status < 0) {
        fprintf(stderr, "cache_flush: %s\n", kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
}

static shop build_shop(uint32_t cache_flags) {
    kk_service *model = NULL;
    check(kk_service_create(NULL, &model));
    const uint32_t database = kk_service_add_pool(model, NEW(kk_service_pool, .workers = 14));
    const uint32_t products =
        kk_service_add_cache(model, NEW(kk_service_cache, .flags = cache_flags, .keys = 5000,
                                        .zipf = 1, .ttl = (uint64_t)(60 * SECOND)));

    const uint32_t query =
        kk_service_add_operation(model, NEW(kk_service_operation, .pool = database));
    const kk_duration lookup = {.shape = KK_DURATION_EXPONENTIAL, .mean = 100 * MS};
    kk_service_add_step(model, query,
                        NEW(kk_service_step, .kind = KK_STEP_WAIT, .duration = lookup));

    const uint32_t page = kk_service_add_operation(model, NEW(kk_service_operation, .pool = 0));
    kk_service_add_step(model, page,
                        NEW(kk_service_step, .kind = KK_STEP_WORK, .duration.mean = MS));
    kk_service_add_step(
        model, page,
        NEW(kk_service_step, .kind = KK_STEP_CACHE, .cache = products, .operation = query));

    kk_service_add_traffic(model,
                           NEW(kk_service_traffic, .rate = 1000 / SECOND, .operation = page));
    kk_service_add_change(model, NEW(kk_service_change, .kind = KK_SERVICE_FLUSH,
                                     .target = products, .time = (uint64_t)(60 * SECOND)));

    /* The first refusal sticks, so one check covers every call above. */
    const char *fault = kk_service_check(model, NULL, 0);
    if (fault != NULL) {
        fprintf(stderr, "cache_flush: %s\n", fault);
        exit(EXIT_FAILURE);
    }
    return (shop){model, database, products};
}

static void print_run(const char *label, uint32_t cache_flags) {
    const shop built = build_shop(cache_flags);
    const uint64_t row_turns = (uint64_t)(ROW_SECONDS * SECOND);
    kk_service_sim *sim = NULL;
    check(kk_service_sim_create(built.model, NEW(kk_service_config, .turns = ROWS * row_turns),
                                &sim));
    printf("\n%s\n%8s%8s%18s%10s\n", label, "second", "hits", "queued queries", "p99 ms");
    for (int row = 1; row <= ROWS; row++) {
        kk_pool_summary all, database;
        double hit_share = 0;
        check(kk_service_sim_next_row(sim, row_turns));
        check(kk_service_sim_summary(sim, KK_PERIOD_ROW, KK_PART_SERVICE, 0, &all, sizeof all));
        check(kk_service_sim_summary(sim, KK_PERIOD_ROW, KK_PART_POOL, built.database, &database,
                                     sizeof database));
        check(kk_service_sim_figure(sim, KK_PERIOD_ROW, KK_PART_CACHE, built.products,
                                    KK_FIGURE_HIT_SHARE, &hit_share));
        printf("%8d%7.0f%%%18.0f%10.0f\n", row * ROW_SECONDS, 100 * hit_share,
               (double)database.queued, all.latency_p99 / MS);
    }
    kk_service_sim_destroy(sim);
    kk_service_destroy(built.model);
}

int main(void) {
    puts("1,000 reads a second of 5,000 keys. A miss is a query of 100 ms, on 14 connections.\n"
         "The cache is flushed at 60 s.");
    print_run("Every miss makes a query:", 0);
    print_run("With single flight:", KK_SERVICE_CACHE_SINGLE_FLIGHT);
    return EXIT_SUCCESS;
}
