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
