/* The calls of one visit, in time. Calls that overlap form a stage, and the calls of a stage fall
 * into lanes, within each of which they follow one another. */
#ifndef KAPASITE_FIT_STAGES_H
#define KAPASITE_FIT_STAGES_H

#include "fit/visits.h"

enum {
    KK_MOST_LANES = 256
};

/* Some calls, in order of their start. */
typedef struct kk_call_run {
    const kk_visit *visits;
    const uint32_t *ids;
    size_t count;
} kk_call_run;

static inline const kk_visit *kk_call_at(kk_call_run calls, size_t index) {
    return &calls.visits[calls.ids[index]];
}

static inline kk_call_run kk_calls_within(kk_call_run calls, size_t first, size_t count) {
    return (kk_call_run){calls.visits, calls.ids + first, count};
}

static inline double kk_call_end(const kk_visit *call) {
    return call->called_at + call->call_time;
}

/* The stage that starts with call number `first`. */
kk_call_run kk_stage_from(kk_call_run calls, size_t first);

/* Set `count` to 0 to start a stage. */
typedef struct kk_lanes {
    const kk_visit *latest[KK_MOST_LANES];
    size_t count;
    bool is_overfull; /* a call was put after one that it overlaps */
} kk_lanes;

/* Returns the lane of a stage's next call, from 0. */
size_t kk_lanes_place(kk_lanes *lanes, const kk_visit *call);

/* When the other lanes end early or are skipped, the rest of a lane looks like a stage of its own.
 * Marks such calls in one operation's visits, going by what all of them show. */
bool kk_mend_lanes(kapasite_arena *arena, kk_visit *visits, const uint32_t *members, size_t count);

#endif
