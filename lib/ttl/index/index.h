/* The hash index, from keys to references: extendible hashing, so that growth never pauses.
 *
 * A directory, indexed by the low bits of the hash's upper half, points to segments. A segment is
 * a small open-addressed table: all its groups of tags, then all their references, so that a miss
 * reads tags alone. The first segment doubles until it reaches 16 KiB. From then on a segment
 * splits in two at 85% load, and two sparse halves merge again. */
#ifndef KAPASITE_TTL_INDEX_H
#define KAPASITE_TTL_INDEX_H

#include "ttl/index/group.h"
#include "ttl/index/hash.h"
#include "ttl/storage/slabs.h"

enum {
    KB_MAX_GROUPS = 256,
    KB_MAX_DEPTH = 24,
    KB_GROUP_SHIFT = 12, /* the hash's bits from here on choose the group */
};

typedef struct kb_segment {
    uint32_t count;
    uint32_t depth; /* its entries agree in this many directory bits */
    uint64_t padding;
    kb_group groups[];
} kb_segment;

typedef struct kb_index {
    kb_segment **directory; /* points to `only` while there is one segment */
    uint32_t directory_mask;
    uint32_t offset_mask; /* of a group's place among the groups, in bytes */
    size_t refs_offset;   /* from a segment's start to its references */
    kb_secret secret;

    kb_segment *only;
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
    kb_segment *segment;
    size_t offset; /* of the group, in bytes, which saves the lookups some shifting */
    uint8_t tag, counter;
} kb_probe;

static inline uint32_t kb_index_groups(const kb_index *index) {
    return index->offset_mask / (uint32_t)sizeof(kb_group) + 1;
}

static inline uint32_t kb_directory_bits(uint64_t hash) {
    return (uint32_t)(hash >> 32);
}

static inline kb_probe kb_probe_in(const kb_index *index, kb_segment *segment, uint64_t hash) {
    const uint8_t tag = (uint8_t)hash;
    return (kb_probe){
        .segment = segment,
        .offset = (uint32_t)hash >> (KB_GROUP_SHIFT - KB_GROUP_SIZE_BITS) & index->offset_mask,
        .tag = (uint8_t)(tag + (tag == KB_EMPTY_TAG)),
        .counter = (hash >> 8) % KB_OVERFLOW_COUNTERS,
    };
}

static inline kb_probe kb_index_probe(const kb_index *index, uint64_t hash) {
    kb_segment *segment = index->directory[kb_directory_bits(hash) & index->directory_mask];
    return kb_probe_in(index, segment, hash);
}

static inline kb_group *kb_probe_group(kb_probe probe) {
    void *group = (unsigned char *)probe.segment->groups + probe.offset;
    return group;
}

static inline uint32_t kb_probe_matches(kb_probe probe) {
    return kb_group_match(kb_probe_group(probe), probe.tag);
}

/* Whether an entry with this hash may lie in a later group. */
static inline bool kb_probe_goes_on(kb_probe probe) {
    return kb_probe_group(probe)->overflows[probe.counter] != 0;
}

static inline kb_ref *kb_probe_refs(const kb_index *index, kb_probe probe) {
    const size_t stretch = KB_LANES * sizeof(kb_ref) / sizeof(kb_group);
    void *refs = (unsigned char *)probe.segment + index->refs_offset + probe.offset * stretch;
    return refs;
}

/* The reference in the first of `lanes`. */
static inline kb_ref kb_probe_ref(const kb_index *index, kb_probe probe, uint32_t lanes) {
    return kb_probe_refs(index, probe)[kb_first_lane(lanes)];
}

static inline void kb_probe_advance(const kb_index *index, kb_probe *probe) {
    probe->offset = (probe->offset + sizeof(kb_group)) & index->offset_mask;
}

/* Starts on the references before the tags have said which one is wanted. */
static KAPASITE_ALWAYS_INLINE void kb_probe_prefetch_refs(const kb_index *index, kb_probe probe) {
    const kb_ref *refs = kb_probe_refs(index, probe);
    KAPASITE_PREFETCH(refs);
    KAPASITE_PREFETCH(refs + KB_LANES - 1);
}

static KAPASITE_ALWAYS_INLINE kb_probe kb_index_prefetch(const kb_index *index, uint64_t hash) {
    const kb_probe probe = kb_index_probe(index, hash);
    KAPASITE_PREFETCH(kb_probe_group(probe));
    kb_probe_prefetch_refs(index, probe);
    return probe;
}

static inline uint64_t kb_index_hash_of(const kb_index *index, kb_record *record) {
    return kb_hash(&index->secret, kb_record_key(record));
}

static KAPASITE_ALWAYS_INLINE kb_slot kb_index_find(const kb_index *index, const kb_slabs *slabs,
                                                    kb_bytes key, uint64_t hash) {
    kb_probe probe = kb_index_probe(index, hash);
    for (size_t passed = 0; passed <= index->offset_mask; passed += sizeof(kb_group)) {
        for (uint32_t lanes = kb_probe_matches(probe); lanes != 0; lanes &= lanes - 1) {
            kb_probe_prefetch_refs(index, probe);
            const kb_slot slot = kb_slabs_slot(slabs, kb_probe_ref(index, probe, lanes));
            if (KAPASITE_LIKELY(kb_record_has_key(slot.record, key))) {
                return slot;
            }
        }
        if (KAPASITE_LIKELY(!kb_probe_goes_on(probe))) {
            break;
        }
        kb_probe_advance(index, &probe);
    }
    return KB_NO_SLOT;
}

/* The segment must have room. */
static inline void kb_probe_insert(const kb_index *index, kb_probe probe, kb_ref ref) {
    uint32_t empty = 0;
    while ((empty = kb_group_match(kb_probe_group(probe), KB_EMPTY_TAG)) == 0) {
        uint8_t *overflow = &kb_probe_group(probe)->overflows[probe.counter];
        *overflow = (uint8_t)(*overflow + (*overflow < UINT8_MAX));
        kb_probe_advance(index, &probe);
    }
    const uint32_t lane = kb_first_lane(empty);
    kb_probe_refs(index, probe)[lane] = ref;
    kb_probe_group(probe)->tags[lane] = probe.tag;
    probe.segment->count++;
}

static inline bool kb_index_has_room(const kb_index *index, uint64_t hash) {
    return kb_index_probe(index, hash).segment->count < index->split_count;
}

/* The index must stay where it is from here on. */
void kb_index_start(kb_index *index, const kb_secret *secret, uint64_t memory_cap);
void kb_index_clear(kb_index *index, kb_memory *memory);

/* Makes room to insert `hash`. KAPASITE_ERR_LIMIT if too many keys collide with it. */
kapasite_status kb_index_grow(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                              uint64_t hash);

/* `ref` must be in the index under `hash`. */
void kb_index_erase(kb_index *index, uint64_t hash, kb_ref ref);
void kb_index_repoint(kb_index *index, uint64_t hash, kb_ref ref, kb_ref new_ref);

static inline bool kb_index_is_sparse(const kb_index *index, uint64_t entries) {
    return entries < index->merge_below;
}

/* Tries one pair of segments of a sparse index. Returns the work spent: from 1 to `budget`. */
uint64_t kb_index_merge_step(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                             uint64_t entries, uint64_t budget);

/* The most that the index holds once it is nearly empty and fully merged. */
size_t kb_index_least_bytes(const kb_index *index);

#endif
