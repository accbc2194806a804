/* A line of waiting attempts: a ring of 8-byte entries that can be served from either end. */
#ifndef KAPASITE_SIM_POOL_ENGINE_QUEUE_H
#define KAPASITE_SIM_POOL_ENGINE_QUEUE_H

#include "core/compiler.h"
#include "core/list.h"

typedef struct kk_queue {
    kapasite_buffer ring;
    size_t oldest, count;
} kk_queue;

static inline uint64_t *kk_queue_at(const kk_queue *queue, size_t place) {
    uint64_t *entries = queue->ring.elements;
    return &entries[(queue->oldest + place) & (queue->ring.capacity - 1)];
}

static inline bool kk_queue_push(kk_queue *queue, uint64_t entry, kapasite_arena *memory) {
    if (KAPASITE_UNLIKELY(queue->count == queue->ring.capacity)) {
        if (!kapasite_buffer_grow(&queue->ring, queue->oldest, sizeof entry, memory)) {
            return false;
        }
        queue->oldest = 0;
    }
    *kk_queue_at(queue, queue->count++) = entry;
    return true;
}

static inline uint64_t kk_queue_pop_oldest(kk_queue *queue) {
    const uint64_t entry = *kk_queue_at(queue, 0);
    queue->oldest = (queue->oldest + 1) & (queue->ring.capacity - 1);
    queue->count--;
    return entry;
}

static inline uint64_t kk_queue_pop_newest(kk_queue *queue) {
    return *kk_queue_at(queue, --queue->count);
}

#endif
