/* One timed run: services MODEL SIZE REQUESTS. It prints its CPU seconds, the requests that it
 * completed, and their mean latency in units of a mean step. */
#include <kapasite/service.h>

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SIZED(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

/* Turns are so short that events hardly ever share a boundary, which would flatter the library. */
static const double unit = 2e7;

static uint32_t add_tier(kk_service *model, const kk_service_pool *pool, double mean) {
    const uint32_t id = kk_service_add_operation(
        model, SIZED(kk_service_operation, .pool = kk_service_add_pool(model, pool)));
    const kk_duration duration = {.shape = KK_DURATION_EXPONENTIAL, .mean = mean * unit};
    kk_service_add_step(model, id,
                        SIZED(kk_service_step, .kind = KK_STEP_WAIT, .duration = duration));
    return id;
}

static void add_call(kk_service *model, uint32_t caller, uint32_t callee, double times) {
    kk_service_add_step(model, caller,
                        SIZED(kk_service_step, .kind = KK_STEP_CALL, .operation = callee,
                              .options = SIZED(kk_call_options, .times = times)));
}

/* Each of these builds on operation 1, and returns the requests in a unit of time. */
static double one_pool(kk_service *model, uint64_t workers) {
    add_tier(model, SIZED(kk_service_pool, .workers = workers), 1);
    return 0.9 * (double)workers;
}

/* A web worker calls an application worker, which makes two queries. */
static double three_tiers(kk_service *model, uint64_t scale) {
    const uint32_t web = add_tier(model, SIZED(kk_service_pool, .workers = 32 * scale), 1);
    const uint32_t app = add_tier(model, SIZED(kk_service_pool, .workers = 20 * scale), 1);
    add_call(model, web, app, 1);
    add_call(model, app, add_tier(model, SIZED(kk_service_pool, .workers = 8 * scale), 0.5), 2);
    return 6 * (double)scale;
}

/* The traffic is the same however many replicas share it. */
static double replicas(kk_service *model, uint64_t count) {
    add_tier(
        model,
        SIZED(kk_service_pool, .workers = 8, .replicas = count, .balance = KK_BALANCE_LEAST_BUSY),
        1);
    return 40;
}

/* Likewise for pools, each with an endpoint of its own. */
static double pools(kk_service *model, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        add_tier(model, SIZED(kk_service_pool, .workers = 8), 1);
    }
    return 40;
}

static double build(kk_service *model, const char *name, uint64_t size) {
    static kk_mix_entry mix[KK_MAX_PARTS];
    const bool has_mix = strcmp(name, "pools") == 0;
    const double per_unit = has_mix                            ? pools(model, size)
                            : strcmp(name, "replicas") == 0    ? replicas(model, size)
                            : strcmp(name, "three-tiers") == 0 ? three_tiers(model, size)
                                                               : one_pool(model, size);
    for (uint32_t i = 0; i < KK_MAX_PARTS; i++) {
        mix[i] = (kk_mix_entry){.operation = i + 1, .weight = 1};
    }
    kk_service_add_traffic(model,
                           SIZED(kk_service_traffic, .rate = per_unit / unit, .operation = !has_mix,
                                 .mix = has_mix ? mix : NULL, .mix_count = has_mix ? size : 0));
    return per_unit / unit;
}

int main(int argc, char **argv) {
    const clock_t started = clock();
    kk_service *model = NULL;
    if (argc != 4 || kk_service_create(NULL, &model) != KAPASITE_OK) {
        return EXIT_FAILURE;
    }
    const double rate = build(model, argv[1], strtoull(argv[2], NULL, 10));
    const kk_service_config config = {.struct_size = sizeof config,
                                      .turns = (uint64_t)(strtod(argv[3], NULL) / rate)};
    kk_service_sim *sim = NULL;
    kk_pool_summary all;
    if (kk_service_sim_create(model, &config, &sim) != KAPASITE_OK ||
        kk_service_sim_run(sim) != KAPASITE_OK ||
        kk_service_sim_summary(sim, KK_PERIOD_RUN, KK_PART_SERVICE, 0, &all, sizeof all) !=
            KAPASITE_OK) {
        return EXIT_FAILURE;
    }
    kk_service_sim_destroy(sim);
    kk_service_destroy(model);
    printf("%.9f %.0f %.6f\n", (double)(clock() - started) / CLOCKS_PER_SEC, (double)all.succeeded,
           all.latency_mean / unit);
    return EXIT_SUCCESS;
}
