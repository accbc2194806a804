/* The timers of one kind of step, which come out by time. Where the items are stamps, timers with
 * the same time come out in the order they were set.
 *
 * They start as a sorted ring. That costs O(1) while timers arrive in order, as they do when the
 * step's length is fixed, and beats a heap while there are few. The first one out of order in a
 * long ring turns it into a binary heap, which a sorted array already is. */
#ifndef KAPASITE_SIM_TIMERS_H
#define KAPASITE_SIM_TIMERS_H

#include "core/assert.h"
#include "core/compiler.h"
#include "core/list.h"
#include "sim/turns.h"

enum {
    KK_SHORT_RING = 32
};

typedef struct kk_timer {
    uint64_t due, item;
} kk_timer;

typedef struct kk_timers {
    uint64_t next_due; /* KK_NEVER when empty */
    kapasite_buffer array;
    size_t first, count;
    bool is_heap;
} kk_timers;

#define KK_NO_TIMERS ((kk_timers){.next_due = KK_NEVER})

/* Makes room for one more timer. */
bool kk_timers_grow(kk_timers *timers, kapasite_arena *memory);

void kk_timers_become_heap(kk_timers *timers);

typedef bool (*kk_liveness_fn)(const void *context, uint64_t item);

/* Drops the timers whose items are not live. */
void kk_timers_keep(kk_timers *timers, kk_liveness_fn is_live, const void *context);

/* The same; but if that frees less than half the array it grows as well, so that purging whenever
 * it is full costs O(1) tests for each push. */
void kk_timers_purge(kk_timers *timers, kk_liveness_fn is_live, const void *context,
                     kapasite_arena *memory);

/* Items are compared by their difference, since stamps wrap. */
static inline bool kk_timer_precedes(kk_timer a, kk_timer b) {
    return a.due < b.due + ((a.item - b.item) >> 63);
}

static inline kk_timer *kk_timers_at(const kk_timers *timers, size_t place) {
    kk_timer *ring = timers->array.elements;
    return &ring[(timers->first + place) & (timers->array.capacity - 1)];
}

static inline void kk_heap_raise(kk_timer *heap, size_t hole, kk_timer timer) {
    while (hole > 0 && kk_timer_precedes(timer, heap[(hole - 1) / 2])) {
        heap[hole] = heap[(hole - 1) / 2];
        hole = (hole - 1) / 2;
    }
    heap[hole] = timer;
}

/* The top's hole sinks all the way, with no branch on the keys, and `timer` rises from there. */
static KAPASITE_ALWAYS_INLINE void kk_heap_replace_top(kk_timer *heap, size_t count, kk_timer timer,
                                                       bool orders_ties) {
    size_t hole = 0, child = 1;
    for (; child + 1 < count; child = 2 * hole + 1) {
        KAPASITE_PREFETCH(&heap[kapasite_min(2 * child + 2, count)]); /* the next level */
        child += orders_ties ? kk_timer_precedes(heap[child + 1], heap[child])
                             : heap[child + 1].due < heap[child].due;
        heap[hole] = heap[child];
        hole = child;
    }
    if (KAPASITE_UNLIKELY(child < count)) {
        heap[hole] = heap[child];
        hole = child;
    }
    kk_heap_raise(heap, hole, timer);
}

static inline void kk_ring_insert(const kk_timers *timers, kk_timer timer) {
    kk_timer *const ring = timers->array.elements, *const first = ring + timers->first;
    kk_timer *hole = kk_timers_at(timers, timers->count);
    while (hole != first) {
        kk_timer *before = (hole != ring ? hole : ring + timers->array.capacity) - 1;
        if (before->due <= timer.due) {
            break;
        }
        *hole = *before;
        hole = before;
    }
    *hole = timer;
}

/* There is room. */
static KAPASITE_ALWAYS_INLINE void kk_timers_place(kk_timers *timers, kk_timer timer) {
    if (!timers->is_heap && timers->count > KK_SHORT_RING &&
        KAPASITE_UNLIKELY(timer.due < kk_timers_at(timers, timers->count - 1)->due)) {
        kk_timers_become_heap(timers);
    }
    if (timers->is_heap) {
        kk_heap_raise(timers->array.elements, timers->count, timer);
    } else {
        kk_ring_insert(timers, timer);
    }
    timers->count++;
    timers->next_due = kapasite_min(timers->next_due, timer.due);
}

static KAPASITE_ALWAYS_INLINE bool kk_timers_push(kk_timers *timers, kk_timer timer,
                                                  kapasite_arena *memory) {
    if (KAPASITE_UNLIKELY(timers->count == timers->array.capacity) &&
        !kk_timers_grow(timers, memory)) {
        return false;
    }
    kk_timers_place(timers, timer);
    return true;
}

/* The first timer's item; there is one. */
static inline uint64_t kk_timers_peek(const kk_timers *timers) {
    KAPASITE_ASSERT(timers->count != 0);
    return kk_timers_at(timers, 0)->item;
}

static KAPASITE_ALWAYS_INLINE uint64_t kk_timers_pop(kk_timers *timers) {
    const uint64_t item = kk_timers_peek(timers);
    timers->count--;
    if (timers->is_heap) {
        kk_timer *heap = timers->array.elements;
        kk_heap_replace_top(heap, timers->count, heap[timers->count], true);
    } else {
        timers->first = (timers->first + 1) & (timers->array.capacity - 1);
    }
    timers->next_due = timers->count != 0 ? kk_timers_at(timers, 0)->due : KK_NEVER;
    return item;
}

/* A pop and a push in one, which needs no more room. For speed it leaves ties in any order, until
 * the next kk_timers_keep(). */
static KAPASITE_ALWAYS_INLINE void kk_timers_replace_first(kk_timers *timers, kk_timer timer) {
    if (timers->is_heap) {
        kk_timer *heap = timers->array.elements;
        kk_heap_replace_top(heap, timers->count, timer, false);
        timers->next_due = heap[0].due;
    } else {
        kk_timers_pop(timers);
        kk_timers_place(timers, timer);
    }
}

#endif
