/* The hash index, from keys to references: extendible hashing, so that growth never pauses.
 *
 * A directory, indexed by the low bits of the hash's upper half, points to segments. A segment is
 * a small open-addressed table: all its groups of tags, then all their references, so that a miss
 * reads tags alone. The first segment doubles until it reaches 16 KiB. From then on a segment
 * splits in two at 85% load, and two sparse halves merge again.
 *
 * A cache's readers see the directory and the segments without a lock (core/racy.h). */
#ifndef KAPASITE_TTL_INDEX_H
#define KAPASITE_TTL_INDEX_H

#include "ttl/index/group.h"
#include "ttl/index/hash.h"
#include "ttl/storage/slabs.h"

enum {
    KB_MAX_GROUPS = 256,
    KB_MAX_DEPTH = 24,
    KB_GROUP_BYTES = sizeof(kb_group) + KB_LANES * sizeof(kb_ref),
    KB_GROUP_SHIFT = 12, /* the hash's bits from here on choose the group */
};

/* What a lookup starts from. Links are from the index. */
typedef struct kb_index_shape {
    kb_link directory; /* leads to `only` while there is one segment */
    uint32_t directory_mask;
    uint32_t offset_mask; /* of a group's place among the groups, in bytes */
} kb_index_shape;

typedef struct kb_index {
    kb_index_shape shape;
    kb_secret secret;

    kb_link only;
    struct { /* lookups read this until there is a segment, and so need no test for it */
        kb_table_block block;
        kb_group group;
    } no_segment;
    uint32_t split_count; /* a segment this full must split before it takes more */
    uint32_t max_groups;
    uint32_t segments;
    uint32_t segments_at_depth[KB_MAX_DEPTH + 1];

    uint32_t merge_cursor;  /* the next directory entry to try */
    uint64_t merge_below;   /* merging is worth a try with fewer entries than this */
    uint64_t merge_savings; /* budget put by for a merge that one call cannot afford */
    uint64_t pass_entries;  /* entries when this pass began; 0 once it has merged something */
} kb_index;

/* Where a hash leads. */
typedef struct kb_probe {
    kb_group *segment;
    size_t offset; /* of the group, in bytes, which saves the lookups some shifting */
    uint32_t offset_mask;
    uint8_t tag, counter;
} kb_probe;

static inline uint32_t kb_index_groups(const kb_index *index) {
    return index->shape.offset_mask / (uint32_t)sizeof(kb_group) + 1;
}

static inline kb_link *kb_index_directory(const kb_index *index) {
    return kb_follow(index, index->shape.directory);
}

static inline kb_group *kb_segment_at(const kb_index *index, uint32_t bits) {
    return kb_follow(index, kb_index_directory(index)[bits & index->shape.directory_mask]);
}

/* A segment's entries agree in their lowest `depth` directory bits. Its block's number is the depth
 * above those bits. */
static inline uint32_t kb_segment_depth(const kb_group *segment) {
    return KAPASITE_RACY_LOAD(kb_block_of(segment)->number) >> KB_MAX_DEPTH;
}

static inline uint32_t kb_segment_bits(const kb_group *segment) {
    return kb_block_of(segment)->number & ((UINT32_C(1) << KB_MAX_DEPTH) - 1);
}

static inline uint32_t kb_directory_bits(uint64_t hash) {
    return (uint32_t)(hash >> 32);
}

static inline kb_probe kb_probe_in(kb_group *segment, uint32_t offset_mask, uint64_t hash) {
    const uint8_t tag = (uint8_t)hash;
    return (kb_probe){
        .segment = segment,
        .offset = (uint32_t)hash >> (KB_GROUP_SHIFT - KB_GROUP_SIZE_BITS) & offset_mask,
        .offset_mask = offset_mask,
        .tag = (uint8_t)(tag + (tag == KB_EMPTY_TAG)),
        .counter = (hash >> 8) % KB_OVERFLOW_COUNTERS,
    };
}

static inline kb_probe kb_index_probe(const kb_index *index, uint64_t hash) {
    return kb_probe_in(kb_segment_at(index, kb_directory_bits(hash)), index->shape.offset_mask,
                       hash);
}

static inline kb_group *kb_probe_group(kb_probe probe) {
    return kb_follow(probe.segment, probe.offset);
}

static inline uint32_t kb_probe_matches(kb_probe probe) {
    return kb_group_match(kb_probe_group(probe), probe.tag);
}

/* Whether an entry with this hash may lie in a later group. */
static inline bool kb_probe_goes_on(kb_probe probe) {
    return kb_probe_group(probe)->overflows[probe.counter] != 0;
}

static inline kb_ref *kb_probe_refs(kb_probe probe) {
    const size_t stretch = KB_LANES * sizeof(kb_ref) / sizeof(kb_group);
    return kb_follow(probe.segment + 1, probe.offset_mask + probe.offset * stretch);
}

/* The reference in the first of `lanes`. */
static inline kb_ref kb_probe_ref(kb_probe probe, uint32_t lanes) {
    return kb_probe_refs(probe)[kb_first_lane(lanes)];
}

static inline void kb_probe_advance(kb_probe *probe) {
    probe->offset = (probe->offset + sizeof(kb_group)) & probe->offset_mask;
}

/* Starts on the references before the tags have said which one is wanted. */
static KAPASITE_ALWAYS_INLINE void kb_probe_prefetch_refs(kb_probe probe) {
    const kb_ref *refs = kb_probe_refs(probe);
    KAPASITE_PREFETCH(refs);
    KAPASITE_PREFETCH(refs + KB_LANES - 1);
}

static KAPASITE_ALWAYS_INLINE kb_probe kb_index_prefetch(const kb_index *index, uint64_t hash) {
    const kb_probe probe = kb_index_probe(index, hash);
    KAPASITE_PREFETCH(kb_probe_group(probe));
    kb_probe_prefetch_refs(probe);
    return probe;
}

static inline uint64_t kb_index_hash_of(const kb_index *index, const kb_record *record) {
    if (KAPASITE_UNLIKELY(kb_is_spilled(record))) {
        return kb_record_stub(record).hash;
    }
    return kb_hash(&index->secret, (kb_bytes){record->body, record->header.key_size});
}

static KAPASITE_ALWAYS_INLINE kb_slot kb_index_find(const kb_index *index, const kb_slabs *slabs,
                                                    kb_bytes key, uint64_t hash) {
    kb_probe probe = kb_index_probe(index, hash);
    for (size_t passed = 0; passed <= probe.offset_mask; passed += sizeof(kb_group)) {
        for (uint32_t lanes = kb_probe_matches(probe); lanes != 0; lanes &= lanes - 1) {
            kb_probe_prefetch_refs(probe);
            const kb_slot slot = kb_slabs_slot(slabs, kb_probe_ref(probe, lanes));
            if (KAPASITE_LIKELY(kb_record_has_key(slabs, slot.record, key))) {
                return slot;
            }
        }
        if (KAPASITE_LIKELY(!kb_probe_goes_on(probe))) {
            break;
        }
        kb_probe_advance(&probe);
    }
    return KB_NO_SLOT;
}

/* The segment must have room. */
static inline void kb_probe_insert(kb_probe probe, kb_ref ref) {
    uint32_t empty = 0;
    while ((empty = kb_group_match(kb_probe_group(probe), KB_EMPTY_TAG)) == 0) {
        uint8_t *overflow = &kb_probe_group(probe)->overflows[probe.counter];
        KAPASITE_RACY_STORE(overflow[0], (uint8_t)(*overflow + (*overflow < UINT8_MAX)));
        kb_probe_advance(&probe);
    }
    const uint32_t lane = kb_first_lane(empty);
    KAPASITE_RACY_STORE(kb_probe_refs(probe)[lane], ref);
    KAPASITE_RACY_STORE(kb_probe_group(probe)->tags[lane], probe.tag);
    kb_block_of(probe.segment)->count++;
}

static inline bool kb_index_has_room(const kb_index *index, uint64_t hash) {
    return kb_block_of(kb_index_probe(index, hash).segment)->count < index->split_count;
}

void kb_index_start(kb_index *index, const kb_secret *secret, uint64_t memory_cap);
void kb_index_clear(kb_index *index, kb_memory *memory);

/* Makes room to insert `hash`. KAPASITE_ERR_LIMIT if too many keys collide with it. */
kapasite_status kb_index_grow(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                              uint64_t hash);

/* `ref` must be in the index under `hash`. */
void kb_index_erase(kb_index *index, uint64_t hash, kb_ref ref);
void kb_index_repoint(kb_index *index, uint64_t hash, kb_ref ref, kb_ref new_ref);

/* The first entry with this hash after `skipped` others, or KB_NO_SLOT. */
kb_slot kb_index_find_hash(const kb_index *index, const kb_slabs *slabs, uint64_t hash,
                           uint32_t skipped);

static inline bool kb_index_is_sparse(const kb_index *index, uint64_t entries) {
    return entries < index->merge_below;
}

/* Tries one pair of segments of a sparse index. Returns the work spent: from 1 to `budget`. */
uint64_t kb_index_merge_step(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                             uint64_t entries, uint64_t budget);

/* Points the directory at a segment, which may be the copy of one. */
void kb_index_install(kb_index *index, kb_group *segment);

/* Finishes or undoes a split or a merge that was cut short, and empties every segment. It can then
 * take all the entries that it had, and needs no memory. */
void kb_index_rebuild(kb_index *index);

/* The most that the index holds once it is nearly empty and fully merged. */
size_t kb_index_least_bytes(const kb_index *index);

#endif
