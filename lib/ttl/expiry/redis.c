/* The Redis policy: a cursor goes round the entries that have a deadline, in hash order, as in
 * Redis 6 and later, and Valkey.
 *
 * A round takes whole buckets until it has seen 20 entries. Rounds repeat while more than a tenth
 * of the last was dead, until the cursor wraps or the cycle has done its most.
 *
 * Like the server, it keeps those entries in a chained table of their own, so that the others cost
 * a cycle nothing. The table grows and shrinks by linear hashing, with a bucket for each entry, so
 * the server's other bound on a round, 400 buckets, would never be met. The pages hold the chains'
 * heads, and a record's `position` is the next in its chain. */
#include "ttl/expiry/tracker.h"

enum {
    ROUND_ENTRIES = 20,
    TOLERATED_PERCENT = 10,
    /* Stands for the server's 25 ms, in which it deletes about so many, so that results repeat. */
    CYCLE_ENTRIES = 25000,
};

static void start(kb_tracker *tracker, int64_t now) {
    tracker->state.cycler.next_cycle = kb_time_after(now, tracker->sample_period);
}

static void clear(kb_tracker *tracker) {
    tracker->state.cycler = (kb_cycler){.next_cycle = tracker->state.cycler.next_cycle};
}

/* The bits of a hash that choose among `count` buckets: one more, if its bucket has been split. */
static uint32_t bucket_mask(uint32_t count, uint32_t bits) {
    const uint32_t mask = (UINT32_C(2) << kapasite_highest_bit(count | 1)) - 1;
    const uint32_t upper_half = (bits & mask) | (mask - mask / 2);
    return upper_half < count ? mask : mask / 2;
}

static kb_ref *chain_for(const kb_tracker *tracker, uint32_t bits) {
    return kb_pages_word(&tracker->pages, bits & bucket_mask(tracker->state.cycler.count, bits));
}

static kb_ref *chain_of(const kb_tracker *tracker, const kb_record *record) {
    const uint64_t hash = kb_index_hash_of(&kb_tracked_table(tracker)->index, record);
    return chain_for(tracker, kb_directory_bits(hash));
}

static kb_ref *link_after(const kb_tracker *tracker, kb_ref ref) {
    return &kb_slabs_record(kb_tracked_slabs(tracker), ref)->position;
}

static kb_ref *link_to(const kb_tracker *tracker, const kb_record *record) {
    kb_ref *link = chain_of(tracker, record);
    while (kb_slabs_record(kb_tracked_slabs(tracker), *link) != record) {
        link = link_after(tracker, *link);
    }
    return link;
}

/* At the end, so that those that the cursor has passed stay first. */
static void append(kb_tracker *tracker, kb_slot entry) {
    kb_ref *link = chain_of(tracker, entry.record);
    while (*link != KB_NONE) {
        link = link_after(tracker, *link);
    }
    entry.record->position = KB_NONE;
    *link = entry.ref;
}

/* Empties a bucket into those where its entries now belong. */
static void scatter_chain(kb_tracker *tracker, uint32_t bucket) {
    kb_ref ref = *kb_pages_word(&tracker->pages, bucket);
    *kb_pages_word(&tracker->pages, bucket) = KB_NONE;
    while (ref != KB_NONE) {
        const kb_slot entry = kb_slabs_slot(kb_tracked_slabs(tracker), ref);
        ref = entry.record->position;
        append(tracker, entry);
    }
}

static void track(kb_tracker *tracker, kb_slot entry, int64_t now) {
    (void)now;
    const uint32_t added = tracker->state.cycler.count++;
    *kb_pages_word(&tracker->pages, added) = KB_NONE;
    if (added != 0) {
        scatter_chain(tracker, added - (UINT32_C(1) << kapasite_highest_bit(added)));
    }
    append(tracker, entry);
}

static void untrack(kb_tracker *tracker, const kb_record *record) {
    *link_to(tracker, record) = record->position;
    scatter_chain(tracker, --tracker->state.cycler.count);
}

static void repoint(kb_tracker *tracker, const kb_record *from, kb_ref to) {
    *link_to(tracker, from) = to;
}

/* Adds one to the highest of the bits under `mask`, and carries downwards. 0 after the last. */
static uint32_t next_cursor(uint32_t cursor, uint32_t mask) {
    const uint32_t zeros = ~cursor & mask;
    const uint32_t bit = zeros != 0 ? UINT32_C(1) << kapasite_highest_bit(zeros) : 0;
    return bit != 0 ? (cursor & (bit - 1)) | bit : 0;
}

static kb_ref next_in_bucket(const kb_tracker *tracker) {
    const kb_cycler *cycler = &tracker->state.cycler;
    kb_ref ref = cycler->count != 0 ? *chain_for(tracker, cycler->cursor) : KB_NONE;
    for (uint32_t passed = 0; passed < cycler->passed && ref != KB_NONE; passed++) {
        ref = *link_after(tracker, ref);
    }
    return ref;
}

static void examine(kb_tracker *tracker, kb_slot entry, int64_t now, kb_reclaim_fn reclaim) {
    kb_cycler *cycler = &tracker->state.cycler;
    cycler->seen++;
    tracker->examined++;
    if (entry.record->deadline > now) {
        cycler->passed++;
        return;
    }
    cycler->dead++;
    untrack(tracker, entry.record);
    reclaim(tracker, &entry, 1);
}

/* Moves on from a bucket, and says whether the cycle goes on. */
static bool leave_bucket(kb_tracker *tracker) {
    kb_cycler *cycler = &tracker->state.cycler;
    cycler->cursor = next_cursor(cycler->cursor, bucket_mask(cycler->count, cycler->cursor));
    cycler->passed = 0;
    if (cycler->cursor != 0 && cycler->seen < ROUND_ENTRIES) {
        return true;
    }
    const bool repeats =
        cycler->cursor != 0 && (uint64_t)cycler->dead * 100 / cycler->seen > TOLERATED_PERCENT;
    tracker->rounds++;
    cycler->seen_in_cycle += cycler->seen;
    cycler->seen = cycler->dead = 0;
    return repeats && cycler->seen_in_cycle < CYCLE_ENTRIES;
}

static bool sweep(kb_tracker *tracker, int64_t now, uint64_t *budget, kb_reclaim_fn reclaim) {
    kb_cycler *cycler = &tracker->state.cycler;
    cycler->next_cycle = now;
    do {
        for (kb_ref ref = 0; (ref = next_in_bucket(tracker)) != KB_NONE; --*budget) {
            if (*budget == 0) {
                return false;
            }
            examine(tracker, kb_slabs_slot(kb_tracked_slabs(tracker), ref), now, reclaim);
        }
    } while (leave_bucket(tracker));
    cycler->seen_in_cycle = 0;
    start(tracker, now);
    return true;
}

static int64_t next_due(const kb_tracker *tracker) {
    return tracker->state.cycler.next_cycle;
}

static uint64_t capacity(uint32_t pages) {
    return (uint64_t)pages * KB_PAGE_WORDS;
}

const kb_policy kb_redis_policy = {
    .start = start,
    .clear = clear,
    .track = track,
    .untrack = untrack,
    .repoint = repoint,
    .sweep = sweep,
    .next_due = next_due,
    .capacity = capacity,
};
