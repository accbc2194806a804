/* The queue in which entries on probation wait: references, first in, first out.
 *
 * It is a chain of blocks. One that the head has left goes to the far end, so a queue of steady
 * length allocates nothing. Each reference ever pushed has a **turn**, counted from 0. A third
 * cursor, the **mark**, moves between the head and the tail as its owner says. */
#ifndef KAPASITE_TTL_EVICTION_QUEUE_H
#define KAPASITE_TTL_EVICTION_QUEUE_H

#include "ttl/storage/slabs.h"

enum {
    KB_QUEUE_BLOCK_REFS = 128
};

/* Links are from the queue. */
typedef struct kb_queue_block {
    kb_link previous, next;
    kb_ref refs[KB_QUEUE_BLOCK_REFS];
} kb_queue_block;

typedef struct kb_queue_cursor {
    kb_link block;
    uint64_t turn;
} kb_queue_cursor;

/* All zeros is an empty queue. */
typedef struct kb_queue {
    kb_queue_cursor head, mark, tail;
    kb_link last;
    uint64_t end; /* the turn after the last block's */
} kb_queue;

static inline kb_queue_block *kb_queue_block_at(const kb_queue *queue, kb_link block) {
    return kb_follow(queue, block);
}

static inline uint64_t kb_queue_length(const kb_queue *queue) {
    return queue->tail.turn - queue->head.turn;
}

/* The places after the tail. The last is never filled, so that the tail always has a block. */
static inline uint64_t kb_queue_room(const kb_queue *queue) {
    return queue->end - queue->tail.turn;
}

static inline kb_ref *kb_queue_place(const kb_queue *queue, kb_queue_cursor cursor) {
    return &kb_queue_block_at(queue, cursor.block)->refs[cursor.turn % KB_QUEUE_BLOCK_REFS];
}

/* The cursor so many turns on: at most a block's, and not past the tail. */
static inline kb_queue_cursor kb_queue_ahead(const kb_queue *queue, kb_queue_cursor from,
                                             uint32_t turns) {
    const bool crosses = from.turn % KB_QUEUE_BLOCK_REFS + turns >= KB_QUEUE_BLOCK_REFS;
    return (kb_queue_cursor){crosses ? kb_queue_block_at(queue, from.block)->next : from.block,
                             from.turn + turns};
}

static inline void kb_queue_advance(const kb_queue *queue, kb_queue_cursor *cursor) {
    if (++cursor->turn % KB_QUEUE_BLOCK_REFS == 0) {
        cursor->block = kb_queue_block_at(queue, cursor->block)->next;
    }
}

/* False if there is no room. */
static inline bool kb_queue_push(kb_queue *queue, kb_ref ref) {
    if (kb_queue_room(queue) <= 1) {
        return false;
    }
    *kb_queue_place(queue, queue->tail) = ref;
    kb_queue_advance(queue, &queue->tail);
    return true;
}

/* Sends the block that the head has just left to the far end. */
void kb_queue_recycle(kb_queue *queue, kb_link block);

/* Drops the reference at the head, and takes the mark along if it is there. */
static inline void kb_queue_pop(kb_queue *queue) {
    const kb_link block = queue->head.block;
    kb_queue_advance(queue, &queue->head);
    if (queue->mark.turn < queue->head.turn) {
        queue->mark = queue->head;
    }
    if (queue->head.block != block) {
        kb_queue_recycle(queue, block);
    }
}

/* A block more. */
kapasite_status kb_queue_grow(kb_queue *queue, kb_memory *memory);

/* A block fewer. There must be more than a block's room, or the queue must be empty. */
void kb_queue_shrink(kb_queue *queue, kb_memory *memory);

/* The turns carry on from where they were. */
void kb_queue_clear(kb_queue *queue, kb_memory *memory);

/* Puts the copy of a block in its place. */
void kb_queue_replace_block(kb_queue *queue, const kb_queue_block *old, kb_queue_block *copy);

#endif
