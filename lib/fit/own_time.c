#include "fit/own_time.h"

#include <math.h>
#include <string.h>

enum {
    TRANSIT_PART = KK_MOST_SLOTS + 1,
    TIME_PARTS
};

#define NEGLIGIBLE_PART 0.02

typedef struct time_splitter {
    const kk_sequences *all;
    const kk_shape *shape;
    uint8_t part_before[KK_MOST_SLOTS + 1]; /* for each slot, and the end */
    size_t next_piece;
    double parts[TIME_PARTS]; /* of one visit */
} time_splitter;

typedef struct lane_time {
    double served, transit, early_wait;
} lane_time;

/* What the model's calls will take of a stage: its slowest lane. */
static lane_time slowest_lane(kk_call_run stage) {
    kk_lanes lanes;
    lane_time times[KK_MOST_LANES];
    lane_time slowest = {0};
    lanes.count = 0;
    lanes.is_overfull = false;
    for (size_t i = 0; i < stage.count; i++) {
        const kk_visit *call = kk_call_at(stage, i);
        const size_t known = lanes.count;
        const size_t lane = kk_lanes_place(&lanes, call);
        times[lane] = lane < known ? times[lane] : (lane_time){0};
        times[lane].served += call->duration;
        times[lane].transit += kk_transit_of(call);
        times[lane].early_wait += (double)call->early_wait;
        slowest = times[lane].served >= slowest.served ? times[lane] : slowest;
    }
    return slowest;
}

/* Returns how far into the visit the piece reaches. */
static double split_piece(time_splitter *work, const kk_piece *piece, double reached) {
    const kk_call_run calls = kk_calls_of_piece(work->all, piece);
    for (size_t at = 0; at < calls.count;) {
        const kk_call_run stage = kk_stage_from(calls, at);
        double end = reached;
        for (; at < (size_t)(stage.ids - calls.ids) + stage.count; at++) {
            end = fmax(end, kk_call_end(kk_call_at(calls, at)));
        }
        const lane_time taken = slowest_lane(stage);
        work->parts[work->part_before[piece->slot]] +=
            fmax(0, end - reached - taken.served - taken.transit);
        work->parts[TRANSIT_PART] += fmax(0, taken.transit - taken.early_wait);
        reached = end;
    }
    return reached;
}

static void split_visit(time_splitter *work, uint32_t sequence, const kk_visit *visit) {
    memset(work->parts, 0, sizeof work->parts);
    const kk_shape *shape = work->shape;
    double reached = visit->wait;
    for (; work->next_piece < shape->pieces.count &&
           shape->pieces.items[work->next_piece].sequence == sequence;
         work->next_piece++) {
        reached = split_piece(work, &shape->pieces.items[work->next_piece], reached);
    }
    work->parts[work->part_before[shape->slots]] += fmax(0, visit->duration - reached);
}

/* Chooses the part that each joins: itself, the last long one before it, or the longest. */
static void join_short_parts(const double *sums, double least, uint8_t slots, uint8_t *joins) {
    uint8_t longest = 0;
    for (uint8_t part = 1; part <= slots; part++) {
        longest = sums[part] > sums[longest] ? part : longest;
    }
    for (uint8_t part = 0, latest = longest; part <= slots; part++) {
        joins[part] = latest = sums[part] > least ? part : latest;
    }
    joins[TRANSIT_PART] = sums[TRANSIT_PART] > least ? TRANSIT_PART : longest;
}

static bool tally_parts(kapasite_arena *arena, time_splitter *work, const uint8_t *joins,
                        kk_own_time *out) {
    double *parts = work->parts;
    if (joins[TRANSIT_PART] != TRANSIT_PART) {
        parts[joins[TRANSIT_PART]] += parts[TRANSIT_PART];
    } else if (!kk_tally_add(arena, &out->transit, parts[TRANSIT_PART])) {
        return false;
    }
    for (size_t part = 0; part <= work->shape->slots; part++) {
        if (joins[part] == part && !kk_tally_add(arena, &out->before[part], parts[part])) {
            return false;
        }
    }
    return true;
}

bool kk_measure_own_time(kapasite_arena *arena, const kk_sequences *all, const uint32_t *members,
                         const kk_shape *shape, uint64_t certain, double mean, kk_own_time *out) {
    time_splitter work = {.all = all, .shape = shape};
    for (uint8_t slot = 1; slot <= shape->slots; slot++) {
        work.part_before[slot] =
            (certain >> (slot - 1) & 1) != 0 ? slot : work.part_before[slot - 1];
    }
    double sums[TIME_PARTS] = {0};
    for (uint32_t i = 0; i < all->ends.count; i++) {
        split_visit(&work, i, &all->visits[members[i]]);
        for (size_t part = 0; part <= shape->slots; part++) {
            sums[part] += work.parts[part];
        }
        sums[TRANSIT_PART] += work.parts[TRANSIT_PART];
    }
    uint8_t joins[TIME_PARTS] = {0};
    join_short_parts(sums, NEGLIGIBLE_PART * mean * (double)all->ends.count, (uint8_t)shape->slots,
                     joins);
    for (size_t slot = 0; slot <= shape->slots; slot++) {
        work.part_before[slot] = joins[work.part_before[slot]];
    }
    work.next_piece = 0;
    for (uint32_t i = 0; i < all->ends.count; i++) {
        split_visit(&work, i, &all->visits[members[i]]);
        if (!tally_parts(arena, &work, joins, out)) {
            return false;
        }
    }
    return true;
}
