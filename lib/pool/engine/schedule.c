#include "pool/engine/schedule.h"

_Static_assert(KK_MAX_CHANGES <= 1 << KK_INDEX_BITS, "a stamp holds any change's index");

kk_schedule kk_schedule_start(const kapasite_allocator *allocator) {
    return (kk_schedule){.times = KK_NO_TIMERS, .memory = {*allocator, UINT64_MAX, KAPASITE_OK}};
}

static bool file_change(kk_schedule *schedule, uint64_t time, const kk_pending_change *pending) {
    uint64_t index = 0;
    if (!kk_slab_take(&schedule->changes, sizeof *pending, &schedule->memory, &index)) {
        return false;
    }
    const kk_timer timer = {time, kk_slab_stamp(&schedule->changes, index)};
    if (!kk_timers_push(&schedule->times, timer, &schedule->memory)) {
        kk_slab_free(&schedule->changes, index, sizeof *pending);
        return false;
    }
    memcpy(kk_slab_at(&schedule->changes, index, sizeof *pending), pending, sizeof *pending);
    return true;
}

bool kk_schedule_add(kk_schedule *schedule, const kk_change *change, uint64_t resample) {
    kk_pending_change pending = {.value = change->value, .kind = change->kind};
    if (kk_duration_copy(&pending.call, &change->duration, &schedule->memory.allocator) &&
        file_change(schedule, change->time, &pending)) {
        if (resample != 0) {
            kk_duration_resample(&pending.call, &change->duration, resample);
        }
        return true;
    }
    kk_duration_release(&pending.call, &schedule->memory.allocator);
    schedule->memory.status = KAPASITE_OK; /* the caller may try again */
    return false;
}

kk_pending_change kk_schedule_pop(kk_schedule *schedule) {
    kk_pending_change pending;
    const uint64_t index = kk_index_of(kk_timers_pop(&schedule->times));
    memcpy(&pending, kk_slab_at(&schedule->changes, index, sizeof pending), sizeof pending);
    kk_slab_free(&schedule->changes, index, sizeof pending);
    return pending;
}

void kk_schedule_release(kk_schedule *schedule) {
    while (schedule->times.count != 0) {
        kk_pending_change pending = kk_schedule_pop(schedule);
        kk_duration_release(&pending.call, &schedule->memory.allocator);
    }
    kk_timers_release(&schedule->times, &schedule->memory);
    kk_array_release(&schedule->changes.records, sizeof(kk_pending_change), &schedule->memory);
}
