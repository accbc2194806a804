#include "ttl/index/scan.h"

typedef struct bucket {
    kb_probe home;
    uint32_t first, last; /* the positions of it that the cursor passes now */
    uint64_t next_cursor;
} bucket;

static uint32_t reversed(uint32_t bits) {
    bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
    bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
    bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
    return __builtin_bswap32(bits);
}

static uint32_t position_of(const kb_index *index, uint64_t hash) {
    const uint32_t group = (uint32_t)(hash >> KB_GROUP_SHIFT) & (index->max_groups - 1);
    return reversed(group | kb_directory_bits(hash) * index->max_groups);
}

static uint64_t hash_at(const kb_index *index, uint32_t position) {
    const uint64_t bits = reversed(position);
    const uint64_t group = bits & (index->max_groups - 1);
    return group << KB_GROUP_SHIFT | bits >> kapasite_lowest_bit(index->max_groups) << 32;
}

/* The positions that agree with one in its first `bits` differ from it only in these. */
static uint32_t bits_after(uint32_t bits) {
    return (uint32_t)(UINT64_C(0xffffffff) >> bits);
}

static bucket bucket_at(const kb_index *index, uint64_t cursor) {
    const uint32_t golden_ratio = 0x9e3779b9;
    const uint32_t range_bits = (uint32_t)(cursor >> 32) - 1, passed = (uint32_t)cursor;
    const uint32_t within_range = bits_after(range_bits);
    const uint32_t range = (uint32_t)((uint64_t)passed >> (32 - range_bits)) * golden_ratio;
    const uint32_t first = (reversed(range) & ~within_range) | (passed & within_range);

    const kb_probe home = kb_index_probe(index, hash_at(index, first));
    const uint32_t bucket_bits = kapasite_lowest_bit(kb_index_groups(index)) + home.segment->depth;
    const uint32_t last = first | (within_range & bits_after(bucket_bits));
    const bool ends = passed + (last - first) == UINT32_MAX || index->segments == 0;
    return (bucket){home, first, last, ends ? 0 : cursor + (last - first) + 1};
}

static bool has_overflowed(const kb_group *group) {
    uint32_t counters = 0;
    memcpy(&counters, group->overflows, sizeof counters);
    return counters != 0;
}

static uint64_t scan_group(const kb_index *index, const kb_slabs *slabs, kb_probe probe,
                           const bucket *sought, kb_meet_fn meet, void *context) {
    const uint32_t used = kb_group_used_lanes(kb_probe_group(probe));
    uint64_t work = 0;
    for (uint32_t lanes = used; lanes != 0; lanes &= lanes - 1) {
        kb_slabs_prefetch(slabs, kb_probe_ref(index, probe, lanes));
    }
    for (uint32_t lanes = used; lanes != 0; lanes &= lanes - 1, work++) {
        const kb_slot entry = kb_slabs_slot(slabs, kb_probe_ref(index, probe, lanes));
        const uint64_t hash = kb_index_hash_of(index, entry.record);
        if (position_of(index, hash) - sought->first <= sought->last - sought->first) {
            meet(context, entry, hash);
        }
    }
    return work;
}

uint64_t kb_index_scan(const kb_index *index, const kb_slabs *slabs, uint64_t *cursor,
                       kb_meet_fn meet, void *context) {
    if (*cursor == 0) {
        const uint64_t buckets =
            kapasite_max(1, (uint64_t)index->segments * kb_index_groups(index));
        *cursor = (uint64_t)(kapasite_highest_bit(buckets) + 1) << 32;
    }
    const bucket sought = bucket_at(index, *cursor);
    *cursor = sought.next_cursor;
    if (*cursor != 0) {
        const kb_probe next = bucket_at(index, *cursor).home;
        KAPASITE_PREFETCH(kb_probe_group(next));
        kb_probe_prefetch_refs(index, next);
    }
    uint64_t work = 0;
    kb_probe probe = sought.home;
    for (uint32_t left = kb_index_groups(index); left > 0; left--) {
        work += scan_group(index, slabs, probe, &sought, meet, context);
        if (!has_overflowed(kb_probe_group(probe))) {
            break;
        }
        kb_probe_advance(index, &probe);
    }
    return kapasite_max(work, 1);
}
