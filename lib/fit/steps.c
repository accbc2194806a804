#include "fit/steps.h"

#include "fit/base/heap.h"
#include "fit/own_time.h"

enum {
    MOST_REPEAT_CHOICES = 6,
    DEEPEST_BLOCK = 2,
    /* Two steps are tied only if chance would have set them apart about this many times. */
    CONVINCING = 4
};

typedef struct step_writer {
    kapasite_arena *arena;
    kk_fitted *model;
    uint32_t owner;     /* the operation that was measured */
    uint32_t operation; /* that, or the part of it that is being written */
    kk_shape_depth depth;
    int blocks; /* how many optional blocks it is inside */
} step_writer;

typedef struct shaped_calls {
    const kk_sequences *all;
    kk_shape shape;
    uint64_t *used; /* for each sequence, a bit for each slot that it uses */
    double users[KK_MOST_SLOTS];
} shaped_calls;

typedef bool (*calls_writer)(step_writer to, const kk_sequences *all);

static bool write_in_order(step_writer to, const kk_sequences *all);

static bool add_call(step_writer to, kk_fit_step call, uint32_t kind, double chance) {
    call.kind = kind;
    call.chance = chance;
    return kk_fitted_add_step(to.arena, to.model, to.operation, call);
}

/* Gives one call that makes the calls of `all`, which it frees. */
static bool write_as_call(step_writer to, calls_writer write, kk_sequences *all,
                          kk_fit_step *call) {
    const kk_moments runs = {.count = (double)all->ends.count};
    to.operation = kk_fitted_add_operation(
        to.arena, to.model, kk_fitted_at(to.model, to.owner)->facts.name, 0, &runs, 0);
    if (to.operation == 0 || !write(to, all)) {
        return false;
    }
    kk_sequences_free(to.arena, all);
    kk_fitted_operation *part = kk_fitted_at(to.model, to.operation);
    part->facts.flags = KK_FIT_OPERATION_PART;
    *call = (kk_fit_step){.operation = to.operation, .times = 1};
    if (part->steps.count == 1 && to.operation == to.model->operations.count) {
        *call = part->steps.items[0];
        kapasite_arena_give_back(to.arena, part->steps.items);
        to.model->operations.count--;
    }
    return true;
}

/* A branch is the lanes that begin with the same callee, and are the first, second... to do so. */
typedef struct parallel_branches {
    kapasite_names keys;
    kk_sequences calls[KK_MOST_LANES];
    uint32_t latest_stage[KK_MOST_LANES]; /* from 1 */
    uint32_t of_lane[KK_MOST_LANES];
    kk_lanes lanes;
} parallel_branches;

static uint32_t find_branch(step_writer to, parallel_branches *branches, uint32_t stage,
                            uint32_t callee) {
    for (uint32_t rank = 0;; rank++) {
        const uint64_t tag = kapasite_pair_tag(callee, rank);
        uint32_t branch = kapasite_names_find(&branches->keys, tag, KAPASITE_NO_TEXT);
        if (branch == KAPASITE_NO_ID && branches->keys.keys.count == KK_MOST_LANES) {
            branches->lanes.is_overfull = true;
            return KK_MOST_LANES - 1;
        }
        branch = kapasite_names_add(to.arena, &branches->keys, tag, KAPASITE_NO_TEXT);
        if (branch == KAPASITE_NO_ID || branches->latest_stage[branch] != stage) {
            return branch;
        }
    }
}

static bool sort_into_branches(step_writer to, parallel_branches *branches, uint32_t number,
                               kk_call_run stage) {
    branches->lanes.count = 0;
    for (size_t i = 0; i < stage.count; i++) {
        const size_t known = branches->lanes.count;
        const size_t lane = kk_lanes_place(&branches->lanes, kk_call_at(stage, i));
        if (lane == known) {
            branches->of_lane[lane] =
                find_branch(to, branches, number, kk_call_at(stage, i)->operation);
        }
        const uint32_t branch = branches->of_lane[lane];
        if (branch == KAPASITE_NO_ID ||
            !kk_sequences_add(to.arena, &branches->calls[branch], kk_calls_within(stage, i, 1),
                              branches->latest_stage[branch] != number)) {
            return false;
        }
        branches->latest_stage[branch] = number;
    }
    return true;
}

static bool write_in_parallel(step_writer to, const kk_sequences *stages) {
    parallel_branches *branches = kapasite_arena_take(to.arena, 1, sizeof *branches);
    bool good = branches != NULL;
    for (uint32_t i = 0; good && i < stages->ends.count; i++) {
        good = sort_into_branches(to, branches, i + 1, kk_sequence_at(stages, i));
    }
    to.depth = KK_FIND_CALLS;
    for (size_t i = 0; good && i < branches->keys.keys.count; i++) {
        const double chance = (double)branches->calls[i].ends.count / (double)stages->ends.count;
        kk_fit_step call;
        good = write_as_call(to, write_in_order, &branches->calls[i], &call) &&
               add_call(to, call, i == 0 ? KK_FIT_STEP_CALL : KK_FIT_STEP_PARALLEL, chance);
    }
    if (good) {
        kk_fitted_at(to.model, to.owner)->facts.flags |=
            branches->lanes.is_overfull ? KK_FIT_OPERATION_IRREGULAR : 0;
        kapasite_names_free(to.arena, &branches->keys);
        kapasite_arena_give_back(to.arena, branches);
    }
    return good;
}

/* Where the number of repeats varies, offers a few numbers, each the mean of a band of those that
 * were seen. `repeats` holds one for each sequence that makes the call, out of `sequences`. */
static bool write_repeats(step_writer to, kk_fit_step call, kk_ranking *repeats, size_t sequences) {
    static const double band_ends[MOST_REPEAT_CHOICES] = {0.2, 0.45, 0.7, 0.9, 0.98, 1};
    const double total = (double)repeats->count;
    const double each = call.times;
    kk_moments band = {0};
    for (size_t bands = 0; repeats->count > 0;) {
        const double number = kk_ranking_pop(repeats).key;
        kk_moments_add(&band, number);
        if (repeats->count > 0 && (repeats->items[0].key == number ||
                                   total - (double)repeats->count < band_ends[bands] * total)) {
            continue;
        }
        call.times = each * kk_moments_mean(&band);
        if (!add_call(to, call, bands++ == 0 ? KK_FIT_STEP_CALL : KK_FIT_STEP_ALTERNATIVE,
                      band.count / (double)sequences)) {
            return false;
        }
        band = (kk_moments){0};
    }
    return true;
}

typedef struct slot_contents {
    kk_sequences pieces;
    kk_ranking repeats;
    uint32_t callee; /* the first */
    bool is_loop, is_one_callee;
} slot_contents;

static bool gather_slot(kapasite_arena *arena, const shaped_calls *calls, size_t slot,
                        slot_contents *found) {
    *found = (slot_contents){.is_one_callee = true};
    double repeats = 0;
    const kk_piece *end = calls->shape.pieces.items + calls->shape.pieces.count;
    for (const kk_piece *piece = calls->shape.pieces.items; piece < end; piece++) {
        if (piece->slot == slot) {
            const kk_call_run run = kk_calls_of_piece(calls->all, piece);
            if (!kk_sequences_add(arena, &found->pieces, run, true)) {
                return false;
            }
            repeats++;
            found->is_loop = piece->loop != 0;
            const uint32_t callee = kk_call_at(run, 0)->operation;
            found->callee = found->callee != 0 ? found->callee : callee;
            found->is_one_callee &= run.count == 1 && callee == found->callee;
        }
        if (repeats > 0 && (piece + 1 == end || piece[1].sequence != piece->sequence)) {
            if (!kk_ranking_push(arena, &found->repeats, (kk_ranked){.key = repeats})) {
                return false;
            }
            repeats = 0;
        }
    }
    return true;
}

static bool write_slot(step_writer to, const shaped_calls *calls, size_t slot) {
    slot_contents found;
    if (!gather_slot(to.arena, calls, slot, &found)) {
        return false;
    }
    const size_t sequences = calls->all->ends.count;
    kk_fit_step call = {.times = 1};
    bool good = true;
    if (found.is_one_callee) {
        call.operation = found.callee;
    } else if (found.is_loop) {
        to.depth = KK_FIND_STAGES;
        good = write_as_call(to, write_in_order, &found.pieces, &call);
    } else if (found.pieces.ends.count == sequences && found.repeats.count == sequences) {
        good = write_in_parallel(to, &found.pieces);
        found.repeats.count = 0;
    } else {
        good = write_as_call(to, write_in_parallel, &found.pieces, &call);
    }
    good = good && write_repeats(to, call, &found.repeats, sequences);
    kk_sequences_free(to.arena, &found.pieces);
    kapasite_arena_give_back(to.arena, found.repeats.items);
    return good;
}

/* How many sequences use a slot of each set. */
static double users_of_both(const shaped_calls *calls, uint64_t one, uint64_t other) {
    double users = 0;
    for (size_t i = 0; i < calls->all->ends.count; i++) {
        users += (calls->used[i] & one) != 0 && (calls->used[i] & other) != 0;
    }
    return users;
}

static uint64_t slot_bits(size_t first, size_t end) {
    return (UINT64_C(1) << end) - (UINT64_C(1) << first);
}

static bool is_optional(const shaped_calls *calls, size_t slot) {
    return slot < calls->shape.slots && calls->users[slot] < (double)calls->all->ends.count;
}

/* A block is an optional slot, and those after it that are used only when it is. */
static size_t end_of_block(const shaped_calls *calls, size_t first) {
    const double skipped = 1 - calls->users[first] / (double)calls->all->ends.count;
    size_t end = first + 1;
    while (is_optional(calls, end) &&
           (calls->users[end] == 0 ||
            (calls->users[end] * skipped >= CONVINCING &&
             users_of_both(calls, slot_bits(first, first + 1), slot_bits(end, end + 1)) ==
                 calls->users[end]))) {
        end++;
    }
    return end;
}

/* Whether a slot is used only when none of `earlier` is. */
static bool is_alternative(const shaped_calls *calls, uint64_t earlier, size_t slot) {
    if (!is_optional(calls, slot) || calls->users[slot] == 0) {
        return false;
    }
    const double total = (double)calls->all->ends.count;
    const double others = users_of_both(calls, earlier, earlier);
    return (others * calls->users[slot] >= CONVINCING * total ||
            others + calls->users[slot] == total) &&
           users_of_both(calls, earlier, slot_bits(slot, slot + 1)) == 0;
}

static bool write_block(step_writer to, const shaped_calls *calls, uint64_t slots, uint32_t kind) {
    kk_sequences block = {0};
    uint32_t latest = KAPASITE_NO_ID;
    for (size_t i = 0; i < calls->shape.pieces.count; i++) {
        const kk_piece *piece = &calls->shape.pieces.items[i];
        if ((slots >> piece->slot & 1) != 0) {
            if (!kk_sequences_add(to.arena, &block, kk_calls_of_piece(calls->all, piece),
                                  piece->sequence != latest)) {
                return false;
            }
            latest = piece->sequence;
        }
    }
    const double chance = (double)block.ends.count / (double)calls->all->ends.count;
    kk_fit_step call;
    to.blocks++;
    return write_as_call(to, write_in_order, &block, &call) && add_call(to, call, kind, chance);
}

/* Writes the step that starts at `*slot`, and moves past it. */
static bool write_next(step_writer to, const shaped_calls *calls, size_t *slot) {
    const size_t first = (*slot)++;
    if (calls->users[first] == 0) {
        return true;
    }
    if (!is_optional(calls, first) || to.blocks == DEEPEST_BLOCK) {
        return write_slot(to, calls, first);
    }
    *slot = end_of_block(calls, first);
    if (*slot == first + 1 && !is_alternative(calls, slot_bits(first, *slot), *slot)) {
        return write_slot(to, calls, first);
    }
    bool good = write_block(to, calls, slot_bits(first, *slot), KK_FIT_STEP_CALL);
    while (good && is_alternative(calls, slot_bits(first, *slot), *slot)) {
        const size_t next = *slot;
        *slot = end_of_block(calls, next);
        good = write_block(to, calls, slot_bits(next, *slot), KK_FIT_STEP_ALTERNATIVE);
    }
    return good;
}

static bool shape_calls(step_writer to, const kk_sequences *all, shaped_calls *calls) {
    *calls = (shaped_calls){.all = all};
    calls->used = kapasite_arena_take(to.arena, all->ends.count, sizeof *calls->used);
    if (calls->used == NULL || !kk_find_shape(to.arena, all, to.depth, &calls->shape)) {
        return false;
    }
    for (size_t i = 0; i < calls->shape.pieces.count; i++) {
        const kk_piece *piece = &calls->shape.pieces.items[i];
        calls->users[piece->slot] += (calls->used[piece->sequence] >> piece->slot & 1) == 0;
        calls->used[piece->sequence] |= UINT64_C(1) << piece->slot;
    }
    kk_fitted_at(to.model, to.owner)->facts.flags |=
        calls->shape.is_irregular ? KK_FIT_OPERATION_IRREGULAR : 0;
    return true;
}

static void free_shaped(kapasite_arena *arena, shaped_calls *calls) {
    kapasite_arena_give_back(arena, calls->used);
    kapasite_arena_give_back(arena, calls->shape.pieces.items);
}

static bool write_in_order(step_writer to, const kk_sequences *all) {
    shaped_calls calls;
    bool good = shape_calls(to, all, &calls);
    for (size_t slot = 0; good && slot < calls.shape.slots;) {
        good = write_next(to, &calls, &slot);
    }
    free_shaped(to.arena, &calls);
    return good;
}

static bool write_time(step_writer to, uint32_t kind, const kk_tally *times) {
    const bool is_needed = times->all.sum > 1e-6 * times->all.count;
    const bool good =
        !is_needed || kk_fitted_add_time(to.arena, to.model, to.operation, kind, times);
    kapasite_arena_give_back(to.arena, times->buckets.items);
    return good;
}

static bool write_with_own_time(step_writer to, const shaped_calls *calls,
                                const uint32_t *members) {
    uint64_t certain = 0;
    for (size_t slot = 0; slot < calls->shape.slots; slot++) {
        certain |= is_optional(calls, slot) ? 0 : UINT64_C(1) << slot;
    }
    kk_own_time own = {0};
    const double mean = kk_fitted_at(to.model, to.owner)->facts.mean;
    bool good =
        kk_measure_own_time(to.arena, calls->all, members, &calls->shape, certain, mean, &own);
    const bool is_opaque = (calls->all->visits[members[0]].flags & KK_VISIT_OPAQUE) != 0;
    const uint32_t kind = is_opaque ? KK_FIT_STEP_WHOLE_TIME : KK_FIT_STEP_OWN_TIME;
    if (calls->shape.slots == 0) {
        return good && kk_fitted_add_time(to.arena, to.model, to.operation, kind, &own.before[0]);
    }
    for (size_t slot = 0; good && slot < calls->shape.slots;) {
        good = write_time(to, kind, &own.before[slot]) && write_next(to, calls, &slot);
    }
    return good && write_time(to, kind, &own.before[calls->shape.slots]) &&
           write_time(to, KK_FIT_STEP_TRANSIT, &own.transit);
}

bool kk_write_steps(kapasite_arena *arena, const kk_visit *visits, const uint32_t *members,
                    size_t count, kk_fitted *model, uint32_t operation) {
    kk_sequences all = {0};
    for (size_t i = 0; i < count; i++) {
        const kk_visit *visit = &visits[members[i]];
        bool good = kk_sequences_add(arena, &all, (kk_call_run){.visits = visits}, true);
        for (uint32_t id = visit->first_call; good && id < visit->first_call + visit->calls; id++) {
            good = kk_sequences_add(arena, &all, (kk_call_run){visits, &id, 1}, false);
        }
        if (!good) {
            return false;
        }
    }
    const step_writer to = {arena, model, operation, operation, KK_FIND_LOOPS, 0};
    shaped_calls calls;
    const bool good = shape_calls(to, &all, &calls) && write_with_own_time(to, &calls, members);
    free_shaped(arena, &calls);
    kk_sequences_free(arena, &all);
    return good;
}
