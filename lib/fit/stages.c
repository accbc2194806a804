#include "fit/stages.h"

#include <math.h>

/* Rounded clocks make calls in a row seem to overlap a little. */
static bool calls_overlap(const kk_visit *earlier, const kk_visit *later) {
    const double shorter = fmin(earlier->call_time, later->call_time);
    return kk_call_end(earlier) - later->called_at > shorter / 4 + 2e-6;
}

kk_call_run kk_stage_from(kk_call_run calls, size_t first) {
    const kk_visit *longest = kk_call_at(calls, first);
    size_t end = first + 1;
    for (; end < calls.count && calls_overlap(longest, kk_call_at(calls, end)); end++) {
        const kk_visit *call = kk_call_at(calls, end);
        longest = kk_call_end(call) > kk_call_end(longest) ? call : longest;
    }
    return kk_calls_within(calls, first, end - first);
}

/* A call follows the one that ended nearest to its start, since that is what it waited for. */
size_t kk_lanes_place(kk_lanes *lanes, const kk_visit *call) {
    size_t best = lanes->count;
    double least_gap = (double)INFINITY;
    for (size_t lane = 0; lane < lanes->count; lane++) {
        const double gap = fabs(call->called_at - kk_call_end(lanes->latest[lane]));
        if (gap < least_gap &&
            (lanes->count == KK_MOST_LANES || !calls_overlap(lanes->latest[lane], call))) {
            best = lane;
            least_gap = gap;
        }
    }
    if (best == lanes->count) {
        lanes->count++;
    } else {
        lanes->is_overfull |= calls_overlap(lanes->latest[best], call);
    }
    lanes->latest[best] = call;
    return best;
}
