/* The line in which entries on probation wait: references, first in, first out.
 *
 * It is a chain of blocks. One that the head has left goes to the far end, so a line of steady
 * length allocates nothing. Each reference ever pushed has a **turn**, counted from 0. A third
 * cursor, the **mark**, moves between the head and the tail as its owner says. */
#ifndef KAPASITE_TTL_LINE_H
#define KAPASITE_TTL_LINE_H

#include "ttl/storage/slabs.h"

enum {
    KB_LINE_BLOCK_REFS = 128
};

typedef struct kb_line_block {
    struct kb_line_block *next;
    kb_ref refs[KB_LINE_BLOCK_REFS];
} kb_line_block;

typedef struct kb_line_cursor {
    kb_line_block *block;
    uint64_t turn;
} kb_line_cursor;

/* All zeros is an empty line. */
typedef struct kb_line {
    kb_line_cursor head, mark, tail;
    kb_line_block *last;
    uint64_t end; /* the turn after the last block's */
} kb_line;

static inline uint64_t kb_line_length(const kb_line *line) {
    return line->tail.turn - line->head.turn;
}

/* The places after the tail. The last is never filled, so that the tail always has a block. */
static inline uint64_t kb_line_room(const kb_line *line) {
    return line->end - line->tail.turn;
}

static inline kb_ref *kb_line_place(kb_line_cursor cursor) {
    return &cursor.block->refs[cursor.turn % KB_LINE_BLOCK_REFS];
}

static inline void kb_line_advance(kb_line_cursor *cursor) {
    if (++cursor->turn % KB_LINE_BLOCK_REFS == 0) {
        cursor->block = cursor->block->next;
    }
}

/* The cursor so many turns on: at most a block's, and not past the tail. */
static inline kb_line_cursor kb_line_ahead(kb_line_cursor from, uint32_t turns) {
    const bool crosses = from.turn % KB_LINE_BLOCK_REFS + turns >= KB_LINE_BLOCK_REFS;
    return (kb_line_cursor){crosses ? from.block->next : from.block, from.turn + turns};
}

/* False if there is no room. */
static inline bool kb_line_push(kb_line *line, kb_ref ref) {
    if (kb_line_room(line) <= 1) {
        return false;
    }
    *kb_line_place(line->tail) = ref;
    kb_line_advance(&line->tail);
    return true;
}

void kb_line_append(kb_line *line, kb_line_block *block);

/* Drops the reference at the head, and takes the mark along if it is there. */
static inline void kb_line_pop(kb_line *line) {
    kb_line_block *block = line->head.block;
    kb_line_advance(&line->head);
    if (line->mark.turn < line->head.turn) {
        line->mark = line->head;
    }
    if (line->head.block != block) {
        kb_line_append(line, block);
    }
}

/* A block more. */
kapasite_status kb_line_grow(kb_line *line, kb_memory *memory);

/* A block fewer. There must be more than a block's room, or the line must be empty. */
void kb_line_shrink(kb_line *line, kb_memory *memory);

/* The turns carry on from where they were. */
void kb_line_clear(kb_line *line, kb_memory *memory);

#endif
