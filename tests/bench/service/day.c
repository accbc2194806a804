/* One timed day under an autoscaler: day MODEL DAYS. The traffic swings from 500 to 3,500 requests
 * a second, with a mean of 2,000. It prints its CPU seconds, the requests that it completed, their
 * mean latency in milliseconds, and its peak memory in KiB. */
#include <kapasite/service.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SIZED(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})

enum {
    POINTS_IN_DAY = 288,
    MOST_DAYS = 7
};

static const double second = 1e6, day = 86400e6;

static void add_step(kk_service *model, uint32_t kind, double seconds) {
    const kk_duration duration = {.shape = KK_DURATION_EXPONENTIAL, .mean = seconds * second};
    kk_service_add_step(model, 1, SIZED(kk_service_step, .kind = kind, .duration = duration));
}

/* "workers" has one step. "cpu" has work under a quota, and then a wait. */
static void build(kk_service *model, bool is_by_cpu) {
    static kk_rate_point curve[MOST_DAYS * POINTS_IN_DAY + 1];
    kk_service_add_pool(model,
                        SIZED(kk_service_pool, .flags = KK_SERVICE_POOL_SETTLED,
                              .workers = is_by_cpu ? 8 : 4, .startup = 30 * (uint64_t)second,
                              .cpu_request = is_by_cpu ? 1 : 0, .cpu_limit = is_by_cpu ? 1 : 0,
                              .autoscale_metric = is_by_cpu ? KK_METRIC_CPU : KK_METRIC_WORKERS,
                              .autoscale_min = 2, .autoscale_max = 100, .autoscale_target = 0.6));
    kk_service_add_operation(model, SIZED(kk_service_operation, .pool = 1));
    if (is_by_cpu) {
        add_step(model, KK_STEP_WORK, 0.005);
    }
    add_step(model, KK_STEP_WAIT, is_by_cpu ? 0.015 : 0.020);
    const size_t count = sizeof curve / sizeof *curve;
    for (size_t i = 0; i < count; i++) {
        const double days = (double)i / POINTS_IN_DAY;
        curve[i] = (kk_rate_point){(uint64_t)(days * day),
                                   (2000 - 1500 * cos(2 * acos(-1) * days)) / second};
    }
    kk_service_add_traffic(
        model, SIZED(kk_service_traffic, .operation = 1, .curve = curve, .curve_count = count));
}

/* getrusage() would give the peak of the process that started this one. */
static long peak_kib(void) {
    FILE *status = fopen("/proc/self/status", "r");
    if (status == NULL) {
        return 0;
    }
    long kib = 0;
    char line[256];
    while (fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "VmHWM:", 6) == 0) {
            kib = strtol(line + 6, NULL, 10);
        }
    }
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    const clock_t started = clock();
    kk_service *model = NULL;
    if (argc != 3 || kk_service_create(NULL, &model) != KAPASITE_OK) {
        return EXIT_FAILURE;
    }
    build(model, strcmp(argv[1], "cpu") == 0);
    const kk_service_config config = {.struct_size = sizeof config,
                                      .turns = (uint64_t)(strtod(argv[2], NULL) * day)};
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
    printf("%.3f %.0f %.3f %ld\n", (double)(clock() - started) / CLOCKS_PER_SEC,
           (double)all.succeeded, all.latency_mean / second * 1000, peak_kib());
    return EXIT_SUCCESS;
}
