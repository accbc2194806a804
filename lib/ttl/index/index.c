#include "ttl/index/index.h"

enum {
    FIRST_GROUPS = 2,
    SPLIT_PERCENT = 85,
    MERGED_PERCENT = 64, /* the fullest that a merge may leave a segment */
    SPARSE_PERCENT = 30, /* below half of that, so that some pair can usually merge */
    /* Keys that collide would double the directory at every split, without this. */
    MAX_DIRECTORY_PER_SEGMENT = 64,
    PREFETCH_GROUPS = 2,
};
_Static_assert(KB_MAX_GROUPS *KB_GROUP_BYTES == 16384, "a full-sized segment is 16 KiB");

static uint32_t percent_of_lanes(const kb_index *index, uint32_t percent) {
    return kb_index_groups(index) * KB_LANES * percent / 100;
}

static size_t directory_size(uint32_t mask) {
    return ((size_t)mask + 1) * sizeof(kb_link);
}

static uint32_t count_of(const kb_group *segment) {
    return kb_block_of(segment)->count;
}

static void set_group_count(kb_index *index, uint32_t groups) {
    index->shape.offset_mask = (groups - 1) * (uint32_t)sizeof(kb_group);
    index->split_count = percent_of_lanes(index, SPLIT_PERCENT);
}

static void set_segment_count(kb_index *index, uint32_t segments) {
    index->segments = segments;
    index->merge_below =
        segments > 1 ? (uint64_t)segments * percent_of_lanes(index, SPARSE_PERCENT) : 0;
    index->pass_entries = 0;
}

static void forget_segments(kb_index *index) {
    index->shape.offset_mask = index->split_count = index->merge_cursor = 0;
    index->merge_savings = 0;
    memset(index->segments_at_depth, 0, sizeof index->segments_at_depth);
    set_segment_count(index, 0);
}

static void use_no_segment(kb_index *index) {
    kb_set_link(&index->only, kb_link_to(index, &index->no_segment.group));
    kb_set_link(&index->shape.directory, kb_link_to(index, &index->only));
    index->shape.directory_mask = 0;
    forget_segments(index);
}

void kb_index_start(kb_index *index, const kb_secret *secret, uint64_t memory_cap) {
    /* Under a cap a split must evict what it allocates, so keep that a small share. */
    const uint64_t groups = kapasite_min(KB_MAX_GROUPS, memory_cap / 128 / KB_GROUP_BYTES);
    *index = (kb_index){
        .secret = *secret,
        .max_groups = UINT32_C(1) << kapasite_highest_bit(kapasite_max(groups, FIRST_GROUPS)),
    };
    use_no_segment(index);
}

void kb_index_clear(kb_index *index, kb_memory *memory) {
    /* Going down, a segment's last directory entry is the one that its own bits name. */
    for (uint32_t at = index->shape.directory_mask + 1; index->segments > 0 && at-- > 0;) {
        if (kb_segment_bits(kb_segment_at(index, at)) == at) {
            kb_give_back_table(memory, kb_segment_at(index, at));
        }
    }
    if (index->shape.directory_mask != 0) {
        kb_give_back_table(memory, kb_index_directory(index));
    }
    use_no_segment(index);
}

size_t kb_index_least_bytes(const kb_index *index) {
    return 2 * sizeof(kb_table_block) + (size_t)index->max_groups * KB_GROUP_BYTES +
           directory_size(index->shape.directory_mask);
}

/* The lane of the probe's group that holds `ref`, or KB_LANES. */
static uint32_t lane_of(kb_probe probe, kb_ref ref) {
    for (uint32_t lanes = kb_probe_matches(probe); lanes != 0; lanes &= lanes - 1) {
        const uint32_t lane = kb_first_lane(lanes);
        if (kb_probe_refs(probe)[lane] == ref) {
            return lane;
        }
    }
    return KB_LANES;
}

static inline void erase_along(kb_probe probe, kb_ref ref) {
    uint32_t lane = 0;
    while ((lane = lane_of(probe, ref)) == KB_LANES) {
        uint8_t *overflow = &kb_probe_group(probe)->overflows[probe.counter];
        KAPASITE_RACY_STORE(overflow[0], (uint8_t)(*overflow - (*overflow < UINT8_MAX)));
        kb_probe_advance(&probe);
    }
    KAPASITE_RACY_STORE(kb_probe_group(probe)->tags[lane], (uint8_t)KB_EMPTY_TAG);
    kb_block_of(probe.segment)->count--;
}

void kb_index_erase(kb_index *index, uint64_t hash, kb_ref ref) {
    erase_along(kb_index_probe(index, hash), ref);
}

void kb_index_repoint(kb_index *index, uint64_t hash, kb_ref ref, kb_ref new_ref) {
    kb_probe probe = kb_index_probe(index, hash);
    uint32_t lane = 0;
    while ((lane = lane_of(probe, ref)) == KB_LANES) {
        kb_probe_advance(&probe);
    }
    KAPASITE_RACY_STORE(kb_probe_refs(probe)[lane], new_ref);
}

kb_slot kb_index_find_hash(const kb_index *index, const kb_slabs *slabs, uint64_t hash,
                           uint32_t skipped) {
    kb_probe probe = kb_index_probe(index, hash);
    for (uint32_t left = kb_index_groups(index); left > 0; left--) {
        for (uint32_t lanes = kb_probe_matches(probe); lanes != 0; lanes &= lanes - 1) {
            const kb_slot entry = kb_slabs_slot(slabs, kb_probe_ref(probe, lanes));
            if (kb_index_hash_of(index, entry.record) == hash && skipped-- == 0) {
                return entry;
            }
        }
        if (!kb_probe_goes_on(probe)) {
            break;
        }
        kb_probe_advance(&probe);
    }
    return KB_NO_SLOT;
}

static uint32_t segment_number(uint32_t depth, uint32_t bits) {
    return depth << KB_MAX_DEPTH | (bits & ((UINT32_C(1) << depth) - 1));
}

/* This is the store at which a split or a merge takes effect. */
static void set_depth(kb_group *segment, uint32_t depth) {
    KAPASITE_IN_ORDER();
    KAPASITE_RACY_STORE(kb_block_of(segment)->number,
                        segment_number(depth, kb_segment_bits(segment)));
    KAPASITE_IN_ORDER();
}

static kb_group *new_segment(kb_memory *memory, uint32_t groups, uint32_t number,
                             kapasite_status *status) {
    kb_group *segment =
        kb_take_table(memory, KB_SEGMENT, number, (size_t)groups * KB_GROUP_BYTES, status);
    if (segment != NULL) {
        memset(segment, 0, groups * sizeof(kb_group));
    }
    return segment;
}

/* Puts each entry of a segment where the directory now leads. If the segment `stays` in use, that
 * brings those that had overflowed nearer home too. */
static KAPASITE_INLINE_CALLEES void scatter(kb_index *index, const kb_slabs *slabs,
                                            kb_group *segment, uint32_t groups, bool stays) {
    kb_ref(*refs)[KB_LANES] = (void *)(segment + groups);
    for (uint32_t group = 0; group < groups && count_of(segment) > 0; group++) {
        const uint32_t ahead = (group + PREFETCH_GROUPS) & (groups - 1);
        for (uint32_t lanes = kb_group_used_lanes(&segment[ahead]); lanes != 0;
             lanes &= lanes - 1) {
            kb_slabs_prefetch(slabs, refs[ahead][kb_first_lane(lanes)]);
        }
        for (uint32_t lanes = kb_group_used_lanes(&segment[group]); lanes != 0;
             lanes &= lanes - 1) {
            const kb_ref ref = refs[group][kb_first_lane(lanes)];
            const uint64_t hash = kb_index_hash_of(index, kb_slabs_record(slabs, ref));
            const kb_probe home = kb_index_probe(index, hash);
            if (kb_probe_group(home) == &segment[group]) {
                continue;
            }
            if (stays) {
                erase_along(kb_probe_in(segment, home.offset_mask, hash), ref);
            }
            kb_probe_insert(home, ref);
        }
    }
}

/* The entry that its own bits name is written first, and a rebuild finishes from that. */
void kb_index_install(kb_index *index, kb_group *segment) {
    const uint32_t stride = UINT32_C(1) << kb_segment_depth(segment);
    for (uint32_t at = kb_segment_bits(segment); at <= index->shape.directory_mask; at += stride) {
        kb_set_link(&kb_index_directory(index)[at], kb_link_to(index, segment));
    }
}

static kapasite_status widen_only_segment(kb_index *index, kb_memory *memory,
                                          const kb_slabs *slabs) {
    const uint32_t old_groups = index->segments == 0 ? 0 : kb_index_groups(index);
    const uint32_t groups = old_groups == 0 ? FIRST_GROUPS : old_groups * 2;
    kapasite_status status = KAPASITE_OK;
    kb_group *old = kb_segment_at(index, 0);
    kb_group *wider = new_segment(memory, groups, 0, &status);
    if (wider == NULL) {
        return status;
    }
    kb_index_install(index, wider);
    index->segments_at_depth[0] = 1;
    set_group_count(index, groups);
    set_segment_count(index, 1);
    if (old_groups != 0) {
        scatter(index, slabs, old, old_groups, false);
        kb_give_back_table(memory, old);
    }
    return KAPASITE_OK;
}

/* A directory's block has its mask as its number. */
static void use_directory(kb_index *index, kb_memory *memory, kb_link *directory, uint32_t mask) {
    kb_link *old = kb_index_directory(index);
    for (uint32_t at = 0; at <= mask; at++) {
        KAPASITE_RACY_STORE(directory[at], old[at & index->shape.directory_mask]);
    }
    if (directory != &index->only) {
        kb_block_of(directory)->number = mask;
    }
    kb_set_link(&index->shape.directory, kb_link_to(index, directory));
    index->shape.directory_mask = mask;
    if (old != &index->only) {
        kb_give_back_table(memory, old);
    }
}

static bool may_split(const kb_index *index, const kb_group *segment) {
    const uint32_t depth = kb_segment_depth(segment);
    return depth < KB_MAX_DEPTH &&
           UINT32_C(2) << depth <= index->segments * MAX_DIRECTORY_PER_SEGMENT;
}

static kapasite_status split(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                             kb_group *low) {
    const uint32_t depth = kb_segment_depth(low), new_bit = UINT32_C(1) << depth;
    kapasite_status status = KAPASITE_OK;
    if (new_bit > index->shape.directory_mask) {
        const uint32_t mask = new_bit * 2 - 1;
        kb_link *directory = kb_take_table(memory, KB_DIRECTORY, 0, directory_size(mask), &status);
        if (directory == NULL) {
            return status;
        }
        use_directory(index, memory, directory, mask);
    }
    kb_group *high =
        new_segment(memory, kb_index_groups(index),
                    segment_number(depth + 1, kb_segment_bits(low) | new_bit), &status);
    if (high == NULL) {
        return status;
    }
    kb_index_install(index, high);
    set_depth(low, depth + 1);
    index->segments_at_depth[depth]--;
    index->segments_at_depth[depth + 1] += 2;
    set_segment_count(index, index->segments + 1);
    scatter(index, slabs, low, kb_index_groups(index), true);
    return KAPASITE_OK;
}

kapasite_status kb_index_grow(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                              uint64_t hash) {
    if (index->segments == 0 || kb_index_groups(index) < index->max_groups) {
        return widen_only_segment(index, memory, slabs);
    }
    kapasite_status status = KAPASITE_OK;
    while (status == KAPASITE_OK && !kb_index_has_room(index, hash)) {
        kb_group *segment = kb_index_probe(index, hash).segment;
        if (!may_split(index, segment)) {
            return count_of(segment) < percent_of_lanes(index, 100) ? KAPASITE_OK
                                                                    : KAPASITE_ERR_LIMIT;
        }
        status = split(index, memory, slabs, segment);
    }
    return status;
}

static void trim_directory(kb_index *index, kb_memory *memory) {
    uint32_t depth = KB_MAX_DEPTH;
    while (index->segments_at_depth[depth] == 0) {
        depth--;
    }
    const uint32_t mask = (UINT32_C(1) << depth) - 1;
    if (mask < index->shape.directory_mask) {
        kb_link *directory =
            mask == 0 ? &index->only
                      : kb_take_smaller_table(memory, KB_DIRECTORY, directory_size(mask));
        if (directory != NULL) { /* else the larger one serves as well */
            use_directory(index, memory, directory, mask);
        }
    }
}

static void merge(kb_index *index, kb_memory *memory, const kb_slabs *slabs, kb_group *low,
                  kb_group *high) {
    const uint32_t depth = kb_segment_depth(low);
    set_depth(low, depth - 1);
    kb_index_install(index, low);
    index->segments_at_depth[depth] -= 2;
    index->segments_at_depth[depth - 1]++;
    set_segment_count(index, index->segments - 1);
    scatter(index, slabs, high, kb_index_groups(index), false);
    kb_give_back_table(memory, high);
    trim_directory(index, memory);
}

/* After a whole pass without a merge, waits for an eighth of the entries to go. */
static void advance_merge_cursor(kb_index *index, uint64_t entries) {
    index->merge_cursor = (index->merge_cursor + 1) & index->shape.directory_mask;
    if (index->merge_cursor == 0) {
        if (index->pass_entries != 0) {
            index->merge_below = kapasite_min(index->merge_below, index->pass_entries * 7 / 8);
        }
        index->pass_entries = entries;
    }
}

uint64_t kb_index_merge_step(kb_index *index, kb_memory *memory, const kb_slabs *slabs,
                             uint64_t entries, uint64_t budget) {
    const uint32_t at = index->merge_cursor;
    const uint32_t last_bit = UINT32_C(1) << (kb_segment_depth(kb_segment_at(index, at)) - 1);
    kb_group *low = kb_segment_at(index, at & ~last_bit),
             *high = kb_segment_at(index, at | last_bit);
    if (kb_segment_depth(low) != kb_segment_depth(high) ||
        count_of(low) + count_of(high) > percent_of_lanes(index, MERGED_PERCENT)) {
        advance_merge_cursor(index, entries);
        return 1;
    }
    const uint64_t owed = 1 + count_of(high) - kapasite_min(count_of(high), index->merge_savings);
    if (owed > budget) {
        index->merge_savings += budget;
        return budget;
    }
    index->merge_savings = 0;
    merge(index, memory, slabs, low, high);
    advance_merge_cursor(index, entries);
    return owed;
}

/* Going up, each segment is met first at the entry that its own bits name, and takes back all the
 * entries that its depth gives it. */
void kb_index_rebuild(kb_index *index) {
    const kb_link *directory = kb_index_directory(index);
    index->shape.directory_mask = directory != &index->only ? kb_block_of(directory)->number : 0;
    forget_segments(index);
    if (kb_segment_at(index, 0) == &index->no_segment.group) {
        return;
    }
    const size_t groups_at_most = kb_contents_size(kb_segment_at(index, 0)) / KB_GROUP_BYTES;
    set_group_count(index, UINT32_C(1) << kapasite_highest_bit(groups_at_most));
    for (uint32_t at = 0; at <= index->shape.directory_mask; at++) {
        kb_group *segment = kb_segment_at(index, at);
        if (kb_segment_bits(segment) == at) {
            kb_index_install(index, segment);
            memset(segment, 0, kb_index_groups(index) * sizeof(kb_group));
            kb_block_of(segment)->count = 0;
            index->segments_at_depth[kb_segment_depth(segment)]++;
            set_segment_count(index, index->segments + 1);
        }
    }
}
