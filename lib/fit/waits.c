#include "fit/waits.h"

#include "fit/grouping.h"
#include "fit/station.h"

#include <math.h>

/* The calls with the least transit, which are taken not to have queued. */
#define UNQUEUED_SHARE 0.1

typedef struct wait_finder {
    kapasite_arena *arena;
    const kk_span_set *set;
    kk_visits *visits;
    kk_fitted *model;
    double usual_transit[KK_FIT_MOST_POOLS + 1]; /* by pool; infinite if its workers are unknown */
    kk_ranking order;
} wait_finder;

/* The pool that most requests arrive at. */
static uint32_t front_pool(const wait_finder *finder) {
    size_t requests[KK_FIT_MOST_POOLS + 1] = {0};
    uint32_t front = 1;
    for (size_t i = 0; i < finder->visits->count; i++) {
        const kk_visit *visit = &finder->visits->items[i];
        if ((visit->flags & KK_VISIT_REQUEST) != 0 && visit->pool != 0 &&
            ++requests[visit->pool] > requests[front]) {
            front = visit->pool;
        }
    }
    return front;
}

/* Calls of a kind have the same pool, name and detail. */
typedef struct call_kinds {
    kapasite_names tags;
    KAPASITE_LIST(kk_moments) logs; /* of each kind's times */
} call_kinds;

static uint64_t kind_of_call(const wait_finder *finder, const kk_visit *visit) {
    const kk_held_span *span = &finder->set->spans.items[visit->span];
    return kapasite_pair_tag(visit->pool << 16 | span->detail, span->name);
}

static bool learn_kinds(wait_finder *finder, call_kinds *kinds) {
    for (size_t i = 0; i < finder->visits->count; i++) {
        const kk_visit *visit = &finder->visits->items[i];
        const uint32_t kind = kapasite_names_add(finder->arena, &kinds->tags,
                                                 kind_of_call(finder, visit), KAPASITE_NO_TEXT);
        if (kind == KAPASITE_NO_ID ||
            !KAPASITE_RESERVE(finder->arena, kinds->logs, kinds->tags.keys.count)) {
            return false;
        }
        kk_moments_add(&kinds->logs.items[kind], kk_log_of_time(visit->duration));
    }
    return KAPASITE_RESERVE(finder->arena, kinds->logs,
                            1); /* so that there is a list, even if empty */
}

static bool learn_transits(wait_finder *finder, const kk_station *stations) {
    kk_tally transits[KK_FIT_MOST_POOLS + 1] = {0};
    for (size_t i = 0; i < finder->visits->count; i++) {
        const kk_visit *visit = &finder->visits->items[i];
        if (visit->pool != 0 && stations[visit->pool - 1].workers > 0 && kk_transit_of(visit) > 0 &&
            !kk_tally_add(finder->arena, &transits[visit->pool], kk_transit_of(visit))) {
            return false;
        }
    }
    for (size_t pool = 0; pool <= finder->model->pools.count; pool++) {
        finder->usual_transit[pool] = transits[pool].all.count > 0
                                          ? kk_tally_trimmed_mean(&transits[pool], UNQUEUED_SHARE)
                                          : (double)INFINITY;
        kapasite_arena_give_back(finder->arena, transits[pool].buckets.items);
    }
    return true;
}

/* A server span mostly begins only once a worker has the call, so the queue is in its transit. This
 * is how long before its span the call may have arrived. */
static double lead_of(const wait_finder *finder, const kk_visit *visit) {
    return fmax(0, kk_transit_of(visit) - finder->usual_transit[visit->pool]);
}

static bool order_arrivals(wait_finder *finder) {
    for (size_t i = 0; i < finder->visits->count; i++) {
        const kk_visit *visit = &finder->visits->items[i];
        const double lead = lead_of(finder, visit);
        const kk_ranked entry = {finder->set->spans.items[visit->span].start - lead,
                                 visit->duration + lead, (uint32_t)i, 0};
        if (!kk_ranking_push(finder->arena, &finder->order, entry)) {
            return false;
        }
    }
    return true;
}

static bool serve_visits(wait_finder *finder, kk_station *stations) {
    call_kinds kinds = {0};
    if (!learn_kinds(finder, &kinds) || !learn_transits(finder, stations) ||
        !order_arrivals(finder)) {
        return false;
    }
    while (finder->order.count > 0) {
        const kk_ranked next = kk_ranking_pop(&finder->order);
        kk_visit *visit = &finder->visits->items[next.id];
        const uint32_t kind =
            kapasite_names_find(&kinds.tags, kind_of_call(finder, visit), KAPASITE_NO_TEXT);
        kk_station_call call = {.start = next.key,
                                .duration = next.value,
                                .usual_log = kk_moments_mean(&kinds.logs.items[kind]),
                                .flags = kk_visit_input_flags(visit)};
        if (visit->pool != 0 &&
            !kk_station_serve(finder->arena, &stations[visit->pool - 1], &call)) {
            return false;
        }
        const double wait = next.value - call.duration;
        const double early_wait = fmin(wait, lead_of(finder, visit));
        visit->early_wait = (float)early_wait;
        visit->wait = fmin(wait - early_wait, visit->duration);
    }
    kapasite_names_free(finder->arena, &kinds.tags);
    kapasite_arena_give_back(finder->arena, kinds.logs.items);
    kapasite_arena_give_back(finder->arena, finder->order.items);
    return true;
}

static bool watch_pools(wait_finder *finder, uint64_t front_workers) {
    kk_fit_pool *pools = finder->model->pools.items;
    kk_station *stations =
        kapasite_arena_take(finder->arena, finder->model->pools.count, sizeof *stations);
    const uint32_t front = front_pool(finder);
    for (size_t i = 0; stations != NULL && i < finder->model->pools.count; i++) {
        stations[i].workers =
            i + 1 == front && pools[i].workers == 0 ? front_workers : pools[i].workers;
    }
    if (stations == NULL || !serve_visits(finder, stations)) {
        return false;
    }
    for (size_t i = 0; i < finder->model->pools.count; i++) {
        const kk_text name = pools[i].name;
        pools[i] = kk_station_findings(&stations[i]);
        pools[i].name = name;
        pools[i].flags |= i + 1 == front ? KK_FIT_POOL_FRONT : 0;
    }
    return true;
}

bool kk_find_waits(const kk_span_set *set, kk_visits *visits, uint64_t front_workers,
                   kk_fitted *model) {
    wait_finder finder = {.arena = set->arena, .set = set, .visits = visits, .model = model};
    return watch_pools(&finder, front_workers);
}
