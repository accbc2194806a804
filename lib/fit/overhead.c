#include "fit/overhead.h"

#include <math.h>

/* The slowest requests say little of a small difference, and add much noise. */
#define QUICK_SHARE 0.9
#define LARGEST_OVERHEAD_SHARE 0.25
#define PLAUSIBLE_OVERHEAD 0.005

typedef struct paired_times {
    kk_tally logged, traced;
} paired_times;

static uint32_t operation_for_route(const kk_fitted *model, kk_text route) {
    uint32_t best = 0;
    uint32_t best_score = 1;
    for (uint32_t id = 1; id <= model->operations.count; id++) {
        const kk_fit_operation *facts = &kk_fitted_at(model, id)->facts;
        const uint32_t score = facts->share > 0 ? kk_route_match(facts->name.data, route.data) : 0;
        if (score > best_score) {
            best = id;
            best_score = score;
        }
    }
    return best;
}

/* Indexed by operation; at 0, the log's other routes. */
static paired_times *pair_times(kk_log_fit *log, const kk_visits *visits, const kk_fitted *model) {
    paired_times *pairs =
        kapasite_arena_take(log->arena, model->operations.count + 1, sizeof *pairs);
    bool good = pairs != NULL;
    for (size_t i = 0; good && i < log->routes.count; i++) {
        const uint32_t id = operation_for_route(model, kapasite_names_text(&log->names, i));
        good = kk_tally_absorb(log->arena, &pairs[id].logged, &log->routes.items[i].served);
    }
    for (size_t i = 0; good && i < visits->count; i++) {
        const kk_visit *visit = &visits->items[i];
        good = (visit->flags & (KK_VISIT_REQUEST | KK_VISIT_UNUSED)) != KK_VISIT_REQUEST ||
               kk_tally_add(log->arena, &pairs[visit->operation].traced,
                            visit->duration - visit->wait);
    }
    return good ? pairs : NULL;
}

/* Each route counts by how exactly it shows the difference. */
typedef struct overhead_estimate {
    double weight, difference, traced_mean;
    double logged, traced; /* requests */
} overhead_estimate;

static overhead_estimate estimate_overhead(const paired_times *pairs, size_t count) {
    overhead_estimate sum = {0};
    for (const paired_times *pair = pairs + 1; pair <= pairs + count; pair++) {
        const kk_moments *traced = &pair->traced.all;
        if (fmin(pair->logged.all.count, traced->count) >= 10) {
            const double weight = 1 / ((kk_moments_variance(traced) + 1e-7) *
                                       (1 / traced->count + 1 / pair->logged.all.count));
            sum.weight += weight;
            sum.difference += weight * (kk_tally_trimmed_mean(&pair->logged, QUICK_SHARE) -
                                        kk_tally_trimmed_mean(&pair->traced, QUICK_SHARE));
            sum.traced_mean += weight * kk_moments_mean(traced);
            sum.logged += pair->logged.all.count;
            sum.traced += traced->count;
        }
    }
    return sum;
}

bool kk_add_overhead(kk_log_fit *log, const kk_visits *visits, kk_fitted *model) {
    const paired_times *pairs = pair_times(log, visits, model);
    if (pairs == NULL) {
        return false;
    }
    kk_fit_summary *summary = &model->summary;
    const overhead_estimate sum = estimate_overhead(pairs, model->operations.count);
    const double largest =
        fmax(LARGEST_OVERHEAD_SHARE * sum.traced_mean, PLAUSIBLE_OVERHEAD * sum.weight);
    const kk_fit_pool logged = kk_station_findings(&log->station);
    const bool has_waits = logged.workers == 0 && (logged.flags & KK_FIT_POOL_QUEUED) != 0;
    if (has_waits || sum.logged <= pairs[0].logged.all.count || fabs(sum.difference) > largest) {
        summary->flags |= KK_FIT_SUMMARY_LOG_DIFFERS;
        return true;
    }
    /* If the traces are of only some of the requests, a small difference may be chance. */
    const bool are_same_requests = fabs(sum.logged - sum.traced) <= sum.traced / 100;
    if (sum.difference <= (are_same_requests ? 0 : 2 * sqrt(sum.weight))) {
        return true;
    }
    summary->overhead = sum.difference / sum.weight;
    const kk_fit_step step = {.kind = KK_FIT_STEP_OVERHEAD,
                              .mean = summary->overhead,
                              .time = {.mean = summary->overhead}};
    for (uint32_t id = 1; id <= model->operations.count; id++) {
        if (kk_fitted_at(model, id)->facts.share > 0 &&
            !kk_fitted_add_step(log->arena, model, id, step)) {
            return false;
        }
    }
    return true;
}
