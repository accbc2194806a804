/* A hierarchical timing wheel that files references by deadline.
 *
 * A slot of level L spans 32^L ticks. A level has 64 slots, which cover the cursor's slot in the
 * level above and the one after it. An entry goes to the lowest level that covers its deadline,
 * and is re-filed lower as its time comes near. Because a level covers two upper slots, the next
 * one can be re-filed bit by bit before it begins, and due entries need not wait behind it.
 *
 * A slot is a chain of 64-byte chunks of references; removal moves the slot's last one into the
 * gap. The chunks come from a pool that is kept large enough for any spread of the entries held,
 * so that neither a sweep nor a new TTL can run out of memory. */
#ifndef KAPASITE_TTL_WHEEL_H
#define KAPASITE_TTL_WHEEL_H

#include "ttl/storage/pages.h"
#include "ttl/storage/slabs.h"

enum {
    KB_LEVEL_BITS = 5,
    KB_LEVEL_SLOTS = 2 << KB_LEVEL_BITS,
    KB_LEVELS = 13,
    KB_WHEEL_SLOTS = KB_LEVELS * KB_LEVEL_SLOTS,
    KB_CHUNK_REFS = 14,
    KB_CHUNK_PREVIOUS = 14, /* the words after the references link a chunk into its chain */
    KB_CHUNK_NEXT = 15,
    KB_CHUNK_WORDS = 16,
    KB_PAGE_CHUNKS = KB_PAGE_WORDS / KB_CHUNK_WORDS,
};
_Static_assert(KB_LEVELS *KB_LEVEL_BITS >= 64, "the top level covers all time");
_Static_assert(KB_LEVEL_SLOTS == 64, "one word says which of a level's slots are in use");

/* Time with its sign bit flipped, so that it orders as an unsigned number. */
typedef uint64_t kb_wheel_time;

static inline kb_wheel_time kb_to_wheel_time(int64_t time) {
    return (uint64_t)time ^ (UINT64_C(1) << 63);
}

static inline int64_t kb_from_wheel_time(kb_wheel_time time) {
    return (int64_t)(time ^ (UINT64_C(1) << 63));
}

typedef struct kb_wheel_slot {
    uint32_t last; /* the position of its last reference */
    uint32_t count;
} kb_wheel_slot;

typedef struct kb_wheel {
    kb_wheel_time cursor; /* never past the present, nor the end of a slot in use */
    kb_wheel_time wake;   /* no slot in use begins earlier */
    kb_pages *pages;
    const kb_slabs *slabs;
    uint32_t chunks;     /* in the pool; a chunk is named by the position of its first word */
    uint32_t first_free; /* free chunks are chained too, and start with KB_NONE */
    uint32_t levels_in_use;
    uint64_t slots_in_use[KB_LEVELS];
    kb_wheel_slot slots[KB_WHEEL_SLOTS];
} kb_wheel;

/* The earliest slot in use of some level. */
typedef struct kb_span {
    uint32_t slot;
    kb_wheel_time begin, width;
} kb_span;

void kb_wheel_start(kb_wheel *wheel, kb_pages *pages, const kb_slabs *slabs);

/* The record's deadline is after `now`, and not "never". */
void kb_wheel_file(kb_wheel *wheel, kb_slot entry, int64_t now);
void kb_wheel_unfile(kb_wheel *wheel, const kb_record *record);

/* Whether `deadline` belongs in the slot where the record already is. */
static inline bool kb_wheel_shares_slot(const kb_record *record, int64_t deadline) {
    return ((uint64_t)record->deadline ^ (uint64_t)deadline) >> (record->level * KB_LEVEL_BITS) ==
           0;
}

/* The level must be in use. */
kb_span kb_wheel_first_span(const kb_wheel *wheel, uint32_t level);

/* Moves the cursor towards `now`, and returns the slot to drain next, or KB_NONE. */
uint32_t kb_wheel_advance(kb_wheel *wheel, int64_t now);

/* Takes up to `most` references out of a slot, and says how many. */
uint32_t kb_wheel_drain(kb_wheel *wheel, uint32_t slot, kb_ref *refs, uint32_t most);

/* How many entries a pool of so many chunks can hold, however they are spread. */
uint64_t kb_wheel_capacity(uint32_t chunks);

/* Adds to the pool what it lacks of the pages. */
void kb_wheel_fill_pool(kb_wheel *wheel);

/* Takes the last chunk out of a pool that has one to spare. Returns the references moved. */
uint32_t kb_wheel_retire_chunk(kb_wheel *wheel);

#endif
