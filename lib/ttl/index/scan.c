#include "ttl/index/scan.h"

static uint32_t reversed(uint32_t bits) {
    bits = (bits & 0x55555555) << 1 | (bits >> 1 & 0x55555555);
    bits = (bits & 0x33333333) << 2 | (bits >> 2 & 0x33333333);
    bits = (bits & 0x0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f);
    return __builtin_bswap32(bits);
}

bool kb_stretch_has(kb_stretch stretch, uint32_t max_groups, uint64_t hash) {
    const uint32_t group = (uint32_t)(hash >> KB_GROUP_SHIFT) & (max_groups - 1);
    const uint32_t position = reversed(group | kb_directory_bits(hash) * max_groups);
    return position - stretch.first <= stretch.last - stretch.first;
}

/* The positions that agree with one in its first `bits` differ from it only in these. */
static uint32_t bits_after(uint32_t bits) {
    return (uint32_t)(UINT64_C(0xffffffff) >> bits);
}

uint64_t kb_scan_start(uint64_t groups) {
    return (uint64_t)(kapasite_highest_bit(groups | 1) + 1) << 32;
}

static uint32_t range_bits_of(uint64_t cursor) {
    return (uint32_t)(cursor >> 32) - 1;
}

static uint32_t position_at(uint64_t cursor) {
    const uint32_t golden_ratio = 0x9e3779b9;
    const uint32_t passed = (uint32_t)cursor, within_range = bits_after(range_bits_of(cursor));
    const uint32_t range =
        (uint32_t)((uint64_t)passed >> (32 - range_bits_of(cursor))) * golden_ratio;
    return (reversed(range) & ~within_range) | (passed & within_range);
}

uint64_t kb_scan_hash_at(uint32_t max_groups, uint64_t cursor) {
    const uint64_t bits = reversed(position_at(cursor));
    const uint64_t group = bits & (max_groups - 1);
    return group << KB_GROUP_SHIFT | bits >> kapasite_lowest_bit(max_groups) << 32;
}

kb_stretch kb_scan_stretch(uint64_t cursor, uint32_t bucket_bits) {
    const uint32_t first = position_at(cursor);
    const uint32_t last = first | (bits_after(range_bits_of(cursor)) & bits_after(bucket_bits));
    const bool ends = (uint32_t)cursor + (last - first) == UINT32_MAX;
    return (kb_stretch){first, last, ends ? 0 : cursor + (last - first) + 1};
}

static uint64_t scan_group(const kb_index *index, const kb_slabs *slabs, kb_probe probe,
                           kb_stretch sought, kb_meet_fn meet, void *context) {
    const uint32_t used = kb_group_used_lanes(kb_probe_group(probe));
    uint64_t work = 0;
    for (uint32_t lanes = used; lanes != 0; lanes &= lanes - 1) {
        kb_slabs_prefetch(slabs, kb_probe_ref(probe, lanes));
    }
    for (uint32_t lanes = used; lanes != 0; lanes &= lanes - 1, work++) {
        const kb_slot entry = kb_slabs_slot(slabs, kb_probe_ref(probe, lanes));
        const uint64_t hash = kb_index_hash_of(index, entry.record);
        if (kb_stretch_has(sought, index->max_groups, hash)) {
            meet(context, entry, hash);
        }
    }
    return work;
}

uint64_t kb_index_scan(const kb_index *index, const kb_slabs *slabs, uint64_t *cursor,
                       kb_meet_fn meet, void *context) {
    if (index->segments == 0) {
        *cursor = 0;
        return 1;
    }
    if (*cursor == 0) {
        *cursor = kb_scan_start((uint64_t)index->segments * kb_index_groups(index));
    }
    kb_probe probe = kb_index_probe(index, kb_scan_hash_at(index->max_groups, *cursor));
    const kb_stretch sought = kb_scan_stretch(*cursor, kb_bucket_bits(probe));
    *cursor = sought.next_cursor;
    if (*cursor != 0) {
        kb_index_prefetch(index, kb_scan_hash_at(index->max_groups, *cursor));
    }
    uint64_t work = 0;
    for (uint32_t left = kb_index_groups(index); left > 0; left--) {
        work += scan_group(index, slabs, probe, sought, meet, context);
        if (!kb_group_has_overflowed(kb_probe_group(probe))) {
            break;
        }
        kb_probe_advance(&probe);
    }
    return kapasite_max(work, 1);
}
