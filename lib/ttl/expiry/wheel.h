/* The ordered policy: a hierarchical timing wheel, which says exactly what is due.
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

#include "ttl/expiry/tracker.h"

enum {
    KB_LEVEL_BITS = 5,
    KB_LEVEL_SLOTS = 2 << KB_LEVEL_BITS,
    KB_ALL_SLOTS = KB_WHEEL_LEVELS * KB_LEVEL_SLOTS,
    KB_CHUNK_REFS = 14,
    KB_CHUNK_PREVIOUS = 14, /* the words after the references link a chunk into its chain */
    KB_CHUNK_NEXT = 15,
    KB_CHUNK_WORDS = 16,
    KB_PAGE_CHUNKS = KB_PAGE_WORDS / KB_CHUNK_WORDS,
};
_Static_assert(KB_WHEEL_LEVELS *KB_LEVEL_BITS >= 64, "the top level covers all time");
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

static inline kb_wheel_slot *kb_wheel_slots(const kb_tracker *tracker) {
    return kb_follow(tracker, tracker->slots);
}

#endif
