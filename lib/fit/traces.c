#include "fit/traces.h"

#include "fit/failures.h"
#include "fit/grouping.h"
#include "fit/operations.h"
#include "fit/overhead.h"
#include "fit/spread.h"
#include "fit/stages.h"
#include "fit/steps.h"
#include "fit/waits.h"

typedef struct trace_fit {
    kapasite_arena *arena;
    const kk_span_set *set;
    kk_fitted *model;
    kk_visits visits;
    kk_ranking order;
} trace_fit;

static bool order_requests(trace_fit *fit) {
    for (size_t i = 0; i < fit->visits.count; i++) {
        const kk_visit *visit = &fit->visits.items[i];
        const kk_ranked entry = {fit->set->spans.items[visit->span].start, visit->duration,
                                 (uint32_t)i, 0};
        if ((visit->flags & KK_VISIT_REQUEST) != 0 &&
            !kk_ranking_push(fit->arena, &fit->order, entry)) {
            return false;
        }
    }
    return true;
}

static bool count_requests(trace_fit *fit, const kk_fit_config *config) {
    kk_traffic_meter *traffic = kapasite_arena_take(fit->arena, 1, sizeof *traffic);
    if (traffic == NULL || !order_requests(fit)) {
        return false;
    }
    kk_visit *visits = fit->visits.items;
    if (fit->order.count > 0) {
        kk_traffic_find_origin(traffic, &fit->order);
    }
    while (fit->order.count > 0) {
        const kk_ranked next = kk_ranking_pop(&fit->order);
        if (!kk_traffic_count(traffic, config, next.key, next.value,
                              kk_visit_input_flags(&visits[next.id]))) {
            visits[next.id].flags |= KK_VISIT_UNUSED;
        }
    }
    for (size_t i = 0; i < fit->visits.count; i++) {
        const double start = fit->set->spans.items[visits[i].span].start;
        if (visits[i].cause != KAPASITE_NO_ID) {
            visits[i].flags |= visits[visits[i].cause].flags & (KK_VISIT_FAILED | KK_VISIT_UNUSED);
        } else if ((visits[i].flags & KK_VISIT_BACKGROUND) != 0 &&
                   (start < traffic->first || start > traffic->last)) {
            visits[i].flags |= KK_VISIT_UNUSED;
        }
    }
    kk_traffic_summarise(traffic, &fit->model->summary);
    return true;
}

/* Comes once the waits are known, so that a request that only waited long is no slow one. */
static bool leave_out_quick_failures(trace_fit *fit) {
    kk_moments *by_name =
        kapasite_arena_take(fit->arena, fit->set->texts.keys.count, sizeof *by_name);
    if (by_name == NULL) {
        return false;
    }
    kk_visit *visits = fit->visits.items;
    const kk_held_span *spans = fit->set->spans.items;
    kk_moments all = {0};
    for (kk_visit *visit = visits; visit < visits + fit->visits.count; visit++) {
        if (visit->cause == KAPASITE_NO_ID && kk_visit_input_flags(visit) == 0) {
            kk_moments_add(&by_name[spans[visit->span].name], visit->duration - visit->wait);
            kk_moments_add(&all, visit->duration - visit->wait);
        }
    }
    for (kk_visit *visit = visits; visit < visits + fit->visits.count; visit++) {
        if (visit->cause != KAPASITE_NO_ID) {
            visit->flags |= visits[visit->cause].flags & KK_VISIT_UNUSED;
        } else if ((visit->flags & KK_VISIT_FAILED) != 0 &&
                   visit->duration - visit->wait <=
                       kk_slow_failure_time(&by_name[spans[visit->span].name], &all)) {
            visit->flags |= KK_VISIT_UNUSED;
        }
    }
    kapasite_arena_give_back(fit->arena, by_name);
    return true;
}

/* Leaves a time above 0 for only the busiest of the names. */
static bool keep_busiest_pools(trace_fit *fit, double *times) {
    for (size_t i = 0; i < fit->visits.count; i++) {
        const kk_visit *visit = &fit->visits.items[i];
        if (visit->pool != KAPASITE_NO_ID && (visit->flags & KK_VISIT_UNUSED) == 0) {
            times[visit->pool] += visit->duration + 1e-9;
        }
    }
    for (size_t name = 0; name < fit->set->texts.keys.count; name++) {
        if (times[name] > 0 && !kk_ranking_add(fit->arena, &fit->order, times[name], name)) {
            return false;
        }
    }
    while (fit->order.count > KK_FIT_MOST_POOLS) {
        times[kk_ranking_pop(&fit->order).id] = 0;
    }
    kapasite_arena_give_back(fit->arena, fit->order.items);
    fit->order = (kk_ranking){0};
    return true;
}

static uint64_t known_workers(const kk_known_workers *known, uint32_t name) {
    uint64_t workers = 0;
    for (size_t i = 0; i < known->count; i++) {
        workers = known->items[i].name == name ? known->items[i].workers : workers;
    }
    return workers;
}

/* Callers come before their callees. */
static bool number_pools(trace_fit *fit, const kk_known_workers *known) {
    double *times = kapasite_arena_take(fit->arena, fit->set->texts.keys.count, sizeof *times);
    uint32_t *ids = kapasite_arena_take(fit->arena, fit->set->texts.keys.count, sizeof *ids);
    if (times == NULL || ids == NULL || !keep_busiest_pools(fit, times)) {
        return false;
    }
    for (size_t i = 0; i < fit->visits.count; i++) {
        const uint32_t name = fit->visits.items[i].pool;
        if (name != KAPASITE_NO_ID && times[name] > 0 && ids[name] == 0) {
            const kk_fit_pool pool = {.name = kapasite_names_text(&fit->set->texts, name),
                                      .workers = known_workers(known, name)};
            if (!KAPASITE_APPEND(fit->arena, fit->model->pools, pool)) {
                return false;
            }
            ids[name] = (uint32_t)fit->model->pools.count;
        }
        fit->visits.items[i].pool = name != KAPASITE_NO_ID ? ids[name] : 0;
    }
    return true;
}

static bool write_all_steps(trace_fit *fit) {
    const size_t operations = fit->model->operations.count;
    uint32_t *members = kapasite_arena_take(fit->arena, fit->visits.count, sizeof *members);
    size_t *ends = kapasite_arena_take(fit->arena, operations + 2, sizeof *ends);
    if (members == NULL || ends == NULL) {
        return false;
    }
    for (uint32_t id = 1; id <= operations; id++) {
        ends[id + 1] = ends[id] + (size_t)kk_fitted_at(fit->model, id)->facts.count;
    }
    for (uint32_t i = 0; i < fit->visits.count; i++) {
        if (fit->visits.items[i].operation != 0) {
            members[ends[fit->visits.items[i].operation]++] = i;
        }
    }
    bool good = true;
    for (uint32_t id = 1; good && id <= operations; id++) {
        const uint32_t *own = members + ends[id - 1];
        const size_t count = ends[id] - ends[id - 1];
        good = kk_mend_lanes(fit->arena, fit->visits.items, own, count) &&
               kk_write_steps(fit->arena, fit->visits.items, own, count, fit->model, id);
    }
    return good;
}

/* Returns the background operations for each request. */
static double share_out_traffic(const trace_fit *fit) {
    double requests = 0;
    double background = 0;
    for (size_t i = 0; i < fit->visits.count; i++) {
        const kk_visit *visit = &fit->visits.items[i];
        if (visit->operation != 0 && (visit->flags & KK_VISIT_ENTRY) != 0) {
            kk_fit_operation *facts = &kk_fitted_at(fit->model, visit->operation)->facts;
            const bool is_request = (visit->flags & KK_VISIT_REQUEST) != 0;
            ++*(is_request ? &facts->share : &facts->background_share);
            ++*(is_request ? &requests : &background);
        }
    }
    for (size_t i = 0; i < fit->model->operations.count; i++) {
        kk_fit_operation *facts = &fit->model->operations.items[i].facts;
        facts->share /= requests;
        facts->background_share /= background > 0 ? background : 1;
    }
    return background / requests;
}

/* A log has every request, where traces may have only a sample. */
static bool consult_log(trace_fit *fit, kk_log_fit *log) {
    kk_fit_summary *summary = &fit->model->summary;
    if (!kk_add_overhead(log, &fit->visits, fit->model)) {
        return false;
    }
    if ((summary->flags & KK_FIT_SUMMARY_LOG_DIFFERS) == 0 && log->traffic.arrivals > 1) {
        summary->flags = 0;
        summary->out_of_order = log->out_of_order;
        kk_traffic_summarise(&log->traffic, summary);
    }
    return true;
}

bool kk_traces_make_model(const kk_span_set *set, const kk_known_workers *known, kk_log_fit *log,
                          kk_fitted *model) {
    trace_fit fit = {.arena = set->arena, .set = set, .model = model};
    if (!kk_find_visits(set, &fit.visits, &model->summary) || !count_requests(&fit, log->config)) {
        return false;
    }
    if (model->summary.requests == model->summary.failed) {
        return true;
    }
    if (!number_pools(&fit, known) ||
        !kk_find_waits(set, &fit.visits, log->station.workers, model) ||
        !leave_out_quick_failures(&fit) || !kk_name_operations(set, &fit.visits, model) ||
        !write_all_steps(&fit)) {
        return false;
    }
    /* A caller's measured spread includes the waits that were taken out of its callees. */
    if (known->count == 0) {
        kk_judge_spreads(model);
    }
    const double background = share_out_traffic(&fit);
    if (log->added > 0 && !consult_log(&fit, log)) {
        return false;
    }
    model->summary.background_rate = background * model->summary.rate;
    kapasite_arena_give_back(fit.arena, fit.visits.items);
    return true;
}
