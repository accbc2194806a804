#include "ttl/eviction/queue.h"

static void append_block(kb_queue *queue, kb_link block) {
    kb_queue_block_at(queue, block)->previous = queue->last;
    kb_queue_block_at(queue, block)->next = 0;
    if (queue->last == 0) {
        queue->head.block = queue->mark.block = queue->tail.block = block;
    } else {
        kb_queue_block_at(queue, queue->last)->next = block;
    }
    queue->last = block;
    queue->end += KB_QUEUE_BLOCK_REFS;
}

void kb_queue_recycle(kb_queue *queue, kb_link block) {
    kb_queue_block_at(queue, queue->head.block)->previous = 0;
    append_block(queue, block);
}

kapasite_status kb_queue_grow(kb_queue *queue, kb_memory *memory) {
    kapasite_status status = KAPASITE_OK;
    kb_queue_block *block = kb_take_table(memory, KB_QUEUE_BLOCK, 0, sizeof *block, &status);
    if (block != NULL) {
        append_block(queue, kb_link_to(queue, block));
    }
    return status;
}

void kb_queue_shrink(kb_queue *queue, kb_memory *memory) {
    if (queue->tail.block == queue->last) {
        kb_queue_clear(queue, memory);
        return;
    }
    kb_queue_block *spare = kb_queue_block_at(queue, queue->last);
    queue->last = spare->previous;
    kb_queue_block_at(queue, queue->last)->next = 0;
    queue->end -= KB_QUEUE_BLOCK_REFS;
    kb_give_back_table(memory, spare);
}

void kb_queue_clear(kb_queue *queue, kb_memory *memory) {
    for (kb_link next = queue->head.block; next != 0;) {
        kb_queue_block *block = kb_queue_block_at(queue, next);
        next = block->next;
        kb_give_back_table(memory, block);
    }
    const kb_queue_cursor start = {.turn = queue->end};
    *queue = (kb_queue){.head = start, .mark = start, .tail = start, .end = start.turn};
}

void kb_queue_replace_block(kb_queue *queue, const kb_queue_block *old, kb_queue_block *copy) {
    const kb_link from = kb_link_to(queue, old), to = kb_link_to(queue, copy);
    if (copy->previous != 0) {
        kb_queue_block_at(queue, copy->previous)->next = to;
    }
    if (copy->next != 0) {
        kb_queue_block_at(queue, copy->next)->previous = to;
    }
    kb_link *links[] = {&queue->head.block, &queue->mark.block, &queue->tail.block, &queue->last};
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (*links[i] == from) {
            *links[i] = to;
        }
    }
}
