#include "sim/timers.h"

bool kk_timers_grow(kk_timers *timers, kapasite_arena *memory) {
    if (!kapasite_buffer_grow(&timers->array, timers->first, sizeof(kk_timer), memory)) {
        return false;
    }
    timers->first = 0;
    return true;
}

static void reverse(kk_timer *ring, size_t count) {
    for (size_t i = 0; i < count / 2; i++) {
        const kk_timer held = ring[i];
        ring[i] = ring[count - 1 - i];
        ring[count - 1 - i] = held;
    }
}

/* Three reversals turn the ring in place, until it starts at index 0. */
void kk_timers_become_heap(kk_timers *timers) {
    kk_timer *ring = timers->array.elements;
    if (timers->first != 0) {
        reverse(ring, timers->first);
        reverse(ring + timers->first, timers->array.capacity - timers->first);
        reverse(ring, timers->array.capacity);
    }
    timers->first = 0;
    timers->is_heap = true;
}

void kk_timers_keep(kk_timers *timers, kk_liveness_fn is_live, const void *context) {
    size_t kept = 0;
    for (size_t i = 0; i < timers->count; i++) {
        const kk_timer timer = *kk_timers_at(timers, i);
        if (!is_live(context, timer.item)) {
            continue;
        }
        if (timers->is_heap) {
            kk_heap_raise(timers->array.elements, kept++, timer);
        } else {
            *kk_timers_at(timers, kept++) = timer;
        }
    }
    timers->count = kept;
    timers->next_due = kept != 0 ? kk_timers_at(timers, 0)->due : KK_NEVER;
}

void kk_timers_purge(kk_timers *timers, kk_liveness_fn is_live, const void *context,
                     kapasite_arena *memory) {
    kk_timers_keep(timers, is_live, context);
    if (timers->count > timers->array.capacity / 2) {
        kk_timers_grow(timers, memory);
    }
}
