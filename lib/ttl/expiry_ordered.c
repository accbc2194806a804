/* The ordered policy: a timing wheel says exactly what is due. */
#include "ttl/removal.h"

enum {
    BATCH = 32,
    /* A slot with more entries than this is re-filed ahead of its time, about so many a sweep. */
    EARLY_STEP = 256,
};

static void track(kb_ttl_store *store, kb_slot entry) {
    kb_wheel_file(&store->wheel, entry, store->now);
}

static void untrack(kb_ttl_store *store, const kb_record *record) {
    kb_wheel_unfile(&store->wheel, record);
}

static void retime(kb_ttl_store *store, kb_slot entry, int64_t deadline) {
    if (!kb_wheel_shares_slot(entry.record, deadline)) {
        untrack(store, entry.record);
        entry.record->deadline = deadline;
        track(store, entry);
    }
}

/* Re-files the live ones of a batch that has left the wheel, and reclaims the dead. The batch's
 * records have been prefetched, and the index is, between the two loops. */
static KAPASITE_INLINE_CALLEES void settle(kb_ttl_store *store, const kb_ref *refs,
                                           uint32_t count) {
    kb_slot dead[BATCH];
    uint64_t hashes[BATCH];
    uint32_t dead_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const kb_slot entry = kb_slabs_slot(&store->slabs, refs[i]);
        if (kb_is_dead(store, entry.record)) {
            dead[dead_count] = entry;
            hashes[dead_count] = kb_index_hash_of(&store->index, entry.record);
            kb_index_prefetch(&store->index, hashes[dead_count++]);
        } else {
            track(store, entry);
        }
    }
    for (uint32_t i = 0; i < dead_count; i++) {
        kb_index_erase(&store->index, hashes[i], dead[i].ref);
        kb_discard(store, dead[i], KB_EXIT_EXPIRED_BY_SWEEP);
    }
    store->sweep_examined += count;
}

/* Fills a batch from as many due slots as it takes. */
static uint32_t gather_due(kb_ttl_store *store, kb_ref *refs, uint32_t most) {
    uint32_t count = 0;
    uint32_t slot = 0;
    while (count < most && (slot = kb_wheel_advance(&store->wheel, store->now)) != KB_NONE) {
        count += kb_wheel_drain(&store->wheel, slot, refs + count, most - count);
    }
    return count;
}

uint64_t kb_ordered_catch_up(kb_ttl_store *store, uint64_t budget) {
    uint64_t spent = 0;
    while (spent < budget && kb_wheel_may_be_due(&store->wheel, store->now)) {
        kb_ref refs[BATCH];
        const uint32_t count =
            gather_due(store, refs, (uint32_t)kapasite_min(BATCH, budget - spent));
        settle(store, refs, count);
        spent += count;
    }
    return spent;
}

/* The stretch before a crowded slot begins, in which it can be re-filed and has not yet been. */
typedef struct early_window {
    kb_wheel_time from, until;
    uint32_t slot, count;
} early_window;

static bool find_early_window(const kb_ttl_store *store, uint32_t level, early_window *window) {
    const kb_span span = kb_wheel_first_span(&store->wheel, level);
    *window = (early_window){
        .from = kapasite_max(span.begin - span.width, kb_to_wheel_time(store->last_sweep)),
        .until = span.begin,
        .slot = span.slot,
        .count = store->wheel.slots[span.slot].count,
    };
    return level > 0 && window->count > EARLY_STEP && window->from < window->until;
}

/* Works at twice the pace that would just finish in time, so that no one sweep does much. */
static void refile_early(kb_ttl_store *store, early_window window, uint64_t *budget) {
    const kb_wheel_time now = kb_to_wheel_time(store->now);
    if (now <= window.from) {
        return;
    }
    const uint64_t sweeps_left = (window.until - window.from) / (now - window.from);
    uint64_t quota = kapasite_max(BATCH, 2 * (uint64_t)window.count / sweeps_left);
    quota = kapasite_min(kapasite_min(quota, window.count), *budget);
    *budget -= quota;
    while (quota > 0) {
        kb_ref refs[BATCH];
        const uint32_t most = (uint32_t)kapasite_min(BATCH, quota);
        settle(store, refs, kb_wheel_drain(&store->wheel, window.slot, refs, most));
        quota -= most;
    }
}

static bool sweep(kb_ttl_store *store, uint64_t *budget) {
    store->sweep_rounds++;
    *budget -= kb_ordered_catch_up(store, *budget);
    if (kb_wheel_advance(&store->wheel, store->now) != KB_NONE) {
        return false;
    }
    for (uint32_t levels = store->wheel.levels_in_use; levels != 0; levels &= levels - 1) {
        early_window window;
        if (find_early_window(store, kapasite_lowest_bit(levels), &window)) {
            refile_early(store, window, budget);
        }
    }
    return true;
}

static int64_t next_due(const kb_ttl_store *store) {
    kb_wheel_time due = UINT64_MAX;
    for (uint32_t levels = store->wheel.levels_in_use; levels != 0; levels &= levels - 1) {
        early_window window;
        const bool early = find_early_window(store, kapasite_lowest_bit(levels), &window);
        due = kapasite_min(due, window.until);
        if (early) {
            const uint64_t sweeps = 2 * (uint64_t)window.count / EARLY_STEP;
            due = kapasite_min(due, window.from + 1 + (window.until - window.from) / sweeps);
        }
    }
    return kb_from_wheel_time(due);
}

static uint64_t capacity(uint32_t pages) {
    return kb_wheel_capacity(pages * KB_PAGE_CHUNKS);
}

static void occupy_pages(kb_ttl_store *store) {
    kb_wheel_fill_pool(&store->wheel);
}

static bool vacate_page(kb_ttl_store *store, uint64_t *budget) {
    const uint32_t kept = (store->pages.count - 1) * KB_PAGE_CHUNKS;
    while (*budget > 0 && store->wheel.chunks > kept) {
        *budget -= kapasite_min(*budget, kb_wheel_retire_chunk(&store->wheel));
    }
    return store->wheel.chunks == kept;
}

const kb_policy kb_ordered_policy = {
    .track = track,
    .untrack = untrack,
    .retime = retime,
    .sweep = sweep,
    .next_due = next_due,
    .capacity = capacity,
    .occupy_pages = occupy_pages,
    .vacate_page = vacate_page,
};
