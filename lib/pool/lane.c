#include "pool/lane.h"

bool kk_lane_grow(kk_lane *lane, kk_memory *memory) {
    if (!kk_array_grow(&lane->timers, lane->first, sizeof(kk_timer), memory)) {
        return false;
    }
    lane->first = 0;
    return true;
}

static void reverse(kk_timer *timers, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        const kk_timer held = timers[i];
        timers[i] = timers[count - 1 - i];
        timers[count - 1 - i] = held;
    }
}

/* Three reversals turn the ring in place, until it starts at index 0. */
void kk_lane_become_heap(kk_lane *lane) {
    kk_timer *timers = lane->timers.elements;
    reverse(timers, lane->first);
    reverse(timers + lane->first, lane->timers.capacity - lane->first);
    reverse(timers, lane->timers.capacity);
    lane->first = 0;
    lane->is_heap = true;
}

void kk_lane_purge(kk_lane *lane, bool (*is_live)(const void *context, uint64_t item),
                   const void *context, kk_memory *memory) {
    size_t kept = 0;
    for (size_t i = 0; i < lane->count; i++) {
        const kk_timer timer = *kk_lane_at(lane, i);
        if (!is_live(context, timer.item)) {
            continue;
        }
        if (lane->is_heap) {
            kk_heap_raise(lane->timers.elements, kept++, timer);
        } else {
            *kk_lane_at(lane, kept++) = timer;
        }
    }
    lane->count = kept;
    lane->next_due = kept != 0 ? kk_lane_at(lane, 0)->due : KK_NEVER;
    if (kept > lane->timers.capacity / 2) {
        kk_lane_grow(lane, memory);
    }
}
