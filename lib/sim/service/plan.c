#include "sim/service/plan.h"

/* Adds each operation's share of the traffic to `shares`. */
static void share_out(double *shares, const kk_service_traffic *traffic) {
    double left_to_choose = traffic->arrival_count == 0, weights = 0;
    for (size_t i = 0; i < traffic->arrival_count; i++) {
        const uint32_t operation = traffic->arrivals[i].operation;
        *(operation != 0 ? &shares[operation] : &left_to_choose) +=
            1 / (double)traffic->arrival_count;
    }
    for (size_t i = 0; i < traffic->mix_count; i++) {
        weights += traffic->mix[i].weight;
    }
    for (size_t i = 0; i < traffic->mix_count; i++) {
        shares[traffic->mix[i].operation] += left_to_choose * (traffic->mix[i].weight / weights);
    }
    shares[traffic->operation] += left_to_choose;
}

/* `shares` are zeros, before and after. */
static void list_mix(kk_plan *plan, const kk_service *model, uint32_t traffic, double *shares) {
    kk_stretch *mix = &plan->mix_of[traffic];
    mix->first = plan->mixes.count;
    share_out(shares, &kk_traffic_of(model, traffic)->given);
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_OPERATION); id++) {
        const kk_mix_entry entry = {.operation = id, .weight = shares[id]};
        if (shares[id] > 0 && KAPASITE_APPEND(&plan->arena, plan->mixes, entry)) {
            mix->count++;
        }
        shares[id] = 0;
    }
}

/* Returns how many it marked. */
static size_t mark_reach(const kk_service *model, uint32_t operation, uint32_t *marks,
                         uint32_t mark) {
    if (operation == 0 || marks[operation] == mark) {
        return 0;
    }
    marks[operation] = mark;
    size_t count = 1;
    for (const kk_model_step *step = kk_first_step(model, operation); step != NULL;
         step = kk_next_step(model, step)) {
        count += mark_reach(model, step->given.operation, marks, mark);
    }
    return count;
}

static void list_reach(kk_plan *plan, const kk_service *model, uint32_t endpoint, uint32_t *marks) {
    if (plan->reach_of[endpoint].count != 0 || plan->reached.count >= KK_MOST_REACHED) {
        return;
    }
    plan->reach_of[endpoint] =
        (kk_stretch){plan->reached.count, mark_reach(model, endpoint, marks, endpoint)};
    for (uint32_t id = 1; id <= kk_count_of(model, KK_PART_OPERATION); id++) {
        if (marks[id] == endpoint && !KAPASITE_APPEND(&plan->arena, plan->reached, id)) {
            return;
        }
    }
}

static bool list_endpoints(kk_plan *plan, const kk_service *model) {
    const size_t operations = model->lists[KK_PART_OPERATION].count;
    kapasite_arena *arena = &plan->arena;
    plan->mix_of =
        kapasite_arena_take(arena, model->lists[KK_PART_TRAFFIC].count, sizeof(kk_stretch));
    plan->reach_of = kapasite_arena_take(arena, operations, sizeof(kk_stretch));
    double *shares = kapasite_arena_take(arena, operations, sizeof *shares);
    uint32_t *marks = kapasite_arena_take(arena, operations, sizeof *marks);
    for (uint32_t id = 1; kapasite_arena_ok(arena) && id <= kk_count_of(model, KK_PART_TRAFFIC);
         id++) {
        list_mix(plan, model, id, shares);
    }
    for (size_t i = 0; kapasite_arena_ok(arena) && i < plan->mixes.count; i++) {
        list_reach(plan, model, kk_mix_at(plan, i)->operation, marks);
    }
    return kapasite_arena_ok(arena);
}

kapasite_status kk_plan_create(const kk_service *model, kk_plan **out) {
    *out = NULL;
    if (model == NULL) {
        return KAPASITE_ERR_INVALID;
    }
    kapasite_arena arena = kapasite_arena_start(&model->arena.allocator);
    kk_plan *plan = kapasite_arena_take(&arena, 1, sizeof *plan);
    if (plan == NULL) {
        return KAPASITE_ERR_NO_MEMORY;
    }
    plan->arena = arena;
    const kapasite_status status = kk_graph_build(&plan->graph, model).fault.status;
    if (status != KAPASITE_OK || !list_endpoints(plan, model)) {
        kk_plan_destroy(plan);
        return status != KAPASITE_OK ? status : KAPASITE_ERR_NO_MEMORY;
    }
    *out = plan;
    return KAPASITE_OK;
}

void kk_plan_destroy(kk_plan *plan) {
    if (plan != NULL) {
        kapasite_arena_release(&plan->arena);
    }
}

size_t kk_place_in_reach(const kk_plan *plan, uint32_t endpoint, uint32_t operation) {
    kk_stretch rest = plan->reach_of[endpoint];
    while (rest.count > 1) {
        const size_t half = rest.count / 2;
        rest.first += kk_reached_at(plan, rest.first + half) <= operation ? half : 0;
        rest.count -= half;
    }
    return rest.first;
}
