#include "ttl/eviction/line.h"

void kb_line_append(kb_line *line, kb_line_block *block) {
    block->next = NULL;
    if (line->last == NULL) {
        line->head.block = line->mark.block = line->tail.block = block;
    } else {
        line->last->next = block;
    }
    line->last = block;
    line->end += KB_LINE_BLOCK_REFS;
}

kapasite_status kb_line_grow(kb_line *line, kb_memory *memory) {
    kapasite_status status = KAPASITE_OK;
    kb_line_block *block = kb_memory_take(memory, sizeof *block, &status);
    if (block != NULL) {
        kb_line_append(line, block);
    }
    return status;
}

void kb_line_shrink(kb_line *line, kb_memory *memory) {
    kb_line_block *spare = line->tail.block->next;
    if (spare == NULL) {
        kb_line_clear(line, memory);
        return;
    }
    line->tail.block->next = spare->next;
    line->last = spare == line->last ? line->tail.block : line->last;
    line->end -= KB_LINE_BLOCK_REFS;
    kb_memory_give_back(memory, spare, sizeof *spare);
}

void kb_line_clear(kb_line *line, kb_memory *memory) {
    for (kb_line_block *block = line->head.block, *next = NULL; block != NULL; block = next) {
        next = block->next;
        kb_memory_give_back(memory, block, sizeof *block);
    }
    const kb_line_cursor start = {.turn = line->end};
    *line = (kb_line){.head = start, .mark = start, .tail = start, .end = start.turn};
}
