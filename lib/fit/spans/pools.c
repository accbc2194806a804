#include "fit/spans/pools.h"

#include "fit/measure/routes.h"
#include "fit/spans/timing.h"

#include <math.h>

/* The calls with the least transit, which are taken not to have queued. */
#define UNQUEUED_SHARE 0.1
/* A change in a pool's times is weighed against this much of the time that requests spend
 * elsewhere.
 */
#define SHARE_OF_OTHER_TIME 0.3

typedef struct pool_fitter {
    kk_visits *visits;
    kk_fitted *fitted;
    kk_keyed_list members[KK_FIT_MOST_POOLS + 1]; /* by pool: visits, and when each arrived */
    kk_fitted_queue *queues[KK_FIT_MOST_POOLS + 1];
    double entry_time; /* the sum over all requests */
} pool_fitter;

static bool holds_a_worker(const kk_visit *visit) {
    return visit->kind < KK_VISIT_LOOKUP && (visit->flags & KK_VISIT_ABSORBED) == 0;
}

/* Leaves a time above 0 for only the busiest of the names. */
static bool keep_busiest_pools(const kk_visits *visits, double *times) {
    for (size_t id = 0; id < visits->list.count; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        if (visit->pool != KAPASITE_NO_ID && holds_a_worker(visit) &&
            (kk_entry_flags(visits, visit) & KK_VISIT_EXCLUDED) == 0) {
            times[visit->pool] += visit->duration + 1e-9;
        }
    }
    kk_keyed_list order = {.count = 0};
    for (uint32_t name = 0; name < visits->set->texts.keys.count; name++) {
        if (times[name] > 0 &&
            !KAPASITE_APPEND(visits->arena, order, ((kk_keyed){-times[name], name}))) {
            return false;
        }
    }
    const bool good = KK_SORT_LIST(visits->arena, order);
    for (size_t i = KK_FIT_MOST_POOLS; i < order.count; i++) {
        times[order.items[i].id] = 0;
    }
    return good;
}

static uint64_t known_workers(const kk_known_workers *known, uint32_t name, uint64_t otherwise) {
    for (size_t i = 0; i < known->count; i++) {
        otherwise = known->items[i].name == name ? known->items[i].workers : otherwise;
    }
    return otherwise;
}

static bool number_pools(pool_fitter *fitter, const kk_known_workers *known) {
    kk_visits *visits = fitter->visits;
    kk_fitted *fitted = fitter->fitted;
    const size_t names = visits->set->texts.keys.count;
    double *times = kapasite_arena_take(visits->arena, names, sizeof *times);
    uint32_t *ids = kapasite_arena_take(visits->arena, names, sizeof *ids);
    if (ids == NULL || !keep_busiest_pools(visits, times)) {
        return false;
    }
    for (size_t id = 0; id < visits->list.count; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        const uint32_t name = visit->pool;
        if (name != KAPASITE_NO_ID && times[name] > 0 && ids[name] == 0) {
            const kk_fitted_pool pool = {.facts.name =
                                             kapasite_names_text(&visits->set->texts, name),
                                         .settings.workers = known_workers(known, name, 0)};
            if (!KAPASITE_APPEND(visits->arena, fitted->pools, pool)) {
                return false;
            }
            ids[name] = (uint32_t)fitted->pools.count;
        }
        visit->pool = name != KAPASITE_NO_ID ? ids[name] : 0;
    }
    return true;
}

static const kk_visit *calling_host(const kk_visits *visits, const kk_visit *visit) {
    return kk_host_of(visits,
                      visit->cause != KAPASITE_NO_ID ? kk_visit_at(visits, visit->cause) : visit);
}

/* Also finds the pools that lie in their callers, and the one that most requests arrive at. */
static bool list_members(pool_fitter *fitter, const kk_known_workers *known) {
    const kk_visits *visits = fitter->visits;
    kk_fitted_pool *pools = fitter->fitted->pools.items;
    size_t requests[KK_FIT_MOST_POOLS + 1] = {0};
    uint32_t front = 1;
    for (uint32_t id = 0; id < visits->list.count; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        const kk_visit *caller = calling_host(visits, visit);
        fitter->entry_time += (visit->flags & KK_VISIT_ENTRY) != 0 ? visit->duration : 0;
        if (visit->pool == 0 || !holds_a_worker(visit)) {
            continue;
        }
        if ((visit->flags & KK_VISIT_POOLED) != 0 && caller->kind == KK_VISIT_SERVER &&
            caller->pool != visit->pool) {
            pools[visit->pool - 1].settings.per = caller->pool;
        }
        if (((visit->flags & KK_VISIT_REQUEST) != 0 || caller->kind == KK_VISIT_CLIENT) &&
            ++requests[visit->pool] > requests[front]) {
            front = visit->pool;
        }
        if (!KAPASITE_APPEND(visits->arena, fitter->members[visit->pool],
                             ((kk_keyed){visit->start, id}))) {
            return false;
        }
    }
    if (fitter->fitted->pools.count > 0) {
        kk_fitted_pool *pool = &pools[front - 1];
        pool->facts.flags = KK_FIT_POOL_FRONT;
        if (pool->settings.workers == 0) {
            pool->settings.workers = known_workers(known, KAPASITE_NO_ID, 0);
        }
    }
    return true;
}

/* A server span mostly begins only once a worker has the call, so the queue is in its transit.
 * Moves each arrival back by as much as its transit was longer than usual. */
static bool move_arrivals_back(const pool_fitter *fitter, kk_keyed_list *members) {
    kapasite_arena *arena = fitter->visits->arena;
    kk_times transits = {.count = 0};
    for (size_t i = 0; i < members->count; i++) {
        const kk_visit *visit = kk_visit_at(fitter->visits, members->items[i].id);
        if (visit->call_time > visit->duration &&
            !kk_times_add(arena, &transits, visit->call_time - visit->duration, 1)) {
            return false;
        }
    }
    if (transits.count > 0 && KK_SORT_LIST(arena, transits.list)) {
        const double usual = kk_times_mean_of_quickest(&transits, UNQUEUED_SHARE);
        for (size_t i = 0; i < members->count; i++) {
            const kk_visit *visit = kk_visit_at(fitter->visits, members->items[i].id);
            members->items[i].key -= fmax(0, visit->call_time - visit->duration - usual);
        }
    }
    kk_times_free(arena, &transits);
    return kapasite_arena_ok(arena);
}

static uint16_t replica_of_visit(const pool_fitter *fitter, const kk_visit *visit) {
    const kk_visits *visits = fitter->visits;
    if (fitter->fitted->pools.items[visit->pool - 1].settings.per != 0) {
        return kk_span_of(visits, calling_host(visits, visit))->instance;
    }
    return visit->kind == KK_VISIT_SERVER ? kk_span_of(visits, visit)->instance : 0;
}

/* Calls of a kind have the same name and detail, and are the same kind of visit. */
static bool make_batch(const pool_fitter *fitter, const kk_keyed_list *members,
                       kk_call_batch *batch) {
    const kk_visits *visits = fitter->visits;
    kapasite_names kinds = {.slot_count = 0};
    *batch = (kk_call_batch){kapasite_arena_take(visits->arena, members->count, sizeof(kk_timed)),
                             members->count, .kinds = 0};
    for (size_t i = 0; i < members->count && kapasite_arena_ok(visits->arena); i++) {
        const kk_visit *visit = kk_visit_at(visits, members->items[i].id);
        const kk_held_span *span = kk_span_of(visits, visit);
        const uint8_t flags = kk_entry_flags(visits, visit);
        batch->calls[i] =
            (kk_timed){.start = members->items[i].key,
                       .duration = visit->duration + (visit->start - members->items[i].key),
                       .wait = (float)(visit->wait + visit->early_wait),
                       .weight = 1,
                       .kind = kapasite_names_add(visits->arena, &kinds,
                                                  kapasite_pair_tag(span->detail, span->name),
                                                  (kk_text){(const char *)&visit->kind, 1}),
                       .replica = replica_of_visit(fitter, visit),
                       .flags = ((flags & KK_VISIT_FAILED) != 0 ? KK_FIT_INPUT_FAILED : 0) |
                                ((flags & KK_VISIT_EXCLUDED) != 0 ? KK_TIMED_EXCLUDED : 0) |
                                ((flags & KK_VISIT_PROBE) != 0 ? KK_TIMED_PROBE : 0)};
    }
    batch->kinds = kinds.keys.count;
    kapasite_names_free(visits->arena, &kinds);
    return kk_batch_open(visits->arena, batch);
}

/* A wait further down would pass for the pool's own, and a sample lacks most of those it waited
 * for. */
static bool may_show_workers(const pool_fitter *fitter, const kk_keyed_list *members) {
    const kk_fitted *fitted = fitter->fitted;
    bool may_show =
        (fitted->config->flags & KK_FIT_KEEP_WAITS) == 0 && fitted->summary.scale <= 1.01;
    for (size_t i = 0; may_show && i < members->count; i++) {
        const kk_visit *visit = kk_visit_at(fitter->visits, members->items[i].id);
        may_show = visit->first_call == KAPASITE_NO_ID && (visit->flags & KK_VISIT_POOLED) == 0;
    }
    return may_show;
}

/* The batch is kept, for its flags. */
static bool take_out_waits(pool_fitter *fitter, uint32_t pool, kk_call_batch *batch) {
    kapasite_arena *arena = fitter->visits->arena;
    kk_keyed_list *members = &fitter->members[pool];
    kk_fitted_queue *queue = fitter->queues[pool] = kapasite_arena_take(arena, 1, sizeof *queue);
    if (queue == NULL) {
        return false;
    }
    queue->workers = fitter->fitted->pools.items[pool - 1].settings.workers;
    if ((queue->workers != 0 && !move_arrivals_back(fitter, members)) ||
        !KK_SORT_LIST(arena, *members) || !make_batch(fitter, members, batch)) {
        return false;
    }
    kk_batch_compare(batch);
    if (!kk_count_workers(arena, queue, batch, may_show_workers(fitter, members)) ||
        !kk_take_out_waits(arena, queue, batch)) {
        return false;
    }
    for (size_t i = 0; queue->workers != 0 && i < members->count; i++) {
        kk_visit *visit = kk_visit_at(fitter->visits, members->items[i].id);
        visit->early_wait =
            fmin((double)batch->calls[i].wait, visit->start - members->items[i].key);
        visit->wait = fmin((double)batch->calls[i].wait - visit->early_wait, visit->duration);
    }
    return true;
}

/* Only a visit's own time is looked at, so that each pool answers for itself alone. */
static bool watch_pool(pool_fitter *fitter, uint32_t id, kk_call_batch *batch) {
    const kk_visits *visits = fitter->visits;
    const kk_keyed *members = fitter->members[id].items;
    kk_fitted_pool *pool = &fitter->fitted->pools.items[id - 1];
    double own_time = 0;
    for (size_t i = 0; i < batch->count; i++) {
        const kk_visit *visit = kk_visit_at(visits, members[i].id);
        batch->own[i] = visit->own + visit->transit;
        own_time += batch->own[i];
        if ((kk_entry_flags(visits, visit) & KK_VISIT_EXCLUDED) == 0) {
            pool->held += visit->unqueued *
                          (double)kk_span_of(visits, kk_visit_at(visits, visit->entry))->weight;
        }
    }
    batch->other_time = SHARE_OF_OTHER_TIME * fmax(0, fitter->entry_time - own_time) /
                        fmax((double)batch->count, 1);
    kk_batch_compare(batch);
    if (!kk_find_spells(visits->arena, batch, id, &fitter->fitted->spells) ||
        !kk_watch_crowding(visits->arena, fitter->queues[id], batch)) {
        return false;
    }
    for (size_t i = 0; i < batch->count; i++) {
        kk_visit *visit = kk_visit_at(visits, members[i].id);
        visit->slowness = (float)batch->slowness[i];
        visit->own /= (double)visit->slowness;
        visit->transit /= (double)visit->slowness;
    }
    kk_describe_pool(pool, fitter->queues[id]);
    kk_queue_free(visits->arena, fitter->queues[id]);
    kk_batch_close(visits->arena, batch);
    kapasite_arena_give_back(visits->arena, batch->calls);
    kapasite_arena_give_back(visits->arena, fitter->members[id].items);
    return true;
}

bool kk_fit_pools(kk_visits *visits, const kk_known_workers *known, kk_fitted *fitted) {
    pool_fitter fitter = {.visits = visits, .fitted = fitted};
    kk_call_batch batches[KK_FIT_MOST_POOLS + 1];
    bool good = number_pools(&fitter, known) && list_members(&fitter, known);
    const uint32_t count = (uint32_t)fitted->pools.count;
    for (uint32_t id = 1; good && id <= count; id++) {
        good = take_out_waits(&fitter, id, &batches[id]);
    }
    good = good && kk_arrange_calls(visits);
    for (uint32_t id = 1; good && id <= count; id++) {
        good = watch_pool(&fitter, id, &batches[id]);
    }
    return good;
}
