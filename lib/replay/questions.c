/* Which sizes to measure, for each question that a sizer answers. */
#include "core/arithmetic.h"
#include "replay/sizer.h"

enum {
    MOST_CURVE_SIZES = 64,
    FINE_SIZES = 8,      /* the largest, which stand half an octave apart; the rest a whole one */
    FEWEST_SAMPLED = 32, /* entries, in the smallest cache of a sample's curve */
    PRECISION = 128      /* a search ends within one part in this many */
};

static kapasite_status begin_question(kb_sizer *sizer, const void *out, size_t out_size) {
    return kapasite_output_ok(out, out_size) ? kb_sizer_enter_question(sizer)
                                             : KAPASITE_ERR_INVALID;
}

kapasite_status kb_sizer_summarize(kb_sizer *sizer, kb_sizer_summary *out, size_t out_size) {
    const kapasite_status status = begin_question(sizer, out, out_size);
    if (status != KAPASITE_OK) {
        return status;
    }
    kapasite_struct_out(out, out_size, &sizer->summary, sizeof sizer->summary);
    return kb_sizer_leave(sizer, status);
}

static kapasite_status answer_with_point(kb_sizer *sizer, uint64_t memory_bytes, void *out,
                                         size_t out_size) {
    kb_size_point point;
    const kapasite_status status = kb_sizer_point(sizer, memory_bytes, &point);
    if (status == KAPASITE_OK) {
        kapasite_struct_out(out, out_size, &point, sizeof point);
    }
    return status;
}

kapasite_status kb_sizer_measure(kb_sizer *sizer, uint64_t memory_bytes, kb_size_point *out,
                                 size_t out_size) {
    const kapasite_status status = begin_question(sizer, out, out_size);
    return status == KAPASITE_OK
               ? kb_sizer_leave(sizer, answer_with_point(sizer, memory_bytes, out, out_size))
               : status;
}

/* The greatest power of two under `size`, or if `is_fine`, one and a half times that. */
static uint64_t round_size_below(uint64_t size, bool is_fine) {
    const uint64_t power = UINT64_C(1) << kapasite_highest_bit((size - 1) | 1);
    return is_fine && power + power / 2 < size ? power + power / 2 : power;
}

/* Below this, a cache holds too few entries, or too few of the sample, to be worth a point. */
static uint64_t least_on_curve(const kb_sizer *sizer) {
    const kb_footprint_model *footprint = sizer->intake.footprint;
    const double share = sizer->summary.sampled_share;
    const double entry_bytes = (double)(sizer->unlimited.memory_bytes - footprint->fixed_bytes) /
                               (double)kapasite_max(sizer->unlimited.entries, 1);
    const double least = entry_bytes * (share < 1 ? FEWEST_SAMPLED / share : 1);
    return least < 0x1p63 ? footprint->fixed_bytes + (uint64_t)least + 1 : UINT64_MAX;
}

kapasite_status kb_sizer_curve(kb_sizer *sizer, kb_size_point *points, size_t capacity,
                               size_t point_size, size_t *count) {
    kapasite_status status = count != NULL && capacity != 0
                                 ? begin_question(sizer, points, point_size)
                                 : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    uint64_t sizes[MOST_CURVE_SIZES] = {sizer->unlimited.memory_bytes};
    /* Where the fixed cost is much of the memory, it is the rest that is round. */
    const uint64_t fixed = sizer->intake.footprint->fixed_bytes;
    const uint64_t base = sizes[0] < 4 * fixed ? fixed : 0;
    const uint64_t most = kapasite_min(capacity, MOST_CURVE_SIZES);
    size_t last = 0;
    for (const uint64_t least = least_on_curve(sizer); last + 1 < most; last++) {
        const uint64_t next = base + round_size_below(sizes[last] - base, last < FINE_SIZES);
        if (next < least || next >= sizes[last]) {
            break;
        }
        sizes[last + 1] = next;
    }
    for (size_t i = 0; i <= last && status == KAPASITE_OK; i++) {
        status = answer_with_point(sizer, sizes[last - i], (unsigned char *)points + i * point_size,
                                   point_size);
    }
    *count = status == KAPASITE_OK ? last + 1 : 0;
    return kb_sizer_leave(sizer, status);
}

/* The least size known to meet a target, and the greatest below it known not to. */
typedef struct bracket {
    kb_size_point low, high;
    bool has_low;
} bracket;

static bracket known_bracket(const kb_sizer *sizer, double hit_share) {
    bracket known = {.high = sizer->unlimited};
    for (size_t i = 0; i < sizer->point_count; i++) {
        const kb_size_point *point = &sizer->points[i];
        if (point->hit_share >= hit_share && point->memory_bytes < known.high.memory_bytes &&
            point->memory_bytes > sizer->intake.footprint->fixed_bytes) {
            known.high = *point;
        }
    }
    for (size_t i = 0; i < sizer->point_count; i++) {
        const kb_size_point *point = &sizer->points[i];
        if (point->memory_bytes < known.high.memory_bytes &&
            point->memory_bytes > known.low.memory_bytes) {
            known.low = *point;
            known.has_low = true;
        }
    }
    return known;
}

/* Returns 0 once the answer is close enough. Over a short way the curve is nearly straight, so a
 * guess along it ends in few runs; every third halves the bracket, in case it is not. */
static uint64_t next_size(const bracket *known, double hit_share, uint64_t least, uint32_t turn) {
    const uint64_t low = known->low.memory_bytes, high = known->high.memory_bytes;
    const uint64_t step = kapasite_max((high - least + 1) / PRECISION, 1);
    if (high <= least || (known->has_low && high - low <= step)) {
        return 0;
    }
    if (!known->has_low) {
        return least + (high - least) / 4;
    }
    const double part = turn % 3 == 2 ? 0.5
                                      : (hit_share - known->low.hit_share) /
                                            (known->high.hit_share - known->low.hit_share);
    const uint64_t margin = kapasite_min(step - step / 8, (high - low) / 2);
    const uint64_t guess = low + (uint64_t)((double)(high - low) * (part < 1 ? part : 1));
    return kapasite_max(kapasite_max(kapasite_min(guess, high - margin), low + margin), least);
}

static kapasite_status narrow(kb_sizer *sizer, double hit_share, bracket *known) {
    const uint64_t least = sizer->intake.footprint->fixed_bytes + 1;
    uint64_t size = 0;
    for (uint32_t turn = 0; (size = next_size(known, hit_share, least, turn)) != 0; turn++) {
        kb_size_point point;
        const kapasite_status status = kb_sizer_point(sizer, size, &point);
        if (status != KAPASITE_OK) {
            return status;
        }
        *(point.hit_share >= hit_share ? &known->high : &known->low) = point;
        known->has_low |= point.hit_share < hit_share;
    }
    return KAPASITE_OK;
}

kapasite_status kb_sizer_solve(kb_sizer *sizer, double hit_share, kb_size_point *out,
                               size_t out_size) {
    kapasite_status status = hit_share >= 0 && hit_share <= 1 ? begin_question(sizer, out, out_size)
                                                              : KAPASITE_ERR_INVALID;
    if (status != KAPASITE_OK) {
        return status;
    }
    bracket known = {.high = sizer->unlimited};
    status = KAPASITE_NOT_APPLIED;
    if (sizer->unlimited.hit_share >= hit_share) {
        known = known_bracket(sizer, hit_share);
        status = narrow(sizer, hit_share, &known);
    }
    if (status != KAPASITE_ERR_NO_MEMORY) {
        kapasite_struct_out(out, out_size, &known.high, sizeof known.high);
    }
    return kb_sizer_leave(sizer, status);
}
