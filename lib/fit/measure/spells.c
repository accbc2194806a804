#include "fit/measure/spells.h"

#include <math.h>

enum {
    MOST_SPELLS = 900 /* a model file may have 1,000 changes; later spells stay in the times */
};

#define NOTABLE_SLOWNESS 1.25
#define GREATEST_SLOWNESS 1e4
#define SAME_STAMP 0.0005 /* a log has such calls in order of their durations */

/* A queue also makes runs of slow calls. But a queue grows when calls come close together, and a
 * spell takes no notice of them. So this asks whether the times rise over short gaps. */
static bool follows_arrivals(const kk_call_batch *batch, size_t lag) {
    kapasite_moments gaps = {0};
    double sum = 0;
    double squares = 0;
    size_t before = SIZE_MAX;
    for (size_t i = 0; i < batch->count; i += lag) {
        if (!kk_is_evidence(&batch->calls[i])) {
            continue;
        }
        if (before != SIZE_MAX && batch->calls[i].start > batch->calls[before].start + SAME_STAMP) {
            const double gap = kk_log_of_time(batch->calls[i].start - batch->calls[before].start);
            kapasite_moments_add(&gaps, gap);
            const double product = (gaps.mean - gap) * (batch->excess[i] - batch->excess[before]);
            sum += product;
            squares += product * product;
        }
        before = i;
    }
    return sum > 3.5 * sqrt(squares);
}

static double cost_of_joining_scores(const kk_block *one, const kk_block *other) {
    const double gap = one->sum / one->count - other->sum / other->count;
    return gap * gap * one->count * other->count / (one->count + other->count) / 2;
}

/* Makes a block of each call that is evidence, with its index for a time. Its score is its rank,
 * scaled to a variance of 1, so that no heavy tail can pass for a spell. */
static kk_block *score_calls(kapasite_arena *arena, const kk_call_batch *batch, size_t *count) {
    kk_keyed *ranked = kapasite_arena_take_unzeroed(arena, batch->count, sizeof *ranked);
    kk_block *blocks = kapasite_arena_take_unzeroed(arena, batch->count, sizeof *blocks);
    *count = 0;
    for (size_t i = 0; blocks != NULL && i < batch->count; i++) {
        if (kk_is_evidence(&batch->calls[i])) {
            ranked[*count] = (kk_keyed){batch->excess[i], (uint32_t)*count};
            blocks[(*count)++] = (kk_block){(double)i, (double)i + 1, 1, 0};
        }
    }
    if (blocks == NULL || !kk_sort(arena, ranked, *count, sizeof *ranked)) {
        return NULL;
    }
    for (size_t first = 0, end = 0; first < *count; first = end) {
        while (end < *count && ranked[end].key == ranked[first].key) {
            end++;
        }
        for (size_t i = first; i < end; i++) {
            blocks[ranked[i].id].sum = sqrt(3.0) * ((double)(first + end) / (double)*count - 1);
        }
    }
    kapasite_arena_give_back(arena, ranked);
    return blocks;
}

/* What a block's calls took, on average. */
typedef struct block_times {
    double own, usual, excess;
} block_times;

static block_times times_in_block(const kk_call_batch *batch, const kk_block *block) {
    block_times times = {0};
    for (size_t i = (size_t)block->from; i < (size_t)block->until; i++) {
        const kk_usual *usual = &batch->usual[batch->calls[i].kind];
        if (kk_is_evidence(&batch->calls[i])) {
            times.own += batch->own[i] / block->count;
            times.usual += usual->sum / (double)usual->logs.count / block->count;
            times.excess += batch->excess[i] / block->count;
        }
    }
    return times;
}

/* What is usual in a first batch has its spells in it. The block with the middle call has none. */
static bool find_normal_block(kapasite_arena *arena, const kk_call_batch *batch,
                              const kk_block *blocks, size_t count, block_times *normal) {
    kk_keyed *order = kapasite_arena_take_unzeroed(arena, count, sizeof *order);
    double calls = 0;
    for (uint32_t i = 0; order != NULL && i < count; i++) {
        order[i] = (kk_keyed){blocks[i].sum / blocks[i].count, i};
        calls += blocks[i].count;
    }
    if (order == NULL || !kk_sort(arena, order, count, sizeof *order)) {
        return false;
    }
    size_t middle = 0;
    for (double passed = 0; (passed += blocks[order[middle].id].count) < calls / 2;) {
        middle++;
    }
    *normal = times_in_block(batch, &blocks[order[middle].id]);
    kapasite_arena_give_back(arena, order);
    return true;
}

/* The mean keeps the load, and the logarithms show that it is not one call's doing. 1 for none. */
static double slowness_of(block_times times, block_times normal) {
    const double expected = times.usual * normal.own;
    const double least = kk_log_of_time(NOTABLE_SLOWNESS) - kk_log_of_time(1);
    const double excess = times.excess - normal.excess;
    if (fabs(excess) < least || expected == 0) {
        return 1;
    }
    const double slowness = times.own * normal.usual / expected;
    if ((slowness > 1) != (excess > 0)) {
        return 1;
    }
    return fmin(fmax(slowness, 1 / GREATEST_SLOWNESS), GREATEST_SLOWNESS);
}

static bool take_out_spell(kapasite_arena *arena, kk_call_batch *batch, const kk_block *block,
                           kk_spell spell, kk_spells *spells) {
    const size_t end = (size_t)block->until;
    spell.from = batch->calls[(size_t)block->from].start;
    spell.until = end < batch->count ? batch->calls[end].start
                                     : batch->calls[end - 1].start + batch->calls[end - 1].duration;
    if (spell.slowness == 1 || spells->count == MOST_SPELLS ||
        spell.until < spell.from + KK_CLOCK_SLACK) {
        return true;
    }
    for (size_t i = (size_t)block->from; i < end; i++) {
        if (kk_is_evidence(&batch->calls[i])) {
            batch->slowness[i] = spell.slowness;
            batch->own[i] /= spell.slowness;
        }
    }
    return KAPASITE_APPEND(arena, *spells, spell);
}

bool kk_find_spells(kapasite_arena *arena, kk_call_batch *batch, uint32_t pool, kk_spells *spells) {
    for (size_t lag = 1; lag <= 64; lag *= 4) {
        if (follows_arrivals(batch, lag)) {
            return true;
        }
    }
    size_t count = 0;
    kk_block *blocks = score_calls(arena, batch, &count);
    if (blocks == NULL) {
        return false;
    }
    count =
        kk_join_blocks(blocks, count, cost_of_joining_scores, kk_clear_difference((double)count));
    block_times normal = {1, 1, 0};
    bool good = count == 0 || batch->history != NULL ||
                find_normal_block(arena, batch, blocks, count, &normal);
    const size_t known = spells->count;
    for (size_t i = 0; good && i < count; i++) {
        const double slowness = slowness_of(times_in_block(batch, &blocks[i]), normal);
        good = take_out_spell(arena, batch, &blocks[i],
                              (kk_spell){.slowness = slowness, .pool = pool}, spells);
    }
    if (spells->count > known) {
        kk_batch_compare(batch);
    }
    kapasite_arena_give_back(arena, blocks);
    return good;
}
