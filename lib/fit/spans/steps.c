#include "fit/spans/steps.h"

#include "core/assert.h"
#include "fit/result/naming.h"

#include <math.h>

enum {
    MOST_TOLD_BRANCHES = 256, /* calls to one operation at once; any more share the last step */
    FEWEST_RUNS = 500
};

#define MOST_RUNS 5000 /* of one endpoint */
#define USUAL_RECORDED_VISITS 200000
#define FEWEST_EXPECTED_TOGETHER 3
#define NEGLIGIBLE_TRANSIT 0.02
#define IRREGULAR_SHARE 0.02

/* One step's calls: those to one operation that are alone, or that are in its nth branch at once.
 */
typedef struct call_slot {
    uint32_t owner, callee;
    double visits, calls, places; /* by weight: that make any; all; and the sum of their groups */
    uint32_t latest_visit;        /* + 1 */
    uint32_t example;             /* an entry that has it */
    bool is_miss, is_detached, is_in_branch;

    /* The slot that most often heads its group, by Boyer and Moore's vote. */
    uint32_t leader;
    double lead;
    uint64_t bit, met; /* it has a bit if it is one of its operation's first 64 */
    uint32_t number;   /* of its step */
    bool is_recorded;
} call_slot;

typedef struct operation_plan {
    kk_times own, transit, together; /* `together` is the sum of the other two */
    KAPASITE_LIST(uint32_t) slots;
    double with_chains; /* the weight of visits with several calls in one branch */
    uint8_t kind, cache;
    bool is_called;

    /* Of the service that is being built. */
    uint32_t own_number, transit_number; /* 0 for no such step */
    bool is_recorded;
    KAPASITE_LIST(kk_recorded_step) recording;
    uint32_t runs;
} operation_plan;

struct kk_step_plan {
    kk_visits *visits;
    const kk_found_caches *caches;
    kk_fitted *fitted;
    operation_plan *operations; /* by id */
    kapasite_names slot_keys;
    KAPASITE_LIST(call_slot) slots;
    uint32_t *slot_of;                             /* by visit, the slot that it is a call of */
    uint32_t *miss_of;                             /* by visit, as from kk_find_misses() */
    uint32_t cache_ids[KK_MOST_FITTED_CACHES + 1]; /* in the service; 0 for one that is not */
};

/* ---- Summing up ---- */

static uint32_t find_slot(kk_step_plan *plan, const kk_visit *visit, const kk_visit *call,
                          uint32_t branch) {
    kapasite_arena *arena = plan->visits->arena;
    operation_plan *owner = &plan->operations[visit->operation];
    const uint32_t id = kapasite_names_add(arena, &plan->slot_keys,
                                           kapasite_pair_tag(visit->operation, call->operation),
                                           (kk_text){(const char *)&branch, sizeof branch});
    if (id == plan->slots.count) {
        const call_slot fresh = {.owner = visit->operation,
                                 .callee = call->operation,
                                 .example = visit->entry,
                                 .is_miss = call->kind == KK_VISIT_MISS,
                                 .is_detached = call->is_detached,
                                 .is_in_branch = branch != 0,
                                 .bit = owner->slots.count < 64 ? UINT64_C(1) << owner->slots.count
                                                                : 0};
        if (!KAPASITE_APPEND(arena, plan->slots, fresh) ||
            !KAPASITE_APPEND(arena, owner->slots, id)) {
            return KAPASITE_NO_ID;
        }
    }
    return id;
}

/* How many of the current group's branches have called an operation, and which did so last. */
typedef struct branch_count {
    uint64_t group, branch;
    uint32_t count;
} branch_count;

typedef struct visit_summer {
    kk_step_plan *plan;
    branch_count *branches; /* by operation */
    uint64_t group, branch; /* each a number that no other has had */
} visit_summer;

/* Gives each call of the group at `first` its slot, and returns the call after the group. */
static uint32_t sum_up_group(visit_summer *summer, uint32_t id, uint32_t first, double weight,
                             double place) {
    kk_step_plan *plan = summer->plan;
    const kk_visits *visits = plan->visits;
    uint32_t end = kk_visit_at(visits, first)->next_call;
    const bool is_alone =
        end == KAPASITE_NO_ID || kk_visit_at(visits, end)->order == KK_RECORDED_AFTER;
    uint32_t leader = KAPASITE_NO_ID;
    summer->group++;
    for (end = first; end == first || (end != KAPASITE_NO_ID &&
                                       kk_visit_at(visits, end)->order != KK_RECORDED_AFTER);
         end = kk_visit_at(visits, end)->next_call) {
        const kk_visit *call = kk_visit_at(visits, end);
        branch_count *seen = &summer->branches[call->operation];
        summer->branch += call->order != KK_RECORDED_NEXT;
        seen->count = seen->group == summer->group ? seen->count : 0;
        seen->count += seen->branch != summer->branch && seen->count < MOST_TOLD_BRANCHES;
        *seen = (branch_count){summer->group, summer->branch, seen->count};
        plan->slot_of[end] =
            find_slot(plan, kk_visit_at(visits, id), call, is_alone ? 0 : seen->count);
        if (plan->slot_of[end] == KAPASITE_NO_ID) {
            return KAPASITE_NO_ID;
        }
        leader = (uint32_t)kapasite_min(leader, plan->slot_of[end]);
    }
    for (uint32_t at = first; at != end; at = kk_visit_at(visits, at)->next_call) {
        call_slot *slot = &plan->slots.items[plan->slot_of[at]];
        slot->visits += slot->latest_visit != id + 1 ? weight : 0;
        slot->latest_visit = id + 1;
        slot->calls += weight;
        slot->places += weight * place;
        slot->leader = slot->lead <= 0 ? leader : slot->leader;
        slot->lead += slot->leader == leader ? 1 : -1;
    }
    return end;
}

static bool sum_up_visit(visit_summer *summer, uint32_t id) {
    kk_step_plan *plan = summer->plan;
    const kk_visits *visits = plan->visits;
    const kk_visit *visit = kk_visit_at(visits, id);
    const double weight = (double)kk_span_of(visits, kk_visit_at(visits, visit->entry))->weight;
    operation_plan *operation = &plan->operations[visit->operation];
    operation->kind = visit->kind;
    operation->cache = visit->cache;
    operation->is_called |= (visit->flags & KK_VISIT_ENTRY) == 0;
    for (uint32_t at = visit->first_call, place = 0; at != KAPASITE_NO_ID; place++) {
        at = sum_up_group(summer, id, at, weight, place);
    }
    if (!kapasite_arena_ok(visits->arena)) {
        return false;
    }
    uint64_t met = 0;
    bool has_chain = false;
    for (uint32_t at = visit->first_call; at != KAPASITE_NO_ID;
         at = kk_visit_at(visits, at)->next_call) {
        met |= plan->slots.items[plan->slot_of[at]].bit;
        has_chain |= kk_visit_at(visits, at)->order == KK_RECORDED_NEXT;
    }
    for (uint32_t at = visit->first_call; at != KAPASITE_NO_ID;
         at = kk_visit_at(visits, at)->next_call) {
        plan->slots.items[plan->slot_of[at]].met |= met;
    }
    operation->with_chains += has_chain ? weight : 0;
    return kk_times_add(visits->arena, &operation->own, visit->own, weight) &&
           kk_times_add(visits->arena, &operation->transit, visit->transit, weight) &&
           kk_times_add(visits->arena, &operation->together, visit->own + visit->transit, weight);
}

/* Puts the slots in their usual order, with each group together, and a miss last. */
static bool order_slots(kk_step_plan *plan, operation_plan *operation) {
    const call_slot *slots = plan->slots.items;
    const size_t count = operation->slots.count;
    if (slots == NULL || count == 0) {
        return true;
    }
    kk_keyed *order = kapasite_arena_take(plan->visits->arena, count, sizeof *order);
    for (size_t i = 0; order != NULL && i < count; i++) {
        order[i] = (kk_keyed){slots[operation->slots.items[i]].leader, operation->slots.items[i]};
    }
    if (order == NULL || !kk_sort(plan->visits->arena, order, count, sizeof *order)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const call_slot *leader = &slots[slots[order[i].id].leader];
        order[i].key = leader->is_miss ? (double)INFINITY : leader->places / leader->calls;
    }
    const bool good = kk_sort(plan->visits->arena, order, count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        operation->slots.items[i] = order[i].id;
    }
    kapasite_arena_give_back(plan->visits->arena, order);
    return good;
}

kk_step_plan *kk_plan_steps(kk_visits *visits, const kk_found_caches *caches, kk_fitted *fitted) {
    kapasite_arena *arena = visits->arena;
    const size_t count = fitted->operations.count;
    kk_step_plan *plan = kapasite_arena_take(arena, 1, sizeof *plan);
    visit_summer summer = {plan, kapasite_arena_take(arena, count + 1, sizeof(branch_count)), 0, 0};
    if (summer.branches == NULL) {
        return NULL;
    }
    *plan =
        (kk_step_plan){visits, caches, fitted,
                       .operations = kapasite_arena_take(arena, count + 1, sizeof(operation_plan))};
    plan->slot_of = kapasite_arena_take_unzeroed(arena, visits->list.count, sizeof(uint32_t));
    plan->miss_of = caches->count > 0 ? kk_find_misses(visits, count) : NULL;
    bool good = plan->slot_of != NULL && kapasite_arena_ok(arena);
    for (uint32_t id = 0; good && id < visits->list.count; id++) {
        good = kk_visit_at(visits, id)->operation == 0 || sum_up_visit(&summer, id);
    }
    for (uint32_t id = 1; good && id <= count; id++) {
        operation_plan *operation = &plan->operations[id];
        if (operation->with_chains > IRREGULAR_SHARE * operation->own.weight) {
            kk_fitted_at(fitted, id)->facts.flags |= KK_FIT_OPERATION_IRREGULAR;
        }
        good = order_slots(plan, operation);
    }
    return good ? plan : NULL;
}

/* ---- Steps ---- */

static uint32_t steps_so_far(const kk_step_plan *plan, uint32_t id) {
    return kk_operation_of(plan->fitted->service, id)->step_count;
}

static bool waits_for_a_call(const kk_step_plan *plan, const operation_plan *operation) {
    for (size_t i = 0; i < operation->slots.count; i++) {
        const call_slot *slot = &plan->slots.items[operation->slots.items[i]];
        if (kk_fitted_at(plan->fitted, slot->callee)->detached == 0) {
            return true;
        }
    }
    return false;
}

/* Only a service's own time can be work: the rest is in a callee, on the way, or outside any pool.
 */
static bool add_own_steps(kk_step_plan *plan, uint32_t id, bool is_recorded) {
    kk_fitted *fitted = plan->fitted;
    operation_plan *operation = &plan->operations[id];
    const kk_fit_operation *facts = &kk_fitted_at(fitted, id)->facts;
    const bool is_work = operation->kind == KK_VISIT_SERVER && facts->pool != 0;
    const bool has_transit =
        is_work && kk_times_mean(&operation->transit) > NEGLIGIBLE_TRANSIT * facts->mean;
    kk_times *own = has_transit ? &operation->own : &operation->together;
    operation->is_recorded =
        is_recorded && (operation->slots.count > 0 ||
                        (operation->is_called && !kk_is_as_good_as_fixed(fitted, id, own)));
    operation->own_number = operation->transit_number = 0;
    const bool takes_no_time =
        operation->kind == KK_VISIT_LOOKUP || (operation->together.sum == 0 && !is_recorded);
    if (takes_no_time && waits_for_a_call(plan, operation)) {
        return true;
    }
    operation->own_number = steps_so_far(plan, id) + 1;
    operation->transit_number = has_transit ? operation->own_number + 1 : 0;
    return kk_add_time_step(fitted, id, is_work ? KK_STEP_WORK : KK_STEP_WAIT, own,
                            operation->is_recorded) &&
           (!has_transit || kk_add_time_step(fitted, id, KK_STEP_WAIT, &operation->transit,
                                             operation->is_recorded));
}

/* A group of alternatives so far. */
typedef struct slot_choice {
    uint64_t bits;
    double visits;
} slot_choice;

static uint32_t flags_of_slot(const operation_plan *operation, const call_slot *slot,
                              const call_slot *before, slot_choice *choice) {
    if (slot->is_in_branch || slot->is_miss || slot->is_detached) {
        *choice = (slot_choice){0};
        return before != NULL && before->leader == slot->leader ? KK_STEP_PARALLEL : 0;
    }
    const double expected = operation->own.count * (slot->visits / operation->own.weight) *
                            (choice->visits / operation->own.weight);
    const bool is_alternative =
        (slot->met & choice->bits) == 0 && slot->bit != 0 && expected >= FEWEST_EXPECTED_TOGETHER;
    if (!is_alternative) {
        *choice = (slot_choice){0};
    }
    choice->bits |= slot->bit;
    choice->visits += slot->bit != 0 ? slot->visits : 0;
    return is_alternative ? KK_STEP_ALTERNATIVE : 0;
}

static void add_call_steps(kk_step_plan *plan, uint32_t id) {
    const operation_plan *operation = &plan->operations[id];
    const uint32_t cache =
        operation->kind == KK_VISIT_LOOKUP ? plan->cache_ids[operation->cache] : 0;
    kk_service_step cache_step = {.kind = KK_STEP_CACHE, .cache = cache};
    slot_choice choice = {0};
    const call_slot *before = NULL;
    for (size_t i = 0; i < operation->slots.count; i++) {
        call_slot *slot = &plan->slots.items[operation->slots.items[i]];
        const double chance = slot->visits / operation->own.weight;
        slot->is_recorded = false;
        slot->number = 0;
        if (slot->is_miss && cache != 0) {
            cache_step.operation = slot->callee;
            kk_fitted_at(plan->fitted, id)->miss_share = chance;
            continue;
        }
        const kk_service_step step = {.kind = KK_STEP_CALL,
                                      .flags = flags_of_slot(operation, slot, before, &choice),
                                      .operation = slot->callee};
        kk_add_call_step(plan->fitted, id, step, slot->calls / slot->visits, chance);
        slot->number = steps_so_far(plan, id);
        before = slot;
    }
    if (cache != 0) {
        kk_add_call_step(plan->fitted, id, cache_step, 1, 1);
    }
}

static void add_caches(kk_step_plan *plan, bool has_caches) {
    kk_fitted *fitted = plan->fitted;
    fitted->cold_caches = 0;
    for (size_t i = 0; i < plan->caches->count; i++) {
        const kk_found_cache *found = &plan->caches->items[i];
        kk_service_cache settings = found->settings;
        settings.struct_size = sizeof settings;
        const uint32_t id =
            has_caches && found->is_modelled ? kk_service_add_cache(fitted->service, &settings) : 0;
        plan->cache_ids[i + 1] = id;
        if (id != 0) {
            const kk_text label = kapasite_names_text(&plan->visits->set->texts, found->label);
            kk_name_part(fitted->service, KK_PART_CACHE, id,
                         kk_visit_at(plan->visits, found->example)->pool,
                         label.size > 1 ? label : (kk_text){"cache", 5});
            fitted->cold_caches |= (uint64_t)found->began_empty << (id - 1);
        }
    }
}

/* ---- Recordings ---- */

static void record_step(kk_step_plan *plan, operation_plan *operation, kk_recorded_step step,
                        size_t run_start) {
    step.start = operation->recording.count == run_start ? KK_RECORDED_FIRST : step.start;
    (void)KAPASITE_APPEND(plan->visits->arena, operation->recording, step);
}

static void record_time(kk_step_plan *plan, operation_plan *operation, uint32_t number,
                        double seconds, size_t run_start) {
    if (number != 0) {
        const double turns =
            fmin(round(seconds * KK_FITTED_SECOND * 10) / 10, (double)KK_MAX_TURNS);
        record_step(plan, operation, (kk_recorded_step){number, KK_RECORDED_AFTER, turns},
                    run_start);
    }
}

/* Returns the number of the run, or 0 if its operation has none. No callee is of the same
 * operation, so their runs do not get in the way. If the cache decides, a miss has no place in its
 * lookup's run, but has a run of the same number, even for a hit. */
static uint32_t record_visit(kk_step_plan *plan, const kk_visit *visit) {
    operation_plan *operation = &plan->operations[visit->operation];
    if (!operation->is_recorded) {
        return 0;
    }
    const size_t run_start = operation->recording.count;
    record_time(plan, operation, operation->own_number,
                visit->own + (operation->transit_number == 0 ? visit->transit : 0), run_start);
    record_time(plan, operation, operation->transit_number, visit->transit, run_start);
    for (uint32_t id = visit->first_call; id != KAPASITE_NO_ID;
         id = kk_visit_at(plan->visits, id)->next_call) {
        const kk_visit *call = kk_visit_at(plan->visits, id);
        call_slot *slot = &plan->slots.items[plan->slot_of[id]];
        KAPASITE_ASSERT(call->operation != visit->operation);
        const uint32_t run = record_visit(plan, call);
        slot->is_recorded = true;
        if (slot->number != 0) {
            record_step(plan, operation, (kk_recorded_step){slot->number, call->order, run},
                        run_start);
        }
    }
    if (visit->kind == KK_VISIT_LOOKUP && plan->cache_ids[visit->cache] != 0) {
        const uint32_t miss = plan->miss_of[visit - plan->visits->list.items];
        if (miss != 0 &&
            plan->operations[kk_visit_at(plan->visits, miss)->operation].runs == operation->runs) {
            record_visit(plan, kk_visit_at(plan->visits, miss));
        }
    }
    return ++operation->runs;
}

static double weight_of_entry(const kk_step_plan *plan, uint32_t id) {
    return (double)kk_span_of(plan->visits, kk_visit_at(plan->visits, id))->weight;
}

/* The visits by which one operation was entered, with their unqueued times. */
typedef struct entry_list {
    kk_keyed_list visits;
    double weight;
} entry_list;

/* Takes them evenly by weight, from the quickest to the slowest: one for each `unit`. */
static void record_entries(kk_step_plan *plan, entry_list *entries, double unit) {
    const kk_keyed *visits = entries->visits.items;
    const double count =
        fmax(round(entries->weight / unit), fmin((double)entries->visits.count, FEWEST_RUNS));
    double passed = 0;
    for (size_t i = 0, taken = 0; i < entries->visits.count; i++) {
        passed += weight_of_entry(plan, visits[i].id);
        for (; (double)taken < count && ((double)taken + 0.5) * entries->weight < passed * count;
             taken++) {
            record_visit(plan, kk_visit_at(plan->visits, visits[i].id));
        }
    }
}

/* The recording is kept short enough to read back quickly. A call that is too rare to have been
 * taken is added, since each step needs a run that has it. */
static bool record_all(kk_step_plan *plan) {
    const kk_visits *visits = plan->visits;
    const size_t count = plan->fitted->operations.count;
    entry_list *entries = kapasite_arena_take(visits->arena, count + 1, sizeof *entries);
    double lightest = (double)INFINITY;
    double heaviest_list = 0;
    double weight = 0;
    for (uint32_t id = 0; entries != NULL && id < visits->list.count; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        weight += visit->operation != 0 ? weight_of_entry(plan, visit->entry) : 0;
        if ((visit->flags & KK_VISIT_ENTRY) != 0 && visit->operation != 0) {
            entry_list *list = &entries[visit->operation];
            list->weight += weight_of_entry(plan, id);
            lightest = fmin(lightest, weight_of_entry(plan, id));
            heaviest_list = fmax(heaviest_list, list->weight);
            (void)KAPASITE_APPEND(visits->arena, list->visits, ((kk_keyed){visit->unqueued, id}));
        }
    }
    const double unit =
        fmax(lightest, fmax(heaviest_list / MOST_RUNS, weight / USUAL_RECORDED_VISITS));
    for (uint32_t id = 1; entries != NULL && id <= count; id++) {
        if (KK_SORT_LIST(visits->arena, entries[id].visits)) {
            record_entries(plan, &entries[id], unit);
        }
        kapasite_arena_give_back(visits->arena, entries[id].visits.items);
    }
    for (size_t i = 0; i < plan->slots.count; i++) {
        if (!plan->slots.items[i].is_recorded) {
            record_visit(plan, kk_visit_at(visits, plan->slots.items[i].example));
        }
    }
    for (uint32_t id = 1; kapasite_arena_ok(visits->arena) && id <= count; id++) {
        operation_plan *operation = &plan->operations[id];
        kk_fitted_note(plan->fitted, kk_service_set_recording(plan->fitted->service, id,
                                                              operation->recording.items,
                                                              operation->recording.count));
        operation->recording.count = operation->runs = 0;
    }
    return kapasite_arena_ok(visits->arena) && plan->fitted->status == KAPASITE_OK;
}

bool kk_build_service(kk_step_plan *plan, bool is_recorded, bool has_caches) {
    kk_fitted *fitted = plan->fitted;
    if (!kk_start_service(fitted)) {
        return false;
    }
    add_caches(plan, has_caches);
    for (uint32_t id = 1; id <= fitted->operations.count; id++) {
        if (!add_own_steps(plan, id, is_recorded)) {
            return false;
        }
        add_call_steps(plan, id);
    }
    return kk_fitted_note(fitted, fitted->service->refusal.fault.status) &&
           (!is_recorded || record_all(plan));
}
