#include "fit/shape.h"

#include "fit/base/heap.h"

#include <math.h>
#include <string.h>

enum {
    MOST_ORDERED_SLOTS = 32,
    MOST_LOOPS = 4,
    LONGEST_LOOP = 8,
    FIRST_LEARNED = 2000,
    RARE_SLOT = 100, /* used by under one sequence in this many */
    RARE_PAIR = 20   /* used together by under one in this many of either's users */
};

bool kk_sequences_add(kapasite_arena *arena, kk_sequences *all, kk_call_run calls, bool is_new) {
    all->visits = calls.visits;
    if (!KAPASITE_RESERVE(arena, all->ids, all->ids.count + calls.count) ||
        (is_new && !KAPASITE_APPEND(arena, all->ends, 0))) {
        return false;
    }
    for (size_t i = 0; i < calls.count; i++) {
        all->ids.items[all->ids.count++] = calls.ids[i];
    }
    all->ends.items[all->ends.count - 1] = (uint32_t)all->ids.count;
    return true;
}

void kk_sequences_free(kapasite_arena *arena, kk_sequences *all) {
    kapasite_arena_give_back(arena, all->ids.items);
    kapasite_arena_give_back(arena, all->ends.items);
    *all = (kk_sequences){0};
}

typedef struct callee_bits {
    uint32_t operations[64];
    size_t count;
} callee_bits;

/* The last bit is shared by all that come too late for one of their own. */
static uint64_t bit_of_callee(callee_bits *bits, uint32_t operation) {
    size_t at = 0;
    while (at < bits->count && bits->operations[at] != operation) {
        at++;
    }
    if (at == bits->count && at < 63) {
        bits->operations[bits->count++] = operation;
    }
    return UINT64_C(1) << at;
}

static bool cut_into_pieces(kapasite_arena *arena, const kk_sequences *all, kk_shape_depth depth,
                            kk_shape *shape) {
    callee_bits bits = {0};
    uint32_t first = 0;
    for (uint32_t sequence = 0; sequence < all->ends.count; sequence++) {
        const kk_call_run calls = kk_sequence_at(all, sequence);
        for (size_t at = 0; at < calls.count;) {
            const size_t count = depth >= KK_FIND_STAGES ? kk_stage_from(calls, at).count : 1;
            kk_piece piece = {.sequence = sequence, .first = first, .count = (uint32_t)count};
            for (; first < piece.first + count; first++, at++) {
                piece.callees |= bit_of_callee(&bits, kk_call_at(calls, at)->operation);
            }
            if (!KAPASITE_APPEND(arena, shape->pieces, piece)) {
                return false;
            }
        }
    }
    return true;
}

static bool are_alike(const kk_piece *one, const kk_piece *other) {
    return one->callees == other->callees && one->loop == other->loop &&
           (one->loop != 0 || (one->count > 1) == (other->count > 1));
}

typedef struct loop_body {
    kk_piece pieces[LONGEST_LOOP];
    size_t length;
} loop_body;

/* Whether the pieces from `at` on, within that one's sequence, are like `body`. */
static bool starts_round(const kk_shape *shape, size_t at, const kk_piece *body, size_t length) {
    const kk_piece *pieces = shape->pieces.items;
    if (at + length > shape->pieces.count ||
        pieces[at + length - 1].sequence != pieces[at].sequence) {
        return false;
    }
    size_t same = 0;
    while (same < length && are_alike(&pieces[at + same], &body[same])) {
        same++;
    }
    return same == length;
}

/* The first stretch of unlike pieces that is repeated at once. */
static bool find_loop(const kk_shape *shape, loop_body *body) {
    const kk_piece *pieces = shape->pieces.items;
    for (size_t at = 0; at < shape->pieces.count; at++) {
        bool is_mixed = false;
        for (size_t length = 2; length <= LONGEST_LOOP && at + length < shape->pieces.count &&
                                pieces[at + length].sequence == pieces[at].sequence &&
                                pieces[at].loop == 0 && pieces[at + length - 1].loop == 0;
             length++) {
            is_mixed |= !are_alike(&pieces[at], &pieces[at + length - 1]);
            if (is_mixed && starts_round(shape, at + length, &pieces[at], length)) {
                memcpy(body->pieces, &pieces[at], length * sizeof *pieces);
                body->length = length;
                return true;
            }
        }
    }
    return false;
}

static void roll_up_loops(kk_shape *shape) {
    kk_piece *pieces = shape->pieces.items;
    loop_body body;
    for (uint8_t loop = 1; loop <= MOST_LOOPS && find_loop(shape, &body); loop++) {
        size_t kept = 0;
        for (size_t at = 0; at < shape->pieces.count; kept++) {
            const size_t length =
                starts_round(shape, at, body.pieces, body.length) ? body.length : 1;
            pieces[kept] = pieces[at++];
            for (size_t more = 1; more < length; more++, at++) {
                pieces[kept].callees |= pieces[at].callees;
                pieces[kept].count += pieces[at].count;
                pieces[kept].loop = loop;
            }
        }
        shape->pieces.count = kept;
    }
}

typedef struct shape_slot {
    kk_piece like;
    size_t fewest_repeats;
    size_t users;
} shape_slot;

/* A streak is pieces in a row that are alike. */
typedef struct aligner {
    kk_shape *shape;
    shape_slot slots[KK_MOST_SLOTS];
    size_t streaks;
    size_t starts[MOST_ORDERED_SLOTS + 1]; /* of the streaks, and the end of the last */
    uint32_t matches[MOST_ORDERED_SLOTS];  /* each streak's slot, or KAPASITE_NO_ID */
} aligner;

static bool can_share_slot(const kk_piece *one, const kk_piece *other) {
    return one->loop == other->loop && (one->callees & other->callees) != 0;
}

/* More matches always beat closer ones. */
static int score_of_match(const aligner *work, size_t streak, size_t slot) {
    const kk_piece *piece = &work->shape->pieces.items[work->starts[streak]];
    const kk_piece *like = &work->slots[slot].like;
    return can_share_slot(piece, like) ? 2 * MOST_ORDERED_SLOTS + are_alike(piece, like) : 0;
}

/* Of the sequence whose first piece is `first`. False if there are too many. */
static bool find_streaks(aligner *work, size_t first) {
    const kk_piece *pieces = work->shape->pieces.items;
    size_t at = first;
    for (work->streaks = 0;
         at < work->shape->pieces.count && pieces[at].sequence == pieces[first].sequence; at++) {
        if (at == first || !are_alike(&pieces[at - 1], &pieces[at])) {
            if (work->streaks == MOST_ORDERED_SLOTS) {
                return false;
            }
            work->starts[work->streaks++] = at;
        }
    }
    work->starts[work->streaks] = at;
    return true;
}

static void match_streaks(aligner *work) {
    const size_t slots = work->shape->slots;
    int best[MOST_ORDERED_SLOTS + 1][MOST_ORDERED_SLOTS + 1] = {{0}};
    for (size_t i = work->streaks; i-- > 0;) {
        for (size_t j = slots; j-- > 0;) {
            const int skipped = best[i + 1][j] > best[i][j + 1] ? best[i + 1][j] : best[i][j + 1];
            const int matched = best[i + 1][j + 1] + score_of_match(work, i, j);
            best[i][j] = matched > skipped ? matched : skipped;
        }
    }
    for (size_t i = 0, j = 0; i < work->streaks;) {
        const int score = j < slots ? score_of_match(work, i, j) : 0;
        if (score > 0 && best[i][j] == best[i + 1][j + 1] + score) {
            work->matches[i++] = (uint32_t)j++;
        } else if (j < slots && best[i][j] == best[i][j + 1]) {
            j++;
        } else {
            work->matches[i++] = KAPASITE_NO_ID;
        }
    }
}

/* Makes the slots fit a sequence. New ones go as late as they can. False if there is no room. */
static bool learn_sequence(aligner *work, size_t first) {
    if (!find_streaks(work, first)) {
        return false;
    }
    match_streaks(work);
    size_t at = work->shape->slots;
    for (size_t streak = work->streaks; streak-- > 0;) {
        const kk_piece *piece = &work->shape->pieces.items[work->starts[streak]];
        const size_t repeats = work->starts[streak + 1] - work->starts[streak];
        if (work->matches[streak] != KAPASITE_NO_ID) {
            at = work->matches[streak];
        } else if (work->shape->slots < MOST_ORDERED_SLOTS) {
            memmove(&work->slots[at + 1], &work->slots[at],
                    (work->shape->slots++ - at) * sizeof *work->slots);
            work->slots[at] = (shape_slot){*piece, repeats, 0};
        } else {
            return false;
        }
        shape_slot *slot = &work->slots[at];
        slot->like.callees |= piece->callees;
        slot->fewest_repeats = repeats < slot->fewest_repeats ? repeats : slot->fewest_repeats;
    }
    return true;
}

/* Sequences with many callees go first, since they show the order of those that are optional. */
static bool learn_order(kapasite_arena *arena, aligner *work) {
    kk_shape *shape = work->shape;
    kk_ranking order = {0};
    for (size_t first = 0, at = 0; first < shape->pieces.count && order.count < FIRST_LEARNED;
         first = at) {
        uint64_t callees = 0;
        double variety = 0;
        for (; at < shape->pieces.count &&
               shape->pieces.items[at].sequence == shape->pieces.items[first].sequence;
             at++) {
            variety += (shape->pieces.items[at].callees & ~callees) != 0;
            callees |= shape->pieces.items[at].callees;
        }
        if (!kk_ranking_add(arena, &order, -variety, first)) {
            return false;
        }
    }
    while (order.count > 0 && !shape->is_irregular) {
        shape->is_irregular = !learn_sequence(work, kk_ranking_pop(&order).id);
    }
    for (size_t first = 0; first < shape->pieces.count && !shape->is_irregular;
         first = work->starts[work->streaks]) {
        shape->is_irregular = !learn_sequence(work, first);
    }
    kapasite_arena_give_back(arena, order.items);
    return true;
}

/* Where the call between two like ones is skipped, they make one streak. What the first slot does
 * not usually take then goes to the second. */
static void fill_slots(aligner *work, size_t streak) {
    const size_t limit =
        streak + 1 < work->streaks ? work->matches[streak + 1] : work->shape->slots;
    size_t slot = work->matches[streak];
    size_t taken = 0;
    work->slots[slot].users++;
    for (size_t at = work->starts[streak]; at < work->starts[streak + 1]; at++, taken++) {
        kk_piece *piece = &work->shape->pieces.items[at];
        for (size_t next = slot + 1; taken >= work->slots[slot].fewest_repeats && next < limit;
             next++) {
            if (are_alike(piece, &work->slots[next].like)) {
                slot = next;
                taken = 0;
                work->slots[slot].users++;
            }
        }
        piece->slot = (uint8_t)slot;
    }
}

/* A call that now and then comes out of its turn needs no slot of its own. */
static void merge_rare_slots(aligner *work, size_t sequences) {
    uint8_t moves[KK_MOST_SLOTS];
    for (size_t slot = 0; slot < work->shape->slots; slot++) {
        moves[slot] = (uint8_t)slot;
        for (size_t other = 0;
             work->slots[slot].users < sequences / RARE_SLOT && other < work->shape->slots;
             other++) {
            if (are_alike(&work->slots[slot].like, &work->slots[other].like) &&
                work->slots[other].users > work->slots[moves[slot]].users) {
                moves[slot] = (uint8_t)other;
            }
        }
    }
    for (size_t at = 0; at < work->shape->pieces.count; at++) {
        work->shape->pieces.items[at].slot = moves[work->shape->pieces.items[at].slot];
    }
}

/* Which slots must come before which, by the sequences that use both. */
typedef struct slot_order {
    size_t count;
    double both[MOST_ORDERED_SLOTS][MOST_ORDERED_SLOTS]; /* [earlier][later]; [same][same] */
    uint64_t after[MOST_ORDERED_SLOTS];                  /* directly or through others */
    uint8_t homes[MOST_ORDERED_SLOTS];                   /* the slot that each was merged into */
} slot_order;

static void count_pairs(const kk_shape *shape, slot_order *order) {
    uint64_t used = 0;
    for (size_t at = 0; at < shape->pieces.count; at++) {
        const kk_piece *piece = &shape->pieces.items[at];
        used |= UINT64_C(1) << piece->slot;
        if (at + 1 < shape->pieces.count && piece[1].sequence == piece->sequence) {
            continue;
        }
        for (size_t later = 0; used >> later != 0; later++) {
            for (size_t earlier = 0; (used >> later & 1) != 0 && earlier <= later; earlier++) {
                order->both[earlier][later] += (double)(used >> earlier & 1);
            }
        }
        used = 0;
    }
}

static void put_before(slot_order *order, size_t earlier, uint64_t later) {
    for (size_t slot = 0; slot < order->count; slot++) {
        if (slot == earlier || (order->after[slot] >> earlier & 1) != 0) {
            order->after[slot] |= later;
        }
    }
}

static void find_order(slot_order *order) {
    for (size_t earlier = order->count; earlier-- > 0;) {
        order->homes[earlier] = (uint8_t)earlier;
        for (size_t later = earlier + 1; later < order->count; later++) {
            const double fewer = fmin(order->both[earlier][earlier], order->both[later][later]);
            if (order->both[earlier][later] * RARE_PAIR > fewer) {
                order->after[earlier] |= UINT64_C(1) << later | order->after[later];
            }
        }
    }
}

static bool are_twins(const aligner *work, const slot_order *order, size_t one, size_t other) {
    const kk_piece *first = &work->slots[one].like;
    const kk_piece *second = &work->slots[other].like;
    const uint64_t shared = first->callees & second->callees;
    return order->homes[one] == one && order->both[one][one] > 0 && order->both[other][other] > 0 &&
           first->loop == second->loop && (shared == first->callees || shared == second->callees) &&
           ((order->after[one] >> other | order->after[other] >> one) & 1) == 0;
}

/* The first slot that is not yet placed, and that need not follow another such. */
static size_t next_in_order(const slot_order *order, uint64_t unplaced) {
    uint64_t must_wait = 0;
    for (size_t slot = 0; slot < order->count; slot++) {
        must_wait |= (unplaced >> slot & 1) != 0 ? order->after[slot] : 0;
    }
    size_t next = 0;
    while (((unplaced & ~must_wait) >> next & 1) == 0) {
        next++;
    }
    return next;
}

/* Learning from one sequence at a time can give a call two slots, of which each sequence uses one.
 * They become one wherever the other slots can be put in an order that allows it. */
static void merge_twin_slots(aligner *work) {
    slot_order order = {.count = work->shape->slots};
    count_pairs(work->shape, &order);
    find_order(&order);
    uint64_t unplaced = (UINT64_C(1) << order.count) - 1;
    for (size_t twin = 1; twin < order.count; twin++) {
        for (size_t home = 0; home < twin && order.homes[twin] == twin; home++) {
            if (are_twins(work, &order, home, twin)) {
                put_before(&order, twin, UINT64_C(1) << home | order.after[home]);
                put_before(&order, home, order.after[twin] & ~(UINT64_C(1) << home));
                work->slots[home].like.callees |= work->slots[twin].like.callees;
                order.homes[twin] = (uint8_t)home;
                unplaced &= ~(UINT64_C(1) << twin);
            }
        }
    }
    uint8_t places[MOST_ORDERED_SLOTS];
    for (work->shape->slots = 0; unplaced != 0; work->shape->slots++) {
        const size_t next = next_in_order(&order, unplaced);
        places[next] = (uint8_t)work->shape->slots;
        unplaced &= ~(UINT64_C(1) << next);
    }
    for (size_t at = 0; at < work->shape->pieces.count; at++) {
        kk_piece *piece = &work->shape->pieces.items[at];
        piece->slot = places[order.homes[piece->slot]];
    }
}

static void gather_without_order(aligner *work) {
    kk_shape *shape = work->shape;
    shape->slots = 0;
    for (size_t at = 0; at < shape->pieces.count; at++) {
        kk_piece *piece = &shape->pieces.items[at];
        size_t slot = 0;
        while (slot < shape->slots && slot < KK_MOST_SLOTS - 1 &&
               !(can_share_slot(piece, &work->slots[slot].like) &&
                 (piece->count > 1) == (work->slots[slot].like.count > 1))) {
            slot++;
        }
        if (slot == shape->slots) {
            work->slots[shape->slots++].like = *piece;
        }
        piece->slot = (uint8_t)slot;
    }
}

bool kk_find_shape(kapasite_arena *arena, const kk_sequences *all, kk_shape_depth depth,
                   kk_shape *shape) {
    *shape = (kk_shape){0};
    aligner work = {.shape = shape};
    if (!cut_into_pieces(arena, all, depth, shape)) {
        return false;
    }
    if (depth == KK_FIND_LOOPS) {
        roll_up_loops(shape);
    }
    if (!learn_order(arena, &work)) {
        return false;
    }
    if (shape->is_irregular) {
        shape->pieces.count = 0;
        const bool is_cut = cut_into_pieces(arena, all, depth, shape);
        gather_without_order(&work);
        return is_cut;
    }
    for (size_t first = 0; first < shape->pieces.count; first = work.starts[work.streaks]) {
        find_streaks(&work, first);
        match_streaks(&work);
        for (size_t streak = 0; streak < work.streaks; streak++) {
            fill_slots(&work, streak);
        }
    }
    merge_rare_slots(&work, all->ends.count);
    merge_twin_slots(&work);
    return true;
}
