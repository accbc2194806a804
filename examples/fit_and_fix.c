/* Fits a model to the requests of a quiet run, checks it against a busy one, and asks what to fix.
 * The "real" server is a plain queue, so that the example needs no files. */
#include <kapasite/fit.h>
#include <kapasite/service.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WORKERS = 4,
    REQUESTS = 20000
};

static void check(kapasite_status status) {
    if (status < 0) {
        fprintf(stderr, "fit_and_fix: %s\n", kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
}

typedef struct server {
    double rate, now, free_at[WORKERS];
    uint64_t seed;
} server;

static double uniform(server *web) {
    web->seed = web->seed * 6364136223846793005U + 1442695040888963407U;
    return ldexp((double)(web->seed >> 11), -53);
}

/* The next line of its log. One request in five is a report, which takes five times as long. */
static kk_fit_request serve(server *web) {
    web->now -= log(1 - uniform(web)) / web->rate;
    const int is_report = uniform(web) < 0.2;
    double *worker = web->free_at;
    for (int i = 1; i < WORKERS; i++) {
        worker = web->free_at[i] < *worker ? &web->free_at[i] : worker;
    }
    *worker = fmax(*worker, web->now) + (is_report ? 0.2 : 0.04) * (0.5 + uniform(web));
    return (kk_fit_request){.struct_size = sizeof(kk_fit_request),
                            .start = web->now,
                            .duration = *worker - web->now,
                            .route = is_report ? (kk_text){"/report", 7} : (kk_text){"/item/7", 7}};
}

static kk_service *fit_model(double rate) {
    kk_fit *fit = NULL;
    check(kk_fit_create(NULL, &fit));
    server web = {.rate = rate, .seed = 1};
    for (int i = 0; i < REQUESTS; i++) {
        const kk_fit_request request = serve(&web);
        check(kk_fit_add_request(fit, &request));
    }
    kk_fit_summary summary;
    kk_service *model = NULL;
    check(kk_fit_finish(fit, &summary, sizeof summary));
    check(kk_fit_make_service(fit, &model));
    printf("Fitted %u operations at %.1f/s; the self-check %s.\n", (unsigned)summary.operations,
           summary.rate, summary.flags & KK_FIT_SUMMARY_REPRODUCED ? "passed" : "failed");
    kk_fit_destroy(fit);
    return model;
}

static void check_model(const kk_service *model, double rate) {
    kk_check *replay = NULL;
    check(kk_check_create(model, &replay));
    server web = {.rate = rate, .seed = 2};
    for (int i = 0; i < REQUESTS; i++) {
        const kk_fit_request request = serve(&web);
        check(kk_check_add(replay, &request));
    }
    kk_check_summary summary;
    kk_comparison all;
    check(kk_check_run(replay, NULL, NULL, &summary, sizeof summary));
    check(kk_check_get(replay, 0, &all, sizeof all));
    printf("At %.0f/s the p99 was %.0f ms, and the model says %.0f ms.\n", rate,
           1000 * all.measured[KK_STATISTIC_P99], 1000 * all.predicted[KK_STATISTIC_P99].mean);
    kk_check_destroy(replay);
}

static void print_fix(const kk_service *model, double second) {
    kk_service_report *report = NULL;
    const kk_service_config config = {.struct_size = sizeof config,
                                      .turns = (uint64_t)(600 * second)};
    check(kk_service_diagnose(model, &config, NULL, &report));
    kk_service_what_if fix;
    for (uint64_t i = 0; kk_service_report_what_if(report, i, &fix, sizeof fix) == KAPASITE_OK;
         i++) {
        if ((fix.flags & KK_REPORT_RECOMMENDED) == 0) {
            continue;
        }
        printf("The fix is %s = %g in %s, for a p99 of %.0f ms.\n", kk_service_fix_name(fix.fix),
               fix.value, kk_service_name(model, KK_PART_POOL, fix.id),
               1000 * fix.latency_p99 / second);
    }
    kk_service_report_destroy(report);
}

int main(void) {
    const double busy_rate = 45;
    kk_service *model = fit_model(10);
    const uint32_t web = kk_service_find(model, KK_PART_POOL, "web", 3);
    const uint32_t observed = kk_service_find(model, KK_PART_TRAFFIC, "observed", 8);
    double second = 0; /* in the model's turns */
    check(kk_service_get(model, KK_PART_SERVICE, 0, "second", &second));
    check(kk_service_set(model, KK_PART_POOL, web, "workers", WORKERS));
    check(kk_service_set(model, KK_PART_TRAFFIC, observed, "rate", busy_rate / second));
    check_model(model, busy_rate);
    print_fix(model, second);
    kk_service_destroy(model);
    return 0;
}
