#include "sim/pool/engine/schedule.h"

_Static_assert(KK_MAX_CHANGES <= 1 << KK_INDEX_BITS, "a stamp holds any change's index");

bool kk_schedule_add(kk_schedule *schedule, const kk_change *change, uint64_t resample,
                     kapasite_arena *arena) {
    kk_pending_change pending = {change->value, change->duration, change->kind};
    uint64_t index = 0;
    if (!kk_duration_own(&pending.call, arena) ||
        !kk_slab_take(&schedule->changes, sizeof pending, arena, &index) ||
        !kk_timers_push(&schedule->times,
                        (kk_timer){change->time, kk_slab_stamp(&schedule->changes, index)},
                        arena)) {
        arena->status = KAPASITE_OK; /* the caller may try again */
        return false;
    }
    if (resample != 0) {
        kk_duration_resample(&pending.call, &change->duration, resample);
    }
    memcpy(kk_slab_at(&schedule->changes, index, sizeof pending), &pending, sizeof pending);
    return true;
}

kk_pending_change kk_schedule_pop(kk_schedule *schedule) {
    kk_pending_change pending;
    const uint64_t index = kk_index_of(kk_timers_pop(&schedule->times));
    memcpy(&pending, kk_slab_at(&schedule->changes, index, sizeof pending), sizeof pending);
    kk_slab_free(&schedule->changes, index, sizeof pending);
    return pending;
}
