/* Records live in slabs: blocks of equal slots, behind 32-bit references.
 *
 * A reference is a slab's number and a word offset into it. Slot sizes rise by 8 bytes up to 128,
 * then by an eighth of an octave. A size class's first slabs are small, and they grow with it to
 * 16 KiB, so that a small store stays small. An empty slab is freed at once.
 *
 * Two rings link the slabs. Each class has one of its slabs with a vacancy, newest vacancy first.
 * The other holds them all in order of age, and eviction's two cursors go round it. */
#ifndef KAPASITE_TTL_STORAGE_SLABS_H
#define KAPASITE_TTL_STORAGE_SLABS_H

#include "core/arithmetic.h"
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
    KB_RING_AGE, /* and the ring of unused numbers */
    KB_RINGS
} kb_ring;

typedef struct kb_slab {
    struct {
        uint32_t previous, next;
    } links[KB_RINGS];
    uint64_t first_turn; /* at which a slot of it joined eviction's queue; UINT64_MAX until then */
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

/*     count <= numbered <= table_size
 *     a number is in use <=> its link is not 0 <=> its capacity is not 0 */
typedef struct kb_slabs {
    kb_link table; /* a link to each slab; apart from `info`, so that lookups keep it in cache */
    kb_link info;  /* a kb_slab for each, in the same block */
    uint32_t table_size, numbered, count;
    uint32_t first_unused, lowest_unused; /* no lower number is unused */
    uint32_t max_slab_size;
    kb_slab_cursor hand;      /* its slab is the head of the age ring */
    kb_slab_cursor lookahead; /* looks for dead entries */
    uint64_t slot_bytes, used_bytes;
    kb_size_class classes[KB_SIZE_CLASSES];
} kb_slabs;

/* A record with its reference. `record` is NULL for none. */
typedef struct kb_slot {
    kb_record *record;
    kb_ref ref;
} kb_slot;

#define KB_NO_SLOT ((kb_slot){NULL, KB_NONE})

static inline kb_link *kb_slab_links(const kb_slabs *slabs) {
    return kb_follow(slabs, slabs->table);
}

static inline kb_slab *kb_slab_at(const kb_slabs *slabs, uint32_t number) {
    return (kb_slab *)kb_follow(slabs, slabs->info) + number;
}

static inline kb_slab *kb_slab_of(const kb_slabs *slabs, kb_ref ref) {
    return kb_slab_at(slabs, ref >> KB_OFFSET_BITS);
}

static inline kb_record *kb_record_in(const kb_slabs *slabs, kb_link slab, kb_ref ref) {
    return kb_follow(slabs, slab + (size_t)(ref & KB_OFFSET_MASK) * KB_WORD);
}

static inline kb_record *kb_slabs_record(const kb_slabs *slabs, kb_ref ref) {
    return kb_record_in(slabs, kb_slab_links(slabs)[ref >> KB_OFFSET_BITS], ref);
}

static inline kb_slot kb_slabs_slot(const kb_slabs *slabs, kb_ref ref) {
    return (kb_slot){kb_slabs_record(slabs, ref), ref};
}

/* Fetches a record's header and the start of its key, which may straddle two cache lines. */
static KAPASITE_ALWAYS_INLINE void kb_slabs_prefetch(const kb_slabs *slabs, kb_ref ref) {
    const kb_record *record = kb_slabs_record(slabs, ref);
    KAPASITE_PREFETCH(record);
    KAPASITE_PREFETCH(record->body + 15);
}

static inline kb_spill *kb_record_spill(const kb_slabs *slabs, const kb_record *record) {
    return kb_follow(slabs, (kb_link)kb_record_stub(record).spill);
}

static inline kb_pair kb_record_pair(const kb_slabs *slabs, kb_record *record) {
    if (KAPASITE_UNLIKELY(kb_is_spilled(record))) {
        return kb_spill_pair(kb_record_spill(slabs, record));
    }
    return kb_pair_at(record->body, record->header.key_size, record->header.value_size);
}

static KAPASITE_ALWAYS_INLINE bool kb_record_has_key(const kb_slabs *slabs, kb_record *record,
                                                     kb_bytes key) {
    const kb_pair own = kb_record_pair(slabs, record);
    return own.key_size == key.size && kb_bytes_match(key, own.key);
}

static inline uint32_t kb_size_class_for(size_t record_size) {
    const uint32_t last_word = (uint32_t)(record_size / KB_WORD) - 1;
    const uint32_t shift = kapasite_highest_bit(last_word | 8) - 3;
    return shift * 8 + (last_word >> shift);
}

/* Its inverse. */
static inline uint32_t kb_slot_words_of(uint32_t size_class) {
    return size_class < 16 ? size_class + 1 : (size_class % 8 + 9) << (size_class / 8 - 1);
}

static inline uint32_t kb_slab_table_size(const kb_link *table) {
    return (uint32_t)kapasite_min(kb_contents_size(table) / (sizeof(uint64_t) + sizeof(kb_slab)),
                                  KB_MAX_SLABS);
}

static inline kb_slab *kb_slab_table_info(const kb_link *table) {
    return kb_follow(table, kb_slab_table_size(table) * sizeof(uint64_t));
}

static inline size_t kb_slabs_table_bytes(const kb_slabs *slabs) {
    return slabs->table != 0 ? kb_block_of(kb_slab_links(slabs))->block.size : 0;
}

void kb_slabs_start(kb_slabs *slabs, uint64_t memory_cap);

/* Sizes the slabs still to come for another cap. */
void kb_slabs_suit(kb_slabs *slabs, uint64_t memory_cap);

/* The slot stays marked vacant, and so unseen by walks, until the caller writes its header. Its
 * `standing` is KB_LATE if it is still in eviction's queue. False if the class has no vacancy. */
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

/* Whether the table is far larger than the slabs call for, as after a peak. */
bool kb_slabs_table_is_sparse(const kb_slabs *slabs);

/* Gives up the highest number of a sparse table. If a slab has it, that slab gains a lower one,
 * which this returns; the caller repoints its references, and calls again. Else KB_NONE. */
uint32_t kb_slabs_free_last_number(kb_slabs *slabs);

/* Once half of the numbers are given up. False for want of memory. */
bool kb_slabs_halve_table(kb_slabs *slabs, kb_memory *memory);

/* Frees the table of slabs. There must be no slab left. */
void kb_slabs_drop_table(kb_slabs *slabs, kb_memory *memory);

/* The table has moved. */
void kb_slabs_follow_table(kb_slabs *slabs);

/* Works everything out again from the table's links, the slabs' sizes and the records' `vacant`.
 * No slot is left in eviction's queue, and an empty slab is unlinked but not freed. */
void kb_slabs_rebuild(kb_slabs *slabs, uint64_t memory_cap);

#endif
