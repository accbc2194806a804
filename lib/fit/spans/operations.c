#include "fit/spans/operations.h"

#include "core/elementary.h"
#include "fit/measure/routes.h"

#include <math.h>

enum {
    MOST_OF_ONE_NAME = 8,
    MOST_SPLIT_OPERATIONS = 1000,
    FEWEST_TO_SPLIT = 5,
    ERRORS_TO_SPLIT = 4,
    ENTRY_KIND = KK_VISIT_ENTRY | KK_VISIT_PROBE | KK_VISIT_FAILED
};

#define CLEAR_DIFFERENCE 0.05

/* What a visit must share with another to be of the same operation. It has no padding. */
typedef struct visit_family {
    uint32_t label; /* a name within a pool */
    uint32_t is_detached;
    uint8_t kind, flags, cache, height;
} visit_family;

typedef struct call_chain {
    visit_family family;
    uint32_t caller;
    kapasite_moments times, logs;
    kk_times totals; /* with no list */
    double measured_sum;
    uint32_t leader;      /* the chain that it has joined, or itself */
    uint32_t next_leader; /* of the same family */
    uint32_t operation;
} call_chain;

/* What requests of one label took. Neither has a list. */
typedef struct label_outcomes {
    kk_times successes, failures;
    uint32_t operation;
} label_outcomes;

typedef struct operation_namer {
    kk_visits *visits;
    kk_fitted *fitted;
    kapasite_names labels, chain_keys;
    label_outcomes *outcomes; /* by label */
    KAPASITE_LIST(call_chain) chains;
} operation_namer;

static double weight_of_visit(const kk_visits *visits, const kk_visit *visit) {
    return (double)kk_span_of(visits, kk_visit_at(visits, visit->entry))->weight;
}

static bool is_left_out(const kk_visits *visits, const kk_visit *visit) {
    return (visit->flags & KK_VISIT_ABSORBED) != 0 ||
           (kk_entry_flags(visits, visit) & KK_VISIT_EXCLUDED) != 0;
}

static kk_text name_of_visit(const kk_visits *visits, const kk_visit *visit) {
    if (visit->kind == KK_VISIT_TRANSACTION) {
        return (kk_text){"transaction", 11};
    }
    const uint32_t span = kk_span_behind_root(visits->set->spans.items, visit->span);
    const kk_held_span *named =
        &visits->set->spans.items[visit->kind == KK_VISIT_CLIENT ? span : visit->span];
    return kapasite_names_text(&visits->set->texts, named->name);
}

/* Each stage leaves its result in the visit's `operation`: first a label, then a chain. Its
 * `endpoint` keeps the label until the end. */
static bool label_visits(operation_namer *namer) {
    const kk_visits *visits = namer->visits;
    KAPASITE_LIST(kk_route_use) uses = {.count = 0};
    for (size_t id = 0; id < visits->list.count; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        const uint32_t tag = (visit->kind == KK_VISIT_CLIENT ? 0 : visit->pool) +
                             ((visit->flags & KK_VISIT_PROBE) != 0 ? KK_PROBES_OF_POOL : 0);
        visit->operation =
            kapasite_names_add(visits->arena, &namer->labels, tag, name_of_visit(visits, visit));
        if (visit->operation == KAPASITE_NO_ID ||
            !KAPASITE_RESERVE(visits->arena, uses, (size_t)visit->operation + 1)) {
            return false;
        }
        if (!is_left_out(visits, visit)) {
            uses.items[visit->operation].count += weight_of_visit(visits, visit);
            uses.items[visit->operation].time += weight_of_visit(visits, visit) * visit->duration;
        }
    }
    const uint32_t *new_ids =
        kk_group_routes(visits->arena, &namer->labels, uses.items, KK_FIT_MOST_ROUTES);
    for (size_t id = 0; new_ids != NULL && id < visits->list.count; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        visit->endpoint = visit->operation = new_ids[visit->operation];
    }
    return new_ids != NULL;
}

/* Failures that take about as long as successes are only counted, and the successes stand for them.
 * A request that can only fail is the endpoint itself. The others keep their flag, and get a part.
 */
static bool sort_out_failures(operation_namer *namer) {
    const kk_visits *visits = namer->visits;
    namer->outcomes =
        kapasite_arena_take(visits->arena, namer->labels.keys.count, sizeof(label_outcomes));
    for (int is_counted = 0; namer->outcomes != NULL && is_counted < 2; is_counted++) {
        for (size_t id = 0; id < visits->of_spans; id++) {
            kk_visit *visit = kk_visit_at(visits, id);
            label_outcomes *outcomes = &namer->outcomes[visit->operation];
            const bool has_failed = (visit->flags & KK_VISIT_FAILED) != 0;
            if ((visit->flags & KK_VISIT_REQUEST) == 0 || is_left_out(visits, visit)) {
                continue;
            }
            if (!is_counted) {
                kk_times_count(has_failed ? &outcomes->failures : &outcomes->successes,
                               visit->unqueued, weight_of_visit(visits, visit));
            } else if (has_failed && outcomes->successes.weight > 0 &&
                       !kk_failures_differ(&outcomes->successes, &outcomes->failures)) {
                visit->flags |= KK_VISIT_UNUSED;
            }
        }
    }
    return namer->outcomes != NULL;
}

/* Returns the height of the visit's chain so far. Requests of one label are one operation, whatever
 * kind of visit each is. */
static uint8_t chain_visit(operation_namer *namer, kk_visit *visit, uint32_t caller) {
    const kk_visits *visits = namer->visits;
    const bool is_entry = caller == KAPASITE_NO_ID;
    const bool has_no_detail = is_entry || visit->kind >= KK_VISIT_LOOKUP;
    const call_chain fresh = {.family = {.label = visit->operation,
                                         .is_detached = visit->is_detached,
                                         .kind = is_entry ? 0 : visit->kind,
                                         .flags = is_entry ? visit->flags & ENTRY_KIND : 0,
                                         .cache = visit->cache},
                              .caller = caller};
    const uint32_t id = kapasite_names_add(
        visits->arena, &namer->chain_keys,
        kapasite_pair_tag(caller, has_no_detail ? 0 : kk_span_of(visits, visit)->detail),
        (kk_text){(const char *)&fresh.family, sizeof fresh.family});
    if (id == KAPASITE_NO_ID ||
        (id == namer->chains.count && !KAPASITE_APPEND(visits->arena, namer->chains, fresh))) {
        return 0;
    }
    visit->operation = id;
    uint8_t height = namer->chains.items[id].family.height;
    for (uint32_t at = visit->first_call; at != KAPASITE_NO_ID;
         at = kk_visit_at(visits, at)->next_call) {
        height =
            (uint8_t)kapasite_max(height, chain_visit(namer, kk_visit_at(visits, at), id) + 1U);
    }
    call_chain *chain = &namer->chains.items[id];
    kapasite_moments_add(&chain->times, visit->unqueued);
    kapasite_moments_add(&chain->logs, kapasite_log(visit->unqueued + 1e-6));
    kk_times_count(&chain->totals, visit->unqueued, weight_of_visit(visits, visit));
    chain->measured_sum += visit->duration * weight_of_visit(visits, visit);
    return chain->family.height = height;
}

static double distance_between(const call_chain *one, const call_chain *other) {
    return fabs(one->logs.mean - other->logs.mean);
}

static bool clearly_differ(const call_chain *leader, const call_chain *chain) {
    const double mean = leader->times.mean;
    return chain->times.count >= FEWEST_TO_SPLIT &&
           ((distance_between(leader, chain) > CLEAR_DIFFERENCE &&
             kk_means_differ(&leader->logs, &chain->logs, ERRORS_TO_SPLIT)) ||
            (fabs(chain->times.mean - mean) > CLEAR_DIFFERENCE * mean &&
             kk_means_differ(&leader->times, &chain->times, ERRORS_TO_SPLIT)));
}

/* Joins the chain to the nearest leader from `first` on, or makes it one more. True if it leads. */
static bool join_or_lead(call_chain *chains, uint32_t first, uint32_t id, bool may_split) {
    call_chain *chain = &chains[id];
    call_chain *nearest = &chains[first];
    uint32_t last = first;
    size_t leaders = 0;
    for (uint32_t at = first; at != KAPASITE_NO_ID;
         last = at, at = chains[at].next_leader, leaders++) {
        if (distance_between(&chains[at], chain) < distance_between(nearest, chain)) {
            nearest = &chains[at];
        }
    }
    if (may_split && leaders < MOST_OF_ONE_NAME && clearly_differ(nearest, chain)) {
        chains[last].next_leader = id;
        return true;
    }
    chain->leader = (uint32_t)(nearest - chains);
    kapasite_moments_merge(&nearest->times, &chain->times);
    kapasite_moments_merge(&nearest->logs, &chain->logs);
    nearest->totals.count += chain->totals.count;
    nearest->totals.weight += chain->totals.weight;
    nearest->totals.sum += chain->totals.sum;
    nearest->totals.squares += chain->totals.squares;
    nearest->measured_sum += chain->measured_sum;
    return false;
}

/* The commonest chains lead. A cache step has one miss, so lookups and misses are of one operation
 * only where their callers are. */
static bool join_chains(operation_namer *namer, kk_keyed_list *order) {
    kapasite_arena *arena = namer->visits->arena;
    call_chain *chains = namer->chains.items;
    for (uint32_t id = 0; id < namer->chains.count; id++) {
        if (!KAPASITE_APPEND(arena, *order, ((kk_keyed){-chains[id].totals.weight, id}))) {
            return false;
        }
    }
    kapasite_names families = {.slot_count = 0};
    KAPASITE_LIST(uint32_t) first_leaders = {.count = 0};
    bool good = KK_SORT_LIST(arena, *order);
    for (size_t i = 0, splits = 0; good && i < order->count; i++) {
        const uint32_t id = order->items[i].id;
        call_chain *chain = &chains[id];
        chain->leader = id;
        chain->next_leader = KAPASITE_NO_ID;
        const uint32_t family =
            kapasite_names_add(arena, &families, chain->family.cache != 0 ? id : 0,
                               (kk_text){(const char *)&chain->family, sizeof chain->family});
        if (family < first_leaders.count) {
            splits += join_or_lead(chains, first_leaders.items[family], id,
                                   splits < MOST_SPLIT_OPERATIONS);
        } else {
            good = family != KAPASITE_NO_ID && KAPASITE_APPEND(arena, first_leaders, id);
        }
    }
    return good;
}

static void describe_entry(operation_namer *namer, const call_chain *chain) {
    kk_fitted_operation *operation = kk_fitted_at(namer->fitted, chain->operation);
    label_outcomes *outcomes = &namer->outcomes[chain->family.label];
    if ((chain->family.flags & KK_VISIT_BACKGROUND) != 0) {
        operation->weights[KK_BACKGROUND] = chain->totals.weight;
    } else if (outcomes->operation != 0) {
        kk_make_failure_part(namer->fitted, outcomes->operation, chain->operation);
    } else {
        const double weight = outcomes->successes.weight + outcomes->failures.weight;
        outcomes->operation = chain->operation;
        operation->weights[(chain->family.flags & KK_VISIT_PROBE) != 0 ? KK_PROBES : KK_OBSERVED] =
            weight;
        operation->facts.count = (uint64_t)(outcomes->successes.count + outcomes->failures.count);
        operation->facts.failed_share = outcomes->failures.weight / weight;
    }
}

/* Returns the chain's operation, or 0 if memory runs out. A cache's parts are named after the
 * caller, which has its operation already. */
static uint32_t operation_of_chain(operation_namer *namer, uint32_t id) {
    call_chain *chains = namer->chains.items;
    call_chain *leader = &chains[chains[id].leader];
    if (leader->operation != 0) {
        return leader->operation;
    }
    const visit_family family = leader->family;
    const uint32_t pool = (uint32_t)namer->labels.keys.items[family.label].tag % KK_PROBES_OF_POOL;
    leader->operation = kk_fitted_add_operation(
        namer->fitted, kapasite_names_text(&namer->labels, family.label),
        family.kind < KK_VISIT_LOOKUP ? pool : 0, &leader->totals, leader->measured_sum);
    if (leader->operation != 0 && family.flags != 0) {
        describe_entry(namer, leader);
    } else if (leader->operation != 0 && family.is_detached) {
        kk_fitted_at(namer->fitted, leader->operation)->detached = leader->totals.weight;
    } else if (leader->operation != 0 && family.cache != 0) {
        kk_fitted_operation *part = kk_fitted_at(namer->fitted, leader->operation);
        const bool is_miss = family.kind == KK_VISIT_MISS;
        const uint32_t owner = is_miss ? chains[leader->caller].caller : leader->caller;
        part->facts.flags = KK_FIT_OPERATION_PART;
        part->owner = chains[chains[owner].leader].operation;
        part->suffix = is_miss ? "miss" : "lookup";
    }
    return leader->operation;
}

/* First the requests that succeed, by weight. Then the rest, each chain after its caller. */
static bool add_operations(operation_namer *namer, const kk_keyed_list *order) {
    for (size_t i = 0; i < order->count; i++) {
        const uint8_t flags = namer->chains.items[order->items[i].id].family.flags;
        if ((flags & (KK_VISIT_REQUEST | KK_VISIT_FAILED)) == KK_VISIT_REQUEST &&
            operation_of_chain(namer, order->items[i].id) == 0) {
            return false;
        }
    }
    for (uint32_t id = 0; id < namer->chains.count; id++) {
        if (operation_of_chain(namer, id) == 0) {
            return false;
        }
    }
    return true;
}

bool kk_name_operations(kk_visits *visits, kk_fitted *fitted) {
    operation_namer namer = {.visits = visits, .fitted = fitted};
    if (!label_visits(&namer) || !sort_out_failures(&namer)) {
        return false;
    }
    for (size_t id = 0; id < visits->of_spans; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        if ((visit->flags & KK_VISIT_ENTRY) != 0 &&
            (visit->flags & (KK_VISIT_EXCLUDED | KK_VISIT_UNUSED)) == 0) {
            chain_visit(&namer, visit, KAPASITE_NO_ID);
        }
    }
    kk_keyed_list order = {.count = 0};
    if (!kapasite_arena_ok(visits->arena) || !join_chains(&namer, &order) ||
        !add_operations(&namer, &order)) {
        return false;
    }
    for (size_t id = 0; id < visits->list.count; id++) {
        kk_visit *visit = kk_visit_at(visits, id);
        const bool is_used =
            !is_left_out(visits, visit) && (kk_entry_flags(visits, visit) & KK_VISIT_UNUSED) == 0;
        visit->endpoint = namer.outcomes[visit->endpoint].operation;
        visit->operation = is_used ? operation_of_chain(&namer, visit->operation) : 0;
    }
    kapasite_names_free(visits->arena, &namer.chain_keys);
    kapasite_arena_give_back(visits->arena, namer.chains.items);
    return true;
}
