/* Short ways to build a model and read its runs. */
#ifndef KAPASITE_TESTS_SERVICE_BUILDERS_H
#define KAPASITE_TESTS_SERVICE_BUILDERS_H

#include "support/test.h"

#include <math.h>

#define SIZED(type, ...) (&(type){.struct_size = sizeof(type), __VA_ARGS__})
#define OPTIONS(...) SIZED(kk_call_options, __VA_ARGS__)
#define CONFIG(...) SIZED(kk_service_config, __VA_ARGS__)
#define POOL(model, ...) kk_service_add_pool(model, SIZED(kk_service_pool, __VA_ARGS__))
#define CACHE(model, ...) kk_service_add_cache(model, SIZED(kk_service_cache, __VA_ARGS__))
#define TRAFFIC(model, ...) kk_service_add_traffic(model, SIZED(kk_service_traffic, __VA_ARGS__))
#define CHANGE(model, ...) kk_service_add_change(model, SIZED(kk_service_change, __VA_ARGS__))
#define STEP(model, of, ...) kk_service_add_step(model, of, SIZED(kk_service_step, __VA_ARGS__))
#define CALL(model, caller, ...) STEP(model, caller, .kind = KK_STEP_CALL, .operation = __VA_ARGS__)

#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        const double got = (double)(value), wanted = (double)(expected);                           \
        if (!(fabs(got - wanted) <= (tolerance))) {                                                \
            fail_msg("%s is %.10g, not %.10g", #value, got, wanted);                               \
        }                                                                                          \
    } while (0)

static inline kk_duration fixed(double turns) {
    return (kk_duration){.mean = turns};
}

static inline kk_duration exponential(double mean) {
    return (kk_duration){.shape = KK_DURATION_EXPONENTIAL, .mean = mean};
}

static inline kk_service *new_model(void) {
    kk_service *model = NULL;
    assert_ok(kk_service_create(NULL, &model));
    return model;
}

static inline uint32_t operation_in(kk_service *model, uint32_t pool) {
    return kk_service_add_operation(model, SIZED(kk_service_operation, .pool = pool));
}

static inline uint32_t waiting(kk_service *model, uint32_t pool, kk_duration duration) {
    const uint32_t id = operation_in(model, pool);
    STEP(model, id, .kind = KK_STEP_WAIT, .duration = duration);
    return id;
}

static inline uint32_t working(kk_service *model, uint32_t pool, kk_duration duration) {
    const uint32_t id = operation_in(model, pool);
    STEP(model, id, .kind = KK_STEP_WORK, .duration = duration);
    return id;
}

/* Destroys the model. */
static inline kk_service_sim *start(kk_service *model, const kk_service_config *config) {
    const char *fault = kk_service_check(model, NULL, 0);
    assert_string_equal(fault != NULL ? fault : "", "");
    kk_service_sim *sim = NULL;
    assert_ok(kk_service_sim_create(model, config, &sim));
    kk_service_destroy(model);
    return sim;
}

static inline kk_service_sim *run_for(kk_service *model, uint64_t turns) {
    kk_service_sim *sim = start(model, CONFIG(.turns = turns));
    assert_ok(kk_service_sim_run(sim));
    return sim;
}

static inline kk_pool_summary summary_over(const kk_service_sim *sim, uint32_t period,
                                           uint32_t part, uint32_t id) {
    kk_pool_summary summary;
    assert_ok(kk_service_sim_summary(sim, period, part, id, &summary, sizeof summary));
    return summary;
}

static inline kk_pool_summary summary_of(const kk_service_sim *sim, uint32_t part, uint32_t id) {
    return summary_over(sim, KK_PERIOD_RUN, part, id);
}

static inline double figure_of(const kk_service_sim *sim, uint32_t part, uint32_t id,
                               uint32_t figure) {
    double value = 0;
    assert_ok(kk_service_sim_figure(sim, KK_PERIOD_RUN, part, id, figure, &value));
    return value;
}

static inline bool is_deadlocked(const kk_service_sim *sim) {
    return figure_of(sim, KK_PART_SERVICE, 0, KK_FIGURE_DEADLOCKED) != 0;
}

static inline kk_pool_estimates estimates_of(const kk_service_report *report, uint32_t part,
                                             uint32_t id) {
    kk_pool_estimates estimates;
    assert_ok(kk_service_report_estimates(report, part, id, &estimates, sizeof estimates));
    return estimates;
}

/* Erlang C's mean wait, by the recursion for Erlang B. */
static inline double erlang_wait(double rate, double service, uint64_t servers) {
    const double load = rate * service, count = (double)servers;
    double blocking = 1;
    for (uint64_t n = 1; n <= servers; n++) {
        blocking = load * blocking / ((double)n + load * blocking);
    }
    return blocking / (1 - load / count * (1 - blocking)) * service / (count - load);
}

/* Each of `workers` takes a connection, and then another inside it. Returns the endpoint; the
 * connections are pool 2. */
static inline uint32_t nest_connections(kk_service *model, uint64_t workers,
                                        const kk_service_pool *connections) {
    const uint32_t request = operation_in(model, POOL(model, .workers = workers));
    const uint32_t pool = kk_service_add_pool(model, connections);
    const uint32_t outer = waiting(model, pool, exponential(100));
    CALL(model, outer, waiting(model, pool, exponential(100)));
    CALL(model, request, outer);
    return request;
}

#endif
