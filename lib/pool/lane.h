/* The timers of one kind of step, which come out by time. Where the items are stamps, timers with
 * the same time come out in the order they were set.
 *
 * A lane starts as a sorted ring. That costs O(1) while timers arrive in order, as they do when the
 * step's length is fixed, and beats a heap while there are few. The first one out of order in a
 * long ring turns it into a binary heap, which a sorted array already is. */
#ifndef KAPASITE_POOL_LANE_H
#define KAPASITE_POOL_LANE_H

#include "core/compiler.h"
#include "pool/memory.h"
#include "pool/turns.h"

enum {
    KK_SHORT_LANE = 32
};

typedef struct kk_timer {
    uint64_t due, item;
} kk_timer;

typedef struct kk_lane {
    uint64_t next_due; /* KK_NEVER when empty */
    kk_array timers;
    size_t first, count;
    bool is_heap;
} kk_lane;

#define KK_EMPTY_LANE ((kk_lane){.next_due = KK_NEVER})

/* Makes room for one more timer. */
bool kk_lane_grow(kk_lane *lane, kk_memory *memory);

void kk_lane_become_heap(kk_lane *lane);

/* Drops the timers whose items are not live. If that frees less than half the lane it grows as
 * well, so that purging whenever it is full costs O(1) tests for each push. */
void kk_lane_purge(kk_lane *lane, bool (*is_live)(const void *context, uint64_t item),
                   const void *context, kk_memory *memory);

static inline void kk_lane_release(kk_lane *lane, kk_memory *memory) {
    kk_array_release(&lane->timers, sizeof(kk_timer), memory);
}

static inline bool kk_timer_precedes(kk_timer a, kk_timer b) {
    return a.due < b.due + (a.item < b.item);
}

static inline kk_timer *kk_lane_at(const kk_lane *lane, size_t place) {
    kk_timer *timers = lane->timers.elements;
    return &timers[(lane->first + place) & (lane->timers.capacity - 1)];
}

static inline void kk_heap_raise(kk_timer *heap, size_t hole, kk_timer timer) {
    while (hole > 0 && kk_timer_precedes(timer, heap[(hole - 1) / 2])) {
        heap[hole] = heap[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap[hole] = timer;
}

/* The hole sinks all the way, with no branch on the keys, and the last timer rises from there. */
static inline void kk_heap_remove_top(kk_timer *heap, size_t remaining) {
    size_t hole = 0;
    for (size_t child = 1; child < remaining; child = 2 * hole + 1) {
        KAPASITE_PREFETCH(&heap[kapasite_min(2 * child + 2, remaining)]); /* the next level */
        child += kk_timer_precedes(heap[child + 1], heap[child]);
        heap[hole] = heap[child];
        hole = child;
    }
    kk_heap_raise(heap, hole, heap[remaining]);
}

static inline void kk_ring_insert(const kk_lane *lane, kk_timer timer) {
    kk_timer *const ring = lane->timers.elements, *const first = ring + lane->first;
    kk_timer *hole = kk_lane_at(lane, lane->count);
    while (hole != first) {
        kk_timer *before = (hole != ring ? hole : ring + lane->timers.capacity) - 1;
        if (before->due <= timer.due) {
            break;
        }
        *hole = *before;
        hole = before;
    }
    *hole = timer;
}

static KAPASITE_ALWAYS_INLINE bool kk_lane_push(kk_lane *lane, kk_timer timer, kk_memory *memory) {
    if (KAPASITE_UNLIKELY(lane->count == lane->timers.capacity) && !kk_lane_grow(lane, memory)) {
        return false;
    }
    if (!lane->is_heap && lane->count > KK_SHORT_LANE &&
        KAPASITE_UNLIKELY(timer.due < kk_lane_at(lane, lane->count - 1)->due)) {
        kk_lane_become_heap(lane);
    }
    if (lane->is_heap) {
        kk_heap_raise(lane->timers.elements, lane->count, timer);
    } else {
        kk_ring_insert(lane, timer);
    }
    lane->count++;
    lane->next_due = kapasite_min(lane->next_due, timer.due);
    return true;
}

/* The first timer's item; the lane is not empty. */
static inline uint64_t kk_lane_peek(const kk_lane *lane) {
    return kk_lane_at(lane, 0)->item;
}

static KAPASITE_ALWAYS_INLINE uint64_t kk_lane_pop(kk_lane *lane) {
    const uint64_t item = kk_lane_peek(lane);
    lane->count--;
    if (lane->is_heap) {
        kk_heap_remove_top(lane->timers.elements, lane->count);
    } else {
        lane->first = (lane->first + 1) & (lane->timers.capacity - 1);
    }
    lane->next_due = lane->count != 0 ? kk_lane_at(lane, 0)->due : KK_NEVER;
    return item;
}

#endif
