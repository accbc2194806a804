/* Traffic triples in a minute, and a pod takes 75 s to start. This follows the autoscaler through
 * it, and then again with a higher minimum. A turn is 1 us. */
#include <kapasite/service.h>

#include <stdio.h>
#include <stdlib.h>

#define NEW(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#define MS 1e3
#define SECOND UINT64_C(1000000)
#define MINUTE (60 * SECOND)

enum {
    MINUTES = 14
};

static void check(kapasite_status status) {
    if (status < 0) {
        fprintf(stderr, "autoscaler: %s\n", kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
}

/* Returns the pool's id. */
static uint32_t describe_service(kk_service *model) {
    const uint32_t api = kk_service_add_pool(
        model, NEW(kk_service_pool, .workers = 4, .replicas = 4, .startup = 75 * SECOND, .cost = 35,
                   .autoscale_min = 2, .autoscale_max = 30, .autoscale_target = 0.5));
    const uint32_t page = kk_service_add_operation(model, NEW(kk_service_operation, .pool = api));
    const kk_duration time = {.shape = KK_DURATION_LOGNORMAL, .mean = 200 * MS, .sigma = 0.5};
    kk_service_add_step(model, page, NEW(kk_service_step, .kind = KK_STEP_WAIT, .duration = time));

    const double usual = 35.0 / SECOND;
    const kk_rate_point spike[] = {
        {2 * MINUTE, usual}, {3 * MINUTE, 3 * usual}, {7 * MINUTE, 3 * usual}, {8 * MINUTE, usual}};
    kk_service_add_traffic(model, NEW(kk_service_traffic, .operation = page, .curve = spike,
                                      .curve_count = sizeof spike / sizeof *spike));
    return api;
}

static double figure_of(const kk_service_sim *sim, uint32_t period, uint32_t pool,
                        uint32_t figure) {
    double value = 0;
    check(kk_service_sim_figure(sim, period, KK_PART_POOL, pool, figure, &value));
    return value;
}

static void print_minutes(const kk_service *model, uint32_t api) {
    kk_service_sim *sim = NULL;
    check(kk_service_sim_create(model, NEW(kk_service_config, .turns = MINUTES * MINUTE), &sim));
    printf("%6s %11s %11s %8s\n", "minute", "requests/s", "ready pods", "p99, s");
    for (int minute = 1; minute <= MINUTES; minute++) {
        kk_pool_summary row;
        check(kk_service_sim_next_row(sim, MINUTE));
        check(kk_service_sim_summary(sim, KK_PERIOD_ROW, KK_PART_SERVICE, 0, &row, sizeof row));
        printf("%6d %11.0f %11.0f %8.2f\n", minute, (double)row.requests / 60,
               figure_of(sim, KK_PERIOD_ROW, api, KK_FIGURE_REPLICAS), row.latency_p99 / SECOND);
    }
    printf("A month like that costs %.0f.\n",
           figure_of(sim, KK_PERIOD_RUN, api, KK_FIGURE_COST_PER_MONTH));
    kk_service_sim_destroy(sim);
}

int main(void) {
    kk_service *model = NULL;
    check(kk_service_create(NULL, &model));
    const uint32_t api = describe_service(model);
    puts("With a minimum of 2:");
    print_minutes(model, api);

    check(kk_service_set(model, KK_PART_POOL, api, "autoscale.min", 6));
    puts("\nWith a minimum of 6:");
    print_minutes(model, api);
    kk_service_destroy(model);
    return EXIT_SUCCESS;
}
