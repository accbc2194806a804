/* Records live in slabs: blocks of equal slots, behind 32-bit references.
 *
 * A reference is a slab's number and a word offset into it. Slot sizes rise by 8 bytes up to 128,
 * then by an eighth of an octave. A size class's first slabs are small, and they grow with it to
 * 16 KiB, so that a small store stays small. An empty slab is freed at once.
 *
 * Two rings link the slabs. Each class has one of its slabs with a vacancy, newest vacancy first.
 * The other holds them all in order of age, and eviction's two cursors go round it. */
#ifndef KAPASITE_TTL_SLABS_H
#define KAPASITE_TTL_SLABS_H

#include "core/arithmetic.h"
#include "ttl/storage/memory.h"
#include "ttl/storage/record.h"

typedef uint32_t kb_ref;

#define KB_NONE UINT32_MAX /* no reference, slab, chunk or wheel slot */

enum {
    KB_MAX_SLAB_SIZE = 16384,
    KB_OFFSET_BITS = 11,
    KB_OFFSET_MASK = (1 << KB_OFFSET_BITS) - 1,
    KB_MAX_SLABS = 1 << (32 - KB_OFFSET_BITS),
    KB_NO_VACANCY = UINT16_MAX,
    KB_SIZE_CLASSES = 48,
};
_Static_assert(KB_MAX_SLAB_SIZE == KB_WORD << KB_OFFSET_BITS, "an offset spans a slab");

typedef enum kb_ring {
    KB_RING_VACANCY,
    KB_RING_AGE,
    KB_RINGS
} kb_ring;

typedef struct kb_slab {
    struct {
        uint32_t previous, next;
    } links[KB_RINGS];
    uint64_t first_turn; /* at which a slot of it joined eviction's line; UINT64_MAX until then */
    uint16_t slot_words, capacity, used;
    uint16_t carved_words;  /* slots from here on have never been used */
    uint16_t first_vacancy; /* an offset below that, or KB_NO_VACANCY */
    uint16_t size_class;
} kb_slab;

typedef struct kb_size_class {
    uint32_t first_vacant; /* the head of its ring */
    uint32_t slots, used;
} kb_size_class;

/* A place in a walk over the records. */
typedef struct kb_slab_cursor {
    uint32_t slab, offset;
} kb_slab_cursor;

typedef struct kb_slabs {
    unsigned char **bases; /* apart from `info`, so that lookups keep it in cache */
    kb_slab *info;         /* in the same block */
    uint32_t table_size, numbered, first_unused;
    uint32_t max_slab_size;
    kb_slab_cursor hand;  /* its slab is the head of the age ring */
    kb_slab_cursor scout; /* looks for dead entries */
    uint64_t slot_bytes, used_bytes;
    kb_size_class classes[KB_SIZE_CLASSES];
} kb_slabs;

/* A record with its reference. `record` is NULL for none. */
typedef struct kb_slot {
    kb_record *record;
    kb_ref ref;
} kb_slot;

#define KB_NO_SLOT ((kb_slot){NULL, KB_NONE})

static inline kb_record *kb_slabs_record(const kb_slabs *slabs, kb_ref ref) {
    void *at = slabs->bases[ref >> KB_OFFSET_BITS] + (size_t)(ref & KB_OFFSET_MASK) * KB_WORD;
    return at;
}

static inline kb_slot kb_slabs_slot(const kb_slabs *slabs, kb_ref ref) {
    return (kb_slot){kb_slabs_record(slabs, ref), ref};
}

static inline const kb_slab *kb_slab_of(const kb_slabs *slabs, kb_ref ref) {
    return &slabs->info[ref >> KB_OFFSET_BITS];
}

/* Fetches a record's header and the start of its key, which may straddle two cache lines. */
static KAPASITE_ALWAYS_INLINE void kb_slabs_prefetch(const kb_slabs *slabs, kb_ref ref) {
    const kb_record *record = kb_slabs_record(slabs, ref);
    KAPASITE_PREFETCH(record);
    KAPASITE_PREFETCH(record->body + 15);
}

static inline uint32_t kb_size_class_for(size_t record_size) {
    const uint32_t last_word = (uint32_t)(record_size / KB_WORD) - 1;
    const uint32_t shift = kapasite_highest_bit(last_word | 8) - 3;
    return shift * 8 + (last_word >> shift);
}

void kb_slabs_start(kb_slabs *slabs, uint64_t memory_cap);

/* Sizes the slabs still to come for another cap. */
void kb_slabs_suit(kb_slabs *slabs, uint64_t memory_cap);

/* The slot stays marked vacant, and so unseen by walks, until the caller writes its header. Its
 * `standing` is KB_LATE if it is still in eviction's line. False if the class has no vacancy. */
bool kb_slabs_take_vacancy(kb_slabs *slabs, uint32_t size_class, kb_slot *slot);

/* The same, from a new slab if need be. KAPASITE_ERR_LIMIT when references have run out. */
kapasite_status kb_slabs_take(kb_slabs *slabs, kb_memory *memory, uint32_t size_class,
                              kb_slot *slot);
void kb_slabs_give_back(kb_slabs *slabs, kb_memory *memory, kb_slot slot);

/* The next record in order of slab number, from a zeroed cursor. Removals do not disturb it. */
kb_slot kb_slabs_walk(const kb_slabs *slabs, kb_slab_cursor *cursor);

/* The next record round the age ring, which must hold one. */
kb_slot kb_slabs_walk_ring(const kb_slabs *slabs, kb_slab_cursor *cursor);

/* The next record of one slab, which may have been freed; its cursor starts at offset 0. */
kb_slot kb_slabs_walk_slab(const kb_slabs *slabs, kb_slab_cursor *cursor);

/* A sparse slab whose records all fit in other slabs' vacancies, or KB_NONE. */
uint32_t kb_slabs_find_sparse(const kb_slabs *slabs);

/* Makes that slab the last of its class to be given new records. */
void kb_slabs_shun(kb_slabs *slabs, uint32_t number);

size_t kb_slabs_table_bytes(const kb_slabs *slabs);

/* Frees the table of slabs. There must be no slab left. */
void kb_slabs_drop_table(kb_slabs *slabs, kb_memory *memory);

#endif
