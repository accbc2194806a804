/* The changes that have yet to apply, by time and then in the order given. They are the caller's
 * input and not backlog, so their memory is not under the backlog's cap. */
#ifndef KAPASITE_SIM_POOL_ENGINE_SCHEDULE_H
#define KAPASITE_SIM_POOL_ENGINE_SCHEDULE_H

#include "model/duration.h"
#include "sim/slab.h"
#include "sim/timers.h"

#include <kapasite/pool_change.h>

typedef struct kk_pending_change {
    double value;
    kk_duration call;
    uint32_t kind;
} kk_pending_change;

typedef struct kk_schedule {
    kk_timers times; /* of stamps */
    kk_slab changes;
} kk_schedule;

/* False, and nothing has changed, if out of memory. Unless `resample` is 0, it seeds a redrawing of
 * the change's samples. */
bool kk_schedule_add(kk_schedule *schedule, const kk_change *change, uint64_t resample,
                     kapasite_arena *arena);

kk_pending_change kk_schedule_pop(kk_schedule *schedule);

#endif
