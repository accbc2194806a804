#include "ttl/index/index.h"

enum {
    FIRST_GROUPS = 2,
    GROUP_BYTES = sizeof(kb_group) + KB_LANES * sizeof(kb_ref),
    SPLIT_PERCENT = 85,
    MERGED_PERCENT = 64, /* the fullest that a merge may leave a segment */
    SPARSE_PERCENT = 30, /* below half of that, so that some pair can usually merge */
    /* Keys that collide would double the directory at every split, without this. */
    MAX_DIRECTORY_PER_SEGMENT = 64,
    PREFETCH_GROUPS = 2,
};
_Static_assert(KB_MAX_GROUPS *GROUP_BYTES == 16384, "a full-sized segment is 16 KiB");

/* Lookups in a store that has no segment yet read this, and so need no test for it. */
static const _Alignas(kb_segment) unsigned char no_segment[sizeof(kb_segment) + sizeof(kb_group)];

static uint32_t percent_of_lanes(const kb_index *index, uint32_t percent) {
    return kb_index_groups(index) * KB_LANES * percent / 100;
}

static size_t segment_bytes(uint32_t groups) {
    return sizeof(kb_segment) + (size_t)groups * GROUP_BYTES;
}

static size_t directory_bytes(uint32_t mask) {
    return mask == 0 ? 0 : ((size_t)mask + 1) * sizeof(kb_segment *);
}

static void set_group_count(kb_index *index, uint32_t groups) {
    index->offset_mask = (groups - 1) * (uint32_t)sizeof(kb_group);
    index->refs_offset = sizeof(kb_segment) + groups * sizeof(kb_group);
    index->split_count = percent_of_lanes(index, SPLIT_PERCENT);
}

static void set_segment_count(kb_index *index, uint32_t segments) {
    index->segments = segments;
    index->merge_below =
        segments > 1 ? (uint64_t)segments * percent_of_lanes(index, SPARSE_PERCENT) : 0;
    index->pass_entries = 0;
}

void kb_index_start(kb_index *index, const kb_secret *secret, uint64_t memory_cap) {
    /* Under a cap a split must evict what it allocates, so keep that a small share. */
    const uint64_t groups = kapasite_min(KB_MAX_GROUPS, memory_cap / 128 / GROUP_BYTES);
    *index = (kb_index){
        .directory = &index->only,
        .refs_offset = sizeof(kb_segment),
        .secret = *secret,
        .only = kapasite_without_const(no_segment),
        .max_groups = UINT32_C(1) << kapasite_highest_bit(groups),
    };
}

void kb_index_clear(kb_index *index, kb_memory *memory) {
    /* Going down, a segment's last directory entry is the one below 2^depth. */
    for (uint32_t at = index->directory_mask + 1; index->segments > 0 && at-- > 0;) {
        if (at >> index->directory[at]->depth == 0) {
            kb_memory_give_back(memory, index->directory[at],
                                segment_bytes(kb_index_groups(index)));
        }
    }
    if (index->directory_mask != 0) {
        kb_memory_give_back(memory, index->directory, directory_bytes(index->directory_mask));
    }
    const kb_secret secret = index->secret;
    kb_index_start(index, &secret, memory->bytes.limit);
}

size_t kb_index_least_bytes(const kb_index *index) {
    return segment_bytes(index->max_groups) + directory_bytes(index->directory_mask);
}

/* The lane of the probe's group that holds `ref`, or KB_LANES. */
static uint32_t lane_of(const kb_index *index, kb_probe probe, kb_ref ref) {
    for (uint32_t lanes = kb_probe_matches(probe); lanes != 0; lanes &= lanes - 1) {
        const uint32_t lane = kb_first_lane(lanes);
        if (kb_probe_refs(index, probe)[lane] == ref) {
            return lane;
        }
    }
    return KB_LANES;
}

void kb_index_erase(kb_index *index, uint64_t hash, kb_ref ref) {
    kb_probe probe = kb_index_probe(index, hash);
    uint32_t lane = 0;
    while ((lane = lane_of(index, probe, ref)) == KB_LANES) {
        uint8_t *overflow = &kb_probe_group(probe)->overflows[probe.counter];
        *overflow = (uint8_t)(*overflow - (*overflow < UINT8_MAX));
        kb_probe_advance(index, &probe);
    }
    kb_probe_group(probe)->tags[lane] = KB_EMPTY_TAG;
    probe.segment->count--;
}

void kb_index_repoint(kb_index *index, uint64_t hash, kb_ref ref, kb_ref new_ref) {
    kb_probe probe = kb_index_probe(index, hash);
    uint32_t lane = 0;
    while ((lane = lane_of(index, probe, ref)) == KB_LANES) {
        kb_probe_advance(index, &probe);
    }
    kb_probe_refs(index, probe)[lane] = new_ref;
}

static kb_segment *new_segment(kb_memory *memory, uint32_t groups, uint32_t depth,
                               kapasite_status *status) {
    kb_segment *segment = kb_memory_take(memory, segment_bytes(groups), status);
    if (segment != NULL) {
        memset(segment, 0, sizeof *segment + groups * sizeof(kb_group));
        segment->depth = depth;
    }
    return segment;
}

/* Inserts every entry of a segment that the directory no longer points to, and frees it. */
static KAPASITE_INLINE_CALLEES void scatter(kb_index *index, kb_memory *memory,
                                            const kb_slabs *slabs, kb_segment *segment,
                                            uint32_t groups) {
    kb_ref(*refs)[KB_LANES] = (void *)(segment->groups + groups);
    for (uint32_t group = 0; group < groups && segment->count > 0; group++) {
        const uint32_t ahead = (group + PREFETCH_GROUPS) & (groups - 1);
        for (uint32_t lanes = kb_group_used_lanes(&segment->groups[ahead]); lanes != 0;
             lanes &= lanes - 1) {
            kb_slabs_prefetch(slabs, refs[ahead][kb_first_lane(lanes)]);
        }
        for (uint32_t lanes = kb_group_used_lanes(&segment->groups[group]); lanes != 0;
             lanes &= lanes - 1) {
            const kb_ref ref = refs[group][kb_first_lane(lanes)];
            const uint64_t hash = kb_index_hash_of(index, kb_slabs_record(slabs, ref));
            kb_probe_insert(index, kb_index_probe(index, hash), ref);
        }
    }
    kb_memory_give_back(memory, segment, segment_bytes(groups));
}

/* Points every directory entry that agrees with `bits`, to the segment's depth, at the segment. */
static void install(kb_index *index, kb_segment *segment, uint32_t bits) {
    const uint32_t stride = UINT32_C(1) << segment->depth;
    for (uint32_t at = bits & (stride - 1); at <= index->directory_mask; at += stride) {
        index->directory[at] = segment;
    }
    index->segments_at_depth[segment->depth]++;
}

static kapasite_status widen_only_segment(kb_index *index, kb_memory *memory,
                                          const kb_slabs *slabs) {
    const uint32_t old_groups = index->segments == 0 ? 0 : kb_index_groups(index);
    const uint32_t groups = old_groups == 0 ? FIRST_GROUPS : old_groups * 2;
    kapasite_status status = KAPASITE_OK;
    kb_segment *old = index->directory[0];
    kb_segment *wider = new_segment(memory, groups, 0, &status);
    if (wider == NULL) {
        return status;
    }
    index->directory[0] = wider;
    index->segments_at_depth[0] = 1;
    set_group_count(index, groups);
    set_segment_count(index, 1);
    if (old_groups != 0) {
        scatter(index, memory, slabs, old, old_groups);
    }
    return KAPASITE_OK;
}

static kapasite_status resize_directory(kb_index *index, kb_memory *memory, uint32_t mask) {
    kapasite_status status = KAPASITE_OK;
    kb_segment **directory =
        mask == 0 ? &index->only : kb_memory_take(memory, directory_bytes(mask), &status);
    if (directory == NULL) {
        return status;
    }
    for (uint32_t at = 0; at <= mask; at++) {
        directory[at] = index->directory[at & index->directory_mask];
    }
    if (index->directory_mask != 0) {
        kb_memory_give_back(memory, index->directory, directory_bytes(index->directory_mask));
    }
    index->directory = directory;
    index->directory_mask = mask;
    return KAPASITE_OK;
}

static bool may_split(const kb_index *index, const kb_segment *segment) {
    return segment->depth < KB_MAX_DEPTH &&
           UINT32_C(2) << segment->depth <= index->segments * MAX_DIRECTORY_PER_SEGMENT;
}

static kapasite_status split(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                             kb_segment *full, uint32_t bits) {
    const uint32_t groups = kb_index_groups(index);
    const uint32_t new_bit = UINT32_C(1) << full->depth;
    kapasite_status status = KAPASITE_OK;
    if (new_bit > index->directory_mask) {
        status = resize_directory(index, memory, new_bit * 2 - 1);
    }
    /* Both or neither, so that a put that is making room does not take and free one each time. */
    if (status != KAPASITE_OK || !kb_memory_has_room(memory, 2 * segment_bytes(groups))) {
        return status != KAPASITE_OK ? status : KB_NO_ROOM;
    }
    kb_segment *low = new_segment(memory, groups, full->depth + 1, &status);
    if (low == NULL) {
        return status;
    }
    kb_segment *high = new_segment(memory, groups, full->depth + 1, &status);
    if (high == NULL) {
        kb_memory_give_back(memory, low, segment_bytes(groups));
        return status;
    }
    index->segments_at_depth[full->depth]--;
    install(index, low, bits & ~new_bit);
    install(index, high, bits | new_bit);
    set_segment_count(index, index->segments + 1);
    scatter(index, memory, slabs, full, groups);
    return KAPASITE_OK;
}

kapasite_status kb_index_grow(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                              uint64_t hash) {
    if (kb_index_groups(index) < index->max_groups) {
        return widen_only_segment(index, memory, slabs);
    }
    kapasite_status status = KAPASITE_OK;
    while (status == KAPASITE_OK && !kb_index_has_room(index, hash)) {
        kb_segment *segment = kb_index_probe(index, hash).segment;
        if (!may_split(index, segment)) {
            return segment->count < percent_of_lanes(index, 100) ? KAPASITE_OK : KAPASITE_ERR_LIMIT;
        }
        status = split(index, memory, slabs, segment, kb_directory_bits(hash));
    }
    return status;
}

static void trim_directory(kb_index *index, kb_memory *memory) {
    uint32_t depth = KB_MAX_DEPTH;
    while (index->segments_at_depth[depth] == 0) {
        depth--;
    }
    const uint32_t mask = (UINT32_C(1) << depth) - 1;
    if (mask < index->directory_mask) {
        (void)resize_directory(index, memory, mask); /* the larger one serves as well */
    }
}

/* The other half of the split that made the segment at `at`, if the two can merge. */
static kb_segment *merge_partner(const kb_index *index, uint32_t at) {
    const kb_segment *segment = index->directory[at];
    kb_segment *partner = index->directory[at ^ (UINT32_C(1) << (segment->depth - 1))];
    const bool fits = segment->count + partner->count <= percent_of_lanes(index, MERGED_PERCENT);
    return partner->depth == segment->depth && fits ? partner : NULL;
}

static void merge(kb_index *index, kb_memory *memory, const kb_slabs *slabs, kb_segment *lighter,
                  kb_segment *heavier, uint32_t bits) {
    index->segments_at_depth[heavier->depth--] -= 2;
    install(index, heavier, bits);
    set_segment_count(index, index->segments - 1);
    scatter(index, memory, slabs, lighter, kb_index_groups(index));
    trim_directory(index, memory);
}

/* After a whole pass without a merge, waits for an eighth of the entries to go. */
static void advance_merge_cursor(kb_index *index, uint64_t entries) {
    index->merge_cursor = (index->merge_cursor + 1) & index->directory_mask;
    if (index->merge_cursor == 0) {
        if (index->pass_entries != 0) {
            index->merge_below = kapasite_min(index->merge_below, index->pass_entries * 7 / 8);
        }
        index->pass_entries = entries;
    }
}

uint64_t kb_index_merge_step(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                             uint64_t entries, uint64_t budget) {
    const uint32_t at = index->merge_cursor & index->directory_mask;
    kb_segment *segment = index->directory[at];
    kb_segment *partner = merge_partner(index, at);
    if (partner == NULL) {
        advance_merge_cursor(index, entries);
        return 1;
    }
    kb_segment *lighter = segment->count < partner->count ? segment : partner;
    const uint64_t owed = 1 + lighter->count - kapasite_min(lighter->count, index->merge_savings);
    if (owed > budget) {
        index->merge_savings += budget;
        return budget;
    }
    index->merge_savings = 0;
    merge(index, memory, slabs, lighter, lighter == segment ? partner : segment, at);
    advance_merge_cursor(index, entries);
    return owed;
}
