#include "fit/traces.h"

#include "fit/check/self_check.h"
#include "fit/findings.h"
#include "fit/measure/routes.h"
#include "fit/spans/connections.h"
#include "fit/spans/operations.h"
#include "fit/spans/steps.h"

#include <math.h>

enum {
    MOST_CHECKED = 1 << 16 /* requests, unless a cache needs them all */
};

/* A sample's own error may excuse more than this, but a recording would not need the excuse. */
#define PLAIN_TOLERANCE 0.05

/* The slowest requests say little of a small difference, and add much noise. */
#define QUICK_SHARE 0.9
#define LARGEST_OVERHEAD_SHARE 0.25
#define PLAUSIBLE_OVERHEAD 0.005

typedef struct trace_fit {
    kk_fitted *fitted;
    kk_log_fit *log;
    kk_visits visits;
    kk_found_caches caches;
    KAPASITE_LIST(kk_timed) requests; /* in order; a kind is a visit, and later an operation */
} trace_fit;

/* ---- Requests ---- */

static bool list_requests(trace_fit *fit) {
    const kk_visits *visits = &fit->visits;
    const kk_span_set *set = visits->set;
    uint16_t *flags_by_name =
        kapasite_arena_take(visits->arena, set->texts.keys.count, sizeof(uint16_t));
    bool has_users = false;
    for (uint32_t id = 0; flags_by_name != NULL && id < visits->of_spans; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        if ((visit->flags & KK_VISIT_REQUEST) == 0) {
            continue;
        }
        /* Each name is matched once, and kept with a flag that no request has. */
        const uint32_t name =
            set->spans.items[kk_span_behind_root(set->spans.items, visit->span)].name;
        if (flags_by_name[name] == 0) {
            flags_by_name[name] =
                KK_TIMED_LATE |
                kk_flags_of_route(fit->log->excluded, kapasite_names_text(&set->texts, name));
        }
        has_users |= flags_by_name[name] == KK_TIMED_LATE;
        const kk_timed request = {
            .start = visit->start,
            .duration = visit->duration,
            .weight = kk_span_of(visits, visit)->weight,
            .kind = id,
            .flags = (flags_by_name[name] ^ KK_TIMED_LATE) |
                     ((visit->flags & KK_VISIT_FAILED) != 0 ? KK_FIT_INPUT_FAILED : 0)};
        (void)KAPASITE_APPEND(visits->arena, fit->requests, request);
    }
    for (size_t i = 0; !has_users && i < fit->requests.count; i++) {
        fit->requests.items[i].flags &= (uint16_t)~KK_TIMED_PROBE;
    }
    return kapasite_arena_ok(visits->arena) && KK_SORT_LIST(visits->arena, fit->requests);
}

/* What a request started is left out with it, and other background work outside the requests' time.
 */
static void flag_entries(const trace_fit *fit) {
    const kk_visits *visits = &fit->visits;
    double first = (double)INFINITY;
    double last = -(double)INFINITY;
    for (size_t i = 0; i < fit->requests.count; i++) {
        const kk_timed *request = &fit->requests.items[i];
        const bool is_excluded = (request->flags & KK_TIMED_EXCLUDED) != 0;
        kk_visit_at(visits, request->kind)->flags |=
            (is_excluded ? KK_VISIT_EXCLUDED : 0) |
            ((request->flags & KK_TIMED_PROBE) != 0 ? KK_VISIT_PROBE : 0);
        first = is_excluded ? first : fmin(first, request->start);
        last = is_excluded ? last : request->start;
    }
    for (size_t id = 0; id < visits->of_spans; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        if ((visit->flags & KK_VISIT_BACKGROUND) != 0 && visit->cause != KAPASITE_NO_ID) {
            visit->flags |=
                kk_entry_flags(visits, kk_visit_at(visits, visit->cause)) & KK_VISIT_EXCLUDED;
        } else if ((visit->flags & KK_VISIT_BACKGROUND) != 0 &&
                   (visit->start < first || visit->start > last)) {
            visit->flags |= KK_VISIT_EXCLUDED;
        }
    }
}

static bool count_requests(trace_fit *fit) {
    kk_fitted *fitted = fit->fitted;
    kk_arrivals_seen *arrivals = kapasite_arena_take(fitted->arena, 1, sizeof *arrivals);
    if (arrivals == NULL || !list_requests(fit)) {
        return false;
    }
    kk_exclude_by_period(arrivals, fitted->config, fit->requests.items, fit->requests.count);
    flag_entries(fit);
    fitted->arrivals = arrivals;
    const kk_call_batch batch = {fit->requests.items, fit->requests.count, .kinds = 0};
    return kk_add_arrivals(fitted->arena, arrivals, &batch, (double)NAN,
                           (fitted->config->flags & KK_FIT_UNCHECKED) == 0) &&
           kk_finish_arrivals(fitted->arena, arrivals, fitted->config->sampled, &fitted->summary);
}

/* Makes the requests those of the self-check: each with its endpoint, and without its waits. */
static void prepare_requests(trace_fit *fit) {
    size_t kept = 0;
    for (size_t i = 0; i < fit->requests.count; i++) {
        kk_timed request = fit->requests.items[i];
        const kk_visit *visit = kk_visit_at(&fit->visits, request.kind);
        request.duration = visit->unqueued;
        request.kind = visit->endpoint;
        if ((request.flags & KK_TIMED_EXCLUDED) == 0) {
            fit->requests.items[kept++] = request;
        }
    }
    fit->requests.count = kept;
}

/* ---- A log of the same run ----
 *
 * It has every request, where traces may have only a sample. It also shows for how long a worker is
 * held outside its root span, to read the request and to send the answer and the spans. Near its
 * limit a pool feels even a millisecond of that. */

typedef struct paired_times {
    kk_times logged, traced;
} paired_times;

static uint32_t operation_for_route(const kk_fitted *fitted, kk_text route) {
    uint32_t best = 0;
    uint32_t best_score = 1;
    for (uint32_t id = 1; id <= fitted->operations.count; id++) {
        const kk_fitted_operation *operation = kk_fitted_at(fitted, id);
        const uint32_t score =
            kk_is_endpoint(operation) ? kk_route_match(operation->facts.name.data, route.data) : 0;
        if (score > best_score) {
            best = id;
            best_score = score;
        }
    }
    return best;
}

/* By operation; at 0, the log's other routes. */
static paired_times *pair_times(const trace_fit *fit) {
    kapasite_arena *arena = fit->fitted->arena;
    const kk_log_fit *log = fit->log;
    paired_times *pairs =
        kapasite_arena_take(arena, fit->fitted->operations.count + 1, sizeof *pairs);
    uint32_t *operations = kapasite_arena_take(arena, log->routes.count, sizeof *operations);
    bool good = operations != NULL;
    for (size_t i = 0; good && i < log->routes.count; i++) {
        operations[i] = operation_for_route(fit->fitted, kapasite_names_text(&log->names, i));
    }
    for (const kk_timed *each = log->sample.items;
         good && each < log->sample.items + log->sample.count; each++) {
        good = (each->flags & (KK_FIT_INPUT_FAILED | KK_TIMED_PROBE)) != 0 ||
               kk_times_add(arena, &pairs[operations[each->kind]].logged, each->duration, 1);
    }
    for (size_t id = 0; good && id < fit->visits.of_spans; id++) {
        const kk_visit *visit = kk_visit_at(&fit->visits, id);
        good = visit->flags != KK_VISIT_REQUEST ||
               kk_times_add(arena, &pairs[visit->operation].traced, visit->duration - visit->wait,
                            (double)kk_span_of(&fit->visits, visit)->weight);
    }
    return good ? pairs : NULL;
}

/* Each route counts by how exactly it shows the difference. */
typedef struct overhead_estimate {
    double weight, difference, traced_mean;
    double logged, traced; /* requests */
} overhead_estimate;

static overhead_estimate estimate_overhead(kk_fitted *fitted, paired_times *pairs) {
    overhead_estimate sum = {0};
    for (paired_times *pair = pairs + 1; pair <= pairs + fitted->operations.count; pair++) {
        if (fmin(pair->logged.count, pair->traced.count) >= 10 &&
            KK_SORT_LIST(fitted->arena, pair->logged.list) &&
            KK_SORT_LIST(fitted->arena, pair->traced.list)) {
            const double weight = 1 / ((kk_times_variance(&pair->traced) + 1e-7) *
                                       (1 / pair->traced.count + 1 / pair->logged.count));
            sum.weight += weight;
            sum.difference += weight * (kk_times_mean_of_quickest(&pair->logged, QUICK_SHARE) -
                                        kk_times_mean_of_quickest(&pair->traced, QUICK_SHARE));
            sum.traced_mean += weight * kk_times_mean(&pair->traced);
            sum.logged += pair->logged.count;
            sum.traced += pair->traced.count;
        }
    }
    return sum;
}

static bool take_arrivals_from_log(trace_fit *fit) {
    kk_fitted *fitted = fit->fitted;
    kk_fit_summary logged = {.filled_size = 0};
    if (!kk_finish_arrivals(fitted->arena, &fit->log->arrivals, 0, &logged)) {
        return false;
    }
    if (logged.rate > 0) {
        /* Probes do not grow, so the traces' own rate of them stays. */
        const double growth = logged.rate / fmax(fitted->summary.rate, 1e-300);
        const bool is_sample = fitted->summary.scale == 1 && growth > 1.5;
        for (size_t i = 0; !is_sample && i < fitted->operations.count; i++) {
            fitted->operations.items[i].weights[KK_PROBES] /= fmin(growth, 1e30);
        }
        logged.probes = fitted->summary.probes;
        logged.out_of_order = fit->log->out_of_order;
        fitted->summary = logged;
        fitted->arrivals = &fit->log->arrivals;
    }
    return true;
}

static bool consult_log(trace_fit *fit) {
    paired_times *pairs = pair_times(fit);
    if (pairs == NULL) {
        return false;
    }
    const overhead_estimate sum = estimate_overhead(fit->fitted, pairs);
    const double largest =
        fmax(LARGEST_OVERHEAD_SHARE * sum.traced_mean, PLAUSIBLE_OVERHEAD * sum.weight);
    double inflation = 0;
    const kk_fit_pool logged = kk_queue_findings(&fit->log->queue, &inflation);
    /* Waits further down are in both, and cancel. */
    const bool has_waits = logged.workers == 0 && (logged.flags & KK_FIT_POOL_QUEUED) != 0 &&
                           sum.difference > PLAUSIBLE_OVERHEAD * sum.weight;
    if (has_waits || sum.logged <= pairs[0].logged.count || fabs(sum.difference) > largest) {
        fit->fitted->summary.flags |= KK_FIT_SUMMARY_LOG_DIFFERS;
        return true;
    }
    if (!take_arrivals_from_log(fit)) {
        return false;
    }
    /* If the traces are of only some of the requests, a small difference may be chance. */
    const bool are_same_requests = fabs(sum.logged - sum.traced) <= sum.traced / 100;
    if (sum.difference > (are_same_requests ? 0 : 2 * sqrt(sum.weight))) {
        fit->fitted->summary.overhead = sum.difference / sum.weight;
    }
    return true;
}

static bool add_overhead(kk_fitted *fitted) {
    kk_times overhead = {.weight = 1, .sum = fitted->summary.overhead};
    for (uint32_t id = 1; overhead.sum > 0 && id <= fitted->operations.count; id++) {
        const kk_fitted_operation *operation = kk_fitted_at(fitted, id);
        if (operation->weights[KK_OBSERVED] == 0) {
            continue;
        }
        if (operation->facts.pool != 0) {
            fitted->pools.items[operation->facts.pool - 1].held +=
                operation->weights[KK_OBSERVED] * overhead.sum;
        }
        if (!kk_add_time_step(fitted, id, KK_STEP_WAIT, &overhead, true)) {
            return false;
        }
    }
    return true;
}

/* ---- The model that passes ---- */

typedef struct model_form {
    bool is_recorded, has_caches;
    /* How it did. */
    bool passes;
    bool has_right_means; /* and so the right loads, though a percentile may be off */
    double plain_error;
} model_form;

static bool try_form(trace_fit *fit, kk_step_plan *plan, model_form *form) {
    kk_fitted *fitted = fit->fitted;
    if (!kk_build_service(plan, form->is_recorded, form->has_caches) ||
        !kk_self_check(fitted, fit->requests.items, fit->requests.count)) {
        return false;
    }
    form->passes = form->has_right_means = true;
    form->plain_error = 0;
    for (uint32_t id = 0; fitted->self_check != NULL && id <= fitted->operations.count; id++) {
        const bool passes = id == 0 || kk_error_of_self_check(&fitted->self_check[id]) == 0;
        const double error = kk_plain_error(&fitted->self_check[id]);
        form->passes &= passes;
        form->has_right_means &=
            passes || !(fabs(fitted->self_check[id].error[KK_STATISTIC_MEAN]) > PLAIN_TOLERANCE);
        form->plain_error = fmax(form->plain_error, error);
        if (!form->is_recorded && !passes) {
            kk_fitted_at(fitted, id)->facts.flags |= KK_FIT_OPERATION_DEPENDENT;
        }
    }
    return true;
}

/* Without limits or caches no request meets another, so a part of them checks as well as all. */
static void thin_requests(trace_fit *fit) {
    const uint64_t one_in = fit->requests.count / MOST_CHECKED + 1;
    size_t kept = 0;
    for (size_t i = 0; i < fit->requests.count; i++) {
        if (kapasite_hash_step(0, i) % one_in == 0) {
            fit->requests.items[kept++] = fit->requests.items[i];
        }
    }
    fit->requests.count = kept;
}

/* Keeps more of what was measured together, until the model passes: first short steps, then whole
 * requests, and then those with their own hits and misses. That last is far off at any other load,
 * so it is only for a cache that gives the wrong load at this one. */
static bool choose_form(trace_fit *fit, model_form *chosen) {
    kk_step_plan *plan = kk_plan_steps(&fit->visits, &fit->caches, fit->fitted);
    if (plan == NULL) {
        return false;
    }
    model_form brief = {.has_caches = false};
    bool is_irregular = false;
    for (size_t i = 0; i < fit->caches.count; i++) {
        brief.has_caches |= fit->caches.items[i].is_modelled;
    }
    for (size_t i = 0; i < fit->fitted->operations.count; i++) {
        is_irregular |=
            (fit->fitted->operations.items[i].facts.flags & KK_FIT_OPERATION_IRREGULAR) != 0;
    }
    if (!brief.has_caches) {
        thin_requests(fit);
    }
    const bool may_record = (fit->fitted->config->flags & KK_FIT_UNCHECKED) == 0;
    if ((!is_irregular || !may_record) && !try_form(fit, plan, &brief)) {
        return false;
    }
    *chosen = brief;
    if (brief.passes && brief.plain_error <= PLAIN_TOLERANCE) {
        return true;
    }
    chosen->is_recorded = true;
    if (!try_form(fit, plan, chosen)) {
        return false;
    }
    if (brief.passes && (!chosen->passes || chosen->plain_error > brief.plain_error / 2)) {
        *chosen = brief;
        return try_form(fit, plan, chosen);
    }
    if (!chosen->has_right_means && chosen->has_caches) {
        chosen->has_caches = false;
        return try_form(fit, plan, chosen);
    }
    return true;
}

/* Where a miss begins and ends in its request is only known to a step of the clock. */
static void note_clock_step(const trace_fit *fit) {
    for (size_t i = 0; i < fit->caches.count; i++) {
        const kk_visit *read = kk_visit_at(&fit->visits, fit->caches.items[i].example);
        if (fit->caches.items[i].is_modelled) {
            fit->fitted->clock_step =
                fmax(fit->fitted->clock_step, kk_step_of_calls(&fit->visits, read));
        }
    }
}

static bool put_spells_in_visits(trace_fit *fit) {
    for (size_t id = 0; id < fit->visits.list.count; id++) {
        kk_visit *visit = kk_visit_at(&fit->visits, id);
        if (visit->slowness > 0) {
            visit->own *= (double)visit->slowness;
            visit->transit *= (double)visit->slowness;
        }
    }
    return kk_drop_spells(fit->fitted);
}

static bool doubt_caches(const trace_fit *fit, bool has_caches) {
    for (size_t i = 0; i < fit->caches.count; i++) {
        const kk_found_cache *cache = &fit->caches.items[i];
        const uint32_t pool = kk_visit_at(&fit->visits, cache->example)->pool;
        const double misses = cache->misses > 0 ? cache->misses : cache->followed;
        const bool is_modelled = cache->is_modelled && has_caches;
        if (pool != 0 && is_modelled && cache->has_unseen_ttl) {
            kk_add_doubt(fit->fitted, KK_FIT_DOUBT_UNSEEN_TTL, pool,
                         (double)cache->settings.ttl / KK_FITTED_SECOND);
        } else if (pool != 0 && !is_modelled && misses > 0 && misses < cache->reads) {
            kk_add_doubt(fit->fitted, KK_FIT_DOUBT_FIXED_MISSES, pool, misses / cache->reads);
        }
    }
    return kapasite_arena_ok(fit->fitted->arena);
}

static bool make_model(trace_fit *fit, const kk_known_workers *known) {
    kk_fitted *fitted = fit->fitted;
    if (!kk_find_connections(&fit->visits) ||
        !kk_find_caches(&fit->visits, fitted->summary.scale > 1.01, &fit->caches) ||
        !kk_fit_pools(&fit->visits, known, fitted) || !kk_name_operations(&fit->visits, fitted)) {
        return false;
    }
    if (fitted->operations.count > KK_MAX_PARTS) {
        return kk_fitted_note(fitted, KAPASITE_ERR_LIMIT);
    }
    prepare_requests(fit);
    note_clock_step(fit);
    model_form form = {.passes = false};
    if ((fit->log->added > 0 && !consult_log(fit)) || !choose_form(fit, &form)) {
        return false;
    }
    if (!form.passes && fitted->spells.count > 0 &&
        (!put_spells_in_visits(fit) || !choose_form(fit, &form))) {
        return false;
    }
    fitted->summary.flags |= form.is_recorded ? KK_FIT_SUMMARY_RECORDED : 0;
    return add_overhead(fitted) && doubt_caches(fit, form.has_caches);
}

bool kk_traces_make_model(kk_span_set *set, const kk_known_workers *known, kk_log_fit *log) {
    trace_fit fit = {
        .fitted = log->fitted, .log = log, .visits = {.arena = set->arena, .set = set}};
    kk_fit_summary *summary = &fit.fitted->summary;
    kk_fit_summary spans = {.filled_size = 0};
    const bool good = kk_find_visits(&fit.visits, &spans) && count_requests(&fit) &&
                      (summary->requests == summary->failed || make_model(&fit, known));
    summary->spans = spans.spans;
    summary->repeated_spans = spans.repeated_spans;
    summary->untimed_spans = spans.untimed_spans;
    summary->stray_spans = spans.stray_spans;
    summary->skewed_spans = spans.skewed_spans;
    kapasite_arena_give_back(set->arena, fit.visits.list.items);
    kapasite_arena_give_back(set->arena, fit.requests.items);
    return good;
}
