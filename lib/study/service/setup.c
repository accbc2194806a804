#include "study/service/setup.h"

#include "core/elementary.h"
#include "sim/service/engine/watches.h"
#include "study/estimate.h"
#include "study/service/loads.h"
#include "study/service/run.h"

static const double suggested_budget = 0.1;

/* Parts that are joined by a call, a cache or a pool have the same root. They go by their sheets.
 */
static uint32_t root_of(uint32_t *parents, size_t sheet) {
    while (parents[sheet] != 0) {
        const uint32_t parent = parents[sheet];
        parents[sheet] = parents[parent] != 0 ? parents[parent] : parent;
        sheet = parent;
    }
    return (uint32_t)sheet;
}

static void join(const kk_studied_service *s, uint32_t *parents, size_t sheet, uint32_t part,
                 uint32_t id) {
    const uint32_t root = root_of(parents, sheet),
                   other = id != 0 ? root_of(parents, kk_sheet_of(s->counts, part, id)) : root;
    parents[root] = other != root ? other : 0;
}

static void join_parts(const kk_studied_service *s, uint32_t *parents) {
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const kk_stretch mix = s->plan->mix_of[id];
        for (size_t i = mix.first; i < mix.first + mix.count; i++) {
            join(s, parents, id, KK_PART_OPERATION, kk_mix_at(s->plan, i)->operation);
        }
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        const size_t sheet = kk_sheet_of(s->counts, KK_PART_OPERATION, id);
        join(s, parents, sheet, KK_PART_POOL, kk_operation_of(s->model, id)->given.pool);
        for (const kk_model_step *step = kk_first_step(s->model, id); step != NULL;
             step = kk_next_step(s->model, step)) {
            join(s, parents, sheet, KK_PART_OPERATION, step->given.operation);
            join(s, parents, sheet, KK_PART_CACHE, step->given.cache);
        }
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        join(s, parents, kk_sheet_of(s->counts, KK_PART_POOL, id), KK_PART_POOL,
             kk_pool_of(s->model, id)->per);
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        join(s, parents, kk_sheet_of(s->counts, KK_PART_CACHE, id), KK_PART_POOL,
             kk_cache_of(s->model, id)->per);
    }
}

/* Each group's traffic is about a sixteenth of the one before, or less. */
static void find_groups(kk_study *study, bool has_no_limits) {
    kk_studied_service *s = study->subject.model;
    const size_t sheets = kk_sheets_in(s->counts);
    uint32_t *parents = kapasite_arena_take(&study->arena, sheets, sizeof *parents);
    double *rates = kapasite_arena_take(&study->arena, sheets, sizeof *rates), highest = 0;
    uint8_t *groups = kapasite_arena_take(&study->arena, sheets, sizeof *groups);
    if (!kk_study_ok(study)) {
        return;
    }
    if (!has_no_limits) {
        join_parts(s, parents);
    }
    study->subject.groups = 0;
    kk_walk_start(study, KK_AS_IT_IS);
    s->flows.from = s->flows.to = 0;
    kk_flows_work_out(&s->flows);
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const uint32_t root = root_of(parents, id);
        rates[root] += fmax(s->flows.traffics[id].rate, kk_traffic_of(s->model, id)->given.rate);
        highest = fmax(highest, rates[root]);
    }
    for (double top = highest; top > 0 && study->subject.groups < KK_MOST_GROUPS;
         study->subject.groups++) {
        double next = 0;
        for (size_t sheet = 1; sheet < sheets; sheet++) {
            const double rate = rates[root_of(parents, sheet)];
            groups[sheet] =
                rate > 0 && rate <= top ? (uint8_t)study->subject.groups : groups[sheet];
            next = 16 * rate < top ? fmax(next, rate) : next;
        }
        top = next;
    }
    study->subject.groups += highest == 0;
    for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_CACHE; part++) {
        s->group_of[part] = groups + kk_sheet_of(s->counts, part, 0);
    }
}

/* A cold cache's start is an upset, and an autoscaler's is a change. Each is event 0. Returns
 * whether a change can make requests fail. */
static bool list_service_events(kk_study *study, const kk_studied_service *s) {
    kk_subject *subject = &study->subject;
    kk_events events = {0};
    bool is_cold = false, may_fail = false;
    uint64_t latest = 0;
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        is_cold = is_cold || (kk_cache_of(s->model, id)->flags & KK_SERVICE_CACHE_COLD) != 0;
    }
    for (size_t i = 0; events.count == 0 && i <= subject->elastic_count; i++) {
        if (is_cold || (i < subject->elastic_count &&
                        kk_is_autoscaled(kk_pool_of(s->model, subject->elastic[i])))) {
            (void)KAPASITE_APPEND(&study->arena, events,
                                  ((kk_event){.starts_upset = is_cold, .ends_upset = is_cold}));
        }
    }
    for (uint32_t id = 1; id <= kk_count_of(s->model, KK_PART_CHANGE); id++) {
        const kk_service_change *change = kk_change_of(s->model, id);
        const uint32_t kind = change->kind;
        if (kind == KK_SERVICE_FLUSH || kind == KK_SERVICE_ROLLOUT) {
            (void)KAPASITE_APPEND(&study->arena, events,
                                  ((kk_event){change->time, id, true, true, false}));
        } else {
            kk_add_events(study, &events, id, change->time, change->until);
        }
        subject->has_incidents = subject->has_incidents || kk_is_incident(change);
        if (kk_is_incident(change) && kind != KK_SERVICE_FLUSH && change->time >= latest) {
            subject->incidents_pool = change->target;
            latest = change->time;
        }
        may_fail = may_fail || kind == KK_SERVICE_SET_TIMEOUT ||
                   kind == KK_SERVICE_SET_QUEUE_LIMIT || kind == KK_SERVICE_SET_MAX_WAIT ||
                   kind >= KK_SERVICE_CRASH;
        subject->can_collapse = subject->can_collapse || kind == KK_SERVICE_SET_RETRIES;
    }
    kk_set_events(study, &events);
    return may_fail;
}

static void list_elastic_pools(kk_study *study, const kk_studied_service *s) {
    KAPASITE_LIST(uint32_t) elastic = {0};
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        const kk_service_pool *host = kk_pool_of(s->model, s->plan->graph.host[id]);
        if (kk_is_autoscaled(host) ||
            (host->startup != 0 && kk_count_of(s->model, KK_PART_CHANGE) != 0)) {
            (void)KAPASITE_APPEND(&study->arena, elastic, id);
        }
    }
    study->subject.elastic = elastic.items;
    study->subject.elastic_count = elastic.count;
}

/* An endpoint that is all of some traffic's is watched as that traffic. */
static void list_watches(kk_study *study, const kk_studied_service *s, kk_targets targets,
                         bool can_fail) {
    double allowed = targets.count != 0 ? 1 : KK_TOLERATED_FAILURES;
    for (size_t i = 0; i < targets.count; i++) {
        allowed = fmin(allowed, targets.items[i].max_failed_share);
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        can_fail = can_fail || s->flows.traffics[id].request.can_fail;
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_OPERATION]; id++) {
        can_fail = can_fail || s->flows.operations[id].effort.can_fail;
    }
    study->subject.target_count = targets.count;
    for (uint32_t id = 1; can_fail && id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const kk_stretch mix = s->plan->mix_of[id];
        (void)KAPASITE_APPEND(&study->arena, targets,
                              kk_watch_on_failures(KK_PART_TRAFFIC, id, allowed));
        for (size_t i = mix.first; mix.count > 1 && i < mix.first + mix.count; i++) {
            const uint32_t endpoint = kk_mix_at(s->plan, i)->operation;
            if (s->weights[endpoint]++ == 0) {
                (void)KAPASITE_APPEND(&study->arena, targets,
                                      kk_watch_on_failures(KK_PART_ENDPOINT, endpoint, allowed));
            }
        }
    }
    study->subject.targets = targets.items;
    study->subject.watch_count = targets.count;
}

typedef KAPASITE_LIST(kk_fix) fixes;

static void add_fix(kk_study *study, fixes *list, kk_fix fix, kk_setting setting) {
    fix.variant =
        (kk_variant){kapasite_arena_copy(&study->arena, &setting, 1, sizeof setting), 1, 1, false};
    fix.is_advisable = true;
    (void)KAPASITE_APPEND(&study->arena, *list, fix);
}

static void list_retry_fixes(kk_study *study, const kk_service *model, fixes *list) {
    static const uint32_t callers[] = {KK_PART_TRAFFIC, KK_PART_STEP};
    kk_settings none = {0}, budgeted = {0};
    for (size_t i = 0; i < 2; i++) {
        for (uint32_t id = 1; id <= kk_count_of(model, callers[i]); id++) {
            const kk_call_options *call =
                i == 0 ? &kk_traffic_of(model, id)->call : &kk_step_of(model, id)->call;
            const bool has_budget =
                (call->flags & KK_CALL_RETRY_BUDGET) != 0 && call->retry_budget <= suggested_budget;
            study->subject.can_collapse = study->subject.can_collapse || call->retries != 0;
            if (call->retries != 0 && !has_budget) {
                kk_add_setting(study, &budgeted, callers[i], id, "retry-budget", suggested_budget);
            }
        }
        kk_add_setting(study, &none, callers[i], 0, "retries", 0);
    }
    if (budgeted.count != 0) {
        (void)KAPASITE_APPEND(&study->arena, *list,
                              ((kk_fix){KK_FIX_RETRY_BUDGET, 0, suggested_budget,
                                        kk_variant_of(&budgeted, 1), true}));
    }
    if (study->subject.can_collapse) {
        (void)KAPASITE_APPEND(&study->arena, *list,
                              ((kk_fix){KK_FIX_NO_RETRIES, 0, 0, kk_variant_of(&none, 1), true}));
    }
}

/* Without both work and waiting, not to block would only mean to have no limit, or nothing. A pool
 * that slows down in a crowd can do more with fewer workers. */
static void list_service_fixes(kk_study *study, const kk_studied_service *s) {
    fixes list = {0};
    list_retry_fixes(study, s->model, &list);
    for (uint32_t id = 1; id <= s->counts[KK_PART_POOL]; id++) {
        const kk_service_pool *pool = kk_pool_of(s->model, id);
        const kk_pool_flow *flow = &s->flows.pools[id];
        if (pool->coherency != 0 &&
            (pool->workers == 0 || kk_best_concurrency(pool) < (double)pool->workers)) {
            add_fix(
                study, &list, (kk_fix){.kind = KK_FIX_WORKERS, id, kk_best_concurrency(pool)},
                (kk_setting){kk_field_of(KK_PART_POOL, id, "workers"), kk_best_concurrency(pool)});
        }
        if (pool->workers != 0 && flow->work.mean > 0 && flow->hold.mean > flow->work.mean &&
            !kk_work_is_unknown(pool)) {
            add_fix(study, &list, (kk_fix){.kind = KK_FIX_NONBLOCKING, id},
                    (kk_setting){kk_field_of(KK_PART_POOL, id, "nonblocking"), 1});
        }
        study->subject.can_collapse = study->subject.can_collapse || pool->coherency != 0;
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_CACHE]; id++) {
        if ((kk_cache_of(s->model, id)->flags & KK_SERVICE_CACHE_SINGLE_FLIGHT) == 0 &&
            s->flows.caches[id].load_time > 0) {
            add_fix(study, &list, (kk_fix){.kind = KK_FIX_SINGLE_FLIGHT, id},
                    (kk_setting){kk_field_of(KK_PART_CACHE, id, "single-flight"), 1});
        }
    }
    study->subject.fixes = list.items;
    study->subject.fix_count = list.count;
}

void kk_take_service(kk_study *study, kk_studied_service *s, kk_targets targets) {
    kapasite_arena *arena = &study->arena;
    kk_subject *subject = &study->subject;
    for (uint32_t part = KK_PART_TRAFFIC; part <= KK_PART_CACHE; part++) {
        s->counts[part] = kk_count_of(s->model, part);
    }
    *subject = (kk_subject){.model = s,
                            .pools = s->counts[KK_PART_POOL],
                            .figure_count = kk_account_figure(s->counts, s->plan->reached.count),
                            .second = kk_settings_of(s->model)->second,
                            .fewest_samples = s->model->fewest_samples,
                            .is_closed = true,
                            .is_thinnable = s->counts[KK_PART_CACHE] == 0,
                            .regroup = find_groups,
                            .begin = kk_service_begin,
                            .apply = kk_service_apply,
                            .weigh = kk_service_weigh,
                            .delay = kk_service_delay,
                            .visits = kk_service_visits,
                            .formula = kk_service_formula,
                            .run = kk_run_service};
    s->subject = subject;
    s->draft = kk_service_draft(s->model);
    if (s->draft == NULL) {
        kk_study_fail(study, KAPASITE_ERR_NO_MEMORY);
        return;
    }
    s->flows = kk_flows_start(s->draft, s->plan, arena);
    s->pools = kapasite_arena_take(arena, s->counts[KK_PART_POOL] + 1, sizeof *s->pools);
    s->caches = kapasite_arena_take(arena, s->counts[KK_PART_CACHE] + 1, sizeof *s->caches);
    s->restored =
        kapasite_arena_take(arena, kk_count_of(s->model, KK_PART_CHANGE) + 1, sizeof *s->restored);
    s->weights = kapasite_arena_take(arena, s->counts[KK_PART_OPERATION] + 1, sizeof *s->weights);
    find_groups(study, false);
    if (!kk_study_ok(study)) {
        return;
    }
    for (uint32_t id = 1; id <= s->counts[KK_PART_TRAFFIC]; id++) {
        const uint32_t kind = kk_traffic_of(s->model, id)->given.kind;
        subject->is_closed = subject->is_closed && kind == KK_TRAFFIC_CLOSED;
        subject->is_thinnable = subject->is_thinnable && kind <= KK_TRAFFIC_PACED;
    }
    list_elastic_pools(study, s);
    list_watches(study, s, targets, list_service_events(study, s));
    list_service_fixes(study, s);
    subject->can_collapse = subject->can_collapse || s->plan->graph.may_deadlock;
}
