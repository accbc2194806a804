#include "fit/operations.h"

#include "core/elementary.h"
#include "fit/base/heap.h"
#include "fit/grouping.h"

#include <math.h>

enum {
    MOST_OF_ONE_NAME = 8,
    MOST_SPLIT_OPERATIONS = 1000,
    FEWEST_TO_SPLIT = 5,
    ERRORS_TO_SPLIT = 4,
    VISIT_KIND = KK_VISIT_ENTRY | KK_VISIT_OPAQUE
};

#define CLEAR_DIFFERENCE 0.05

typedef struct call_chain {
    kk_moments times, logs;
    double measured_time;
    uint32_t caller, label;
    uint32_t kind, height;
    uint32_t leader;      /* the chain that it has joined, or itself */
    uint32_t next_leader; /* of the same label, kind and height */
    uint32_t operation;
} call_chain;

typedef struct operation_namer {
    kapasite_arena *arena;
    const kk_span_set *set;
    kk_visits *visits;
    kapasite_names labels; /* a name within a pool */
    KAPASITE_LIST(call_chain) chains;
} operation_namer;

/* Each stage leaves its result in the visit's `operation`: first a label, then a chain. */
static bool label_visits(operation_namer *namer) {
    KAPASITE_LIST(kk_route_use) uses = {0};
    for (size_t i = 0; i < namer->visits->count; i++) {
        kk_visit *visit = &namer->visits->items[i];
        const kk_text name =
            kapasite_names_text(&namer->set->texts, namer->set->spans.items[visit->span].name);
        visit->operation = kapasite_names_add(namer->arena, &namer->labels, visit->pool, name);
        if (visit->operation == KAPASITE_NO_ID ||
            !KAPASITE_RESERVE(namer->arena, uses, (size_t)visit->operation + 1)) {
            return false;
        }
        if ((visit->flags & KK_VISIT_UNUSED) == 0) {
            uses.items[visit->operation].count++;
            uses.items[visit->operation].time += visit->duration;
        }
    }
    const uint32_t *new_ids =
        kk_group_routes(namer->arena, &namer->labels, uses.items, KK_FIT_MOST_ROUTES);
    for (size_t i = 0; new_ids != NULL && i < namer->visits->count; i++) {
        namer->visits->items[i].operation = new_ids[namer->visits->items[i].operation];
    }
    return new_ids != NULL;
}

static bool chain_visit(operation_namer *namer, kapasite_names *keys, kk_visit *visit) {
    const bool is_entry = (visit->flags & KK_VISIT_ENTRY) != 0;
    const call_chain fresh = {.caller = is_entry ? KAPASITE_NO_ID
                                                 : namer->visits->items[visit->cause].operation,
                              .label = visit->operation,
                              .kind = visit->flags & VISIT_KIND};
    const uint16_t rest[] = {(uint16_t)fresh.kind,
                             is_entry ? 0 : namer->set->spans.items[visit->span].detail};
    visit->operation =
        kapasite_names_add(namer->arena, keys, kapasite_pair_tag(fresh.caller, fresh.label),
                           (kk_text){(const char *)rest, sizeof rest});
    if (visit->operation == KAPASITE_NO_ID ||
        (visit->operation == namer->chains.count &&
         !KAPASITE_APPEND(namer->arena, namer->chains, fresh))) {
        return false;
    }
    call_chain *chain = &namer->chains.items[visit->operation];
    kk_moments_add(&chain->times, visit->duration - visit->wait);
    kk_moments_add(&chain->logs, kapasite_log(visit->duration - visit->wait + 1e-6));
    chain->measured_time += visit->duration;
    return true;
}

static bool chain_visits(operation_namer *namer) {
    kapasite_names keys = {0};
    for (size_t i = 0; i < namer->visits->count; i++) {
        kk_visit *visit = &namer->visits->items[i];
        if ((visit->flags & KK_VISIT_UNUSED) == 0 && !chain_visit(namer, &keys, visit)) {
            return false;
        }
    }
    for (size_t i = namer->chains.count; i-- > 0;) {
        const call_chain *chain = &namer->chains.items[i];
        if (chain->caller != KAPASITE_NO_ID &&
            namer->chains.items[chain->caller].height <= chain->height) {
            namer->chains.items[chain->caller].height = chain->height + 1;
        }
    }
    kapasite_names_free(namer->arena, &keys);
    return true;
}

static double distance_between(const call_chain *one, const call_chain *other) {
    return fabs(kk_moments_mean(&one->logs) - kk_moments_mean(&other->logs));
}

static bool clearly_differ(const call_chain *leader, const call_chain *chain) {
    const double mean = kk_moments_mean(&leader->times);
    return chain->times.count >= FEWEST_TO_SPLIT &&
           ((distance_between(leader, chain) > CLEAR_DIFFERENCE &&
             kk_moments_differ(&leader->logs, &chain->logs, ERRORS_TO_SPLIT)) ||
            (fabs(kk_moments_mean(&chain->times) - mean) > CLEAR_DIFFERENCE * mean &&
             kk_moments_differ(&leader->times, &chain->times, ERRORS_TO_SPLIT)));
}

/* Joins the chain to the nearest leader from `first` on, or makes it one more. True if it leads. */
static bool join_or_lead(call_chain *chains, uint32_t first, uint32_t id, bool may_split) {
    call_chain *chain = &chains[id];
    uint32_t nearest = first;
    uint32_t last = first;
    size_t leaders = 0;
    for (uint32_t at = first; at != KAPASITE_NO_ID;
         last = at, at = chains[at].next_leader, leaders++) {
        if (distance_between(&chains[at], chain) < distance_between(&chains[nearest], chain)) {
            nearest = at;
        }
    }
    if (may_split && leaders < MOST_OF_ONE_NAME && clearly_differ(&chains[nearest], chain)) {
        chains[last].next_leader = id;
        return true;
    }
    chain->leader = nearest;
    kk_moments_merge(&chains[nearest].times, &chain->times);
    kk_moments_merge(&chains[nearest].logs, &chain->logs);
    chains[nearest].measured_time += chain->measured_time;
    return false;
}

static bool add_operation_for(const operation_namer *namer, call_chain *leader, kk_fitted *model) {
    if (leader->operation == 0) {
        leader->operation = kk_fitted_add_operation(
            namer->arena, model, kapasite_names_text(&namer->labels, leader->label),
            (uint32_t)namer->labels.keys.items[leader->label].tag, &leader->times,
            leader->measured_time);
    }
    return leader->operation != 0;
}

/* The commonest chains lead. A request's chain is alone of its kind, so it is done at once. */
static bool join_chains(operation_namer *namer, kk_fitted *model) {
    call_chain *chains = namer->chains.items;
    kk_ranking order = {0};
    bool good = true;
    for (size_t i = 0; good && i < namer->chains.count; i++) {
        good = kk_ranking_add(namer->arena, &order, -chains[i].times.count, i);
    }
    kapasite_names families = {0};
    KAPASITE_LIST(uint32_t) first_leaders = {0};
    for (size_t splits = 0; good && order.count > 0;) {
        const uint32_t id = kk_ranking_pop(&order).id;
        call_chain *chain = &chains[id];
        chain->leader = id;
        chain->next_leader = KAPASITE_NO_ID;
        const uint64_t tag = kapasite_pair_tag(chain->label, chain->height << 8 | chain->kind);
        const uint32_t family = kapasite_names_add(namer->arena, &families, tag, KAPASITE_NO_TEXT);
        if (family < first_leaders.count) {
            splits += join_or_lead(chains, first_leaders.items[family], id,
                                   splits < MOST_SPLIT_OPERATIONS);
        } else {
            good =
                family != KAPASITE_NO_ID && KAPASITE_APPEND(namer->arena, first_leaders, id) &&
                ((chain->kind & KK_VISIT_REQUEST) == 0 || add_operation_for(namer, chain, model));
        }
    }
    return good;
}

bool kk_name_operations(const kk_span_set *set, kk_visits *visits, kk_fitted *model) {
    operation_namer namer = {.arena = set->arena, .set = set, .visits = visits};
    if (!label_visits(&namer) || !chain_visits(&namer) || !join_chains(&namer, model)) {
        return false;
    }
    call_chain *chains = namer.chains.items;
    for (kk_visit *visit = visits->items; visit < visits->items + visits->count; visit++) {
        if ((visit->flags & KK_VISIT_UNUSED) != 0) {
            visit->operation = 0;
            continue;
        }
        call_chain *leader = &chains[chains[visit->operation].leader];
        if (!add_operation_for(&namer, leader, model)) {
            return false;
        }
        visit->operation = leader->operation;
    }
    kapasite_arena_give_back(namer.arena, chains);
    return true;
}
