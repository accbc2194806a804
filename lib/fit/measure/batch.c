#include "fit/measure/batch.h"

#include "core/elementary.h"

#include <string.h>

enum {
    FEWEST_FOR_A_HISTORY = 30
};

#define LATEST_START 1e12
#define LONGEST_DURATION 1e9
#define LEAST_WEIGHT 1e-15
#define GREATEST_WEIGHT 1e15
#define LEAST_TIME 1e-4

bool kk_read_measured_times(uint32_t flags, double *start, double *duration, double *weight) {
    if ((flags & KK_FIT_INPUT_NO_START) != 0) {
        *start = 0;
    }
    if ((flags & KK_FIT_INPUT_NO_DURATION) != 0) {
        *duration = 0;
    }
    if (*weight >= 0 && *weight < LEAST_WEIGHT) {
        *weight = *weight == 0 ? 1 : LEAST_WEIGHT;
    }
    return *start >= -LATEST_START && *start <= LATEST_START && *duration >= 0 &&
           *duration <= LONGEST_DURATION && *weight > 0 && *weight <= GREATEST_WEIGHT;
}

kapasite_status kk_request_read(kk_fit_request *local, const kk_fit_request *given) {
    const uint32_t known_flags = KK_FIT_INPUT_FAILED | KK_FIT_INPUT_NO_START |
                                 KK_FIT_INPUT_ROUGH_START | KK_FIT_INPUT_NO_WORKER |
                                 KK_FIT_INPUT_PERIOD;
    const kapasite_fault fault = kapasite_struct_in(
        local, sizeof *local, given, KAPASITE_SIZE_THROUGH(kk_fit_request, route), known_flags);
    if (fault.text != NULL) {
        return fault.status;
    }
    const bool is_sound =
        kk_read_measured_times(local->flags, &local->start, &local->duration, &local->weight) &&
        local->wait >= 0 && local->wait <= local->duration && kk_is_text(local->route) &&
        kk_is_text(local->replica);
    return is_sound ? KAPASITE_OK : KAPASITE_ERR_INVALID;
}

bool kk_batch_open(kapasite_arena *arena, kk_call_batch *batch) {
    batch->own = kapasite_arena_take_unzeroed(arena, 3 * batch->count, sizeof *batch->own);
    batch->usual = kapasite_arena_take(arena, batch->kinds, sizeof *batch->usual);
    if (batch->usual == NULL) {
        return false;
    }
    batch->slowness = batch->own + batch->count;
    batch->excess = batch->slowness + batch->count;
    for (size_t i = 0; i < batch->count; i++) {
        batch->own[i] = kk_served_time(&batch->calls[i]);
        batch->slowness[i] = 1;
    }
    return true;
}

void kk_batch_close(kapasite_arena *arena, kk_call_batch *batch) {
    kapasite_arena_give_back(arena, batch->own);
    kapasite_arena_give_back(arena, batch->usual);
}

double kk_log_of_time(double seconds) {
    return kapasite_log(seconds + LEAST_TIME);
}

void kk_batch_compare(kk_call_batch *batch) {
    memset(batch->usual, 0, batch->kinds * sizeof *batch->usual);
    for (size_t i = 0; i < batch->count; i++) {
        kk_usual *usual = &batch->usual[batch->calls[i].kind];
        batch->excess[i] = kk_log_of_time(batch->own[i] + batch->other_time);
        if (kk_is_evidence(&batch->calls[i])) {
            kapasite_moments_add(&usual->logs, batch->excess[i]);
            usual->sum += batch->own[i];
        }
    }
    for (size_t kind = 0; batch->history != NULL && kind < batch->kinds; kind++) {
        if (batch->history[kind].logs.count >= FEWEST_FOR_A_HISTORY) {
            batch->usual[kind] = batch->history[kind];
        }
    }
    for (size_t i = 0; i < batch->count; i++) {
        batch->excess[i] -= batch->usual[batch->calls[i].kind].logs.mean;
    }
}

/* A pair is joined unless the next pair is more alike. `patience` is by how much it must be. */
static size_t join_once(kk_block *blocks, size_t count, kk_joining_cost cost, double threshold,
                        double patience) {
    size_t kept = 0;
    double here = count > 1 ? cost(&blocks[0], &blocks[1]) : threshold;
    for (size_t i = 0; i < count; i++) {
        const double next = i + 2 < count ? cost(&blocks[i + 1], &blocks[i + 2]) : threshold;
        kk_block block = blocks[i];
        if (here < threshold && here <= next + patience) {
            i++;
            block.until = blocks[i].until;
            block.count += blocks[i].count;
            block.sum += blocks[i].sum;
            here = i + 2 < count ? cost(&blocks[i + 1], &blocks[i + 2]) : threshold;
        } else {
            here = next;
        }
        blocks[kept++] = block;
    }
    return kept;
}

/* Costs that only fall would let each pass join one pair, so the patience grows. */
size_t kk_join_blocks(kk_block *blocks, size_t count, kk_joining_cost cost, double threshold) {
    for (uint32_t pass = 0;; pass++) {
        const size_t left = join_once(blocks, count, cost, threshold, threshold * pass / 1000);
        if (left == count) {
            return count;
        }
        count = left;
    }
}

double kk_clear_difference(double calls) {
    return kapasite_log(calls + 1) + 7;
}
