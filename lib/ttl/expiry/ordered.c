/* The ordered policy: a timing wheel says exactly what is due. */
#include "ttl/expiry/tracker.h"
#include "ttl/expiry/wheel.h"

enum {
    BATCH = KB_RECLAIM_BATCH,
    /* A slot with more entries than this is re-filed ahead of its time, about so many a sweep. */
    EARLY_STEP = 256,
};

static kb_wheel *wheel_of(const kb_tracker *tracker) {
    return tracker->state;
}

static void clear(kb_tracker *tracker) {
    kb_wheel_start(wheel_of(tracker), &tracker->pages, tracker->slabs);
}

static void start(kb_tracker *tracker, int64_t now) {
    (void)now;
    clear(tracker);
}

static void note_wake(kb_tracker *tracker) {
    tracker->quiet_until = kb_from_wheel_time(wheel_of(tracker)->wake);
}

static void track(kb_tracker *tracker, kb_slot entry, int64_t now) {
    kb_wheel_file(wheel_of(tracker), entry, now);
    note_wake(tracker);
}

static void untrack(kb_tracker *tracker, const kb_record *record) {
    kb_wheel_unfile(wheel_of(tracker), record);
}

static void retime(kb_tracker *tracker, kb_slot entry, int64_t deadline, int64_t now) {
    if (!kb_wheel_shares_slot(entry.record, deadline)) {
        untrack(tracker, entry.record);
        entry.record->deadline = deadline;
        track(tracker, entry, now);
    }
}

static uint32_t next_due_slot(kb_tracker *tracker, int64_t now) {
    const uint32_t slot = kb_wheel_advance(wheel_of(tracker), now);
    note_wake(tracker);
    return slot;
}

/* Re-files the live ones of a batch that has left the wheel, and reclaims the dead. */
static void settle(kb_tracker *tracker, int64_t now, const kb_ref *refs, uint32_t count) {
    kb_slot dead[BATCH];
    uint32_t dead_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const kb_slot entry = kb_slabs_slot(tracker->slabs, refs[i]);
        if (entry.record->deadline <= now) {
            dead[dead_count++] = entry;
        } else {
            track(tracker, entry, now);
        }
    }
    if (dead_count != 0) {
        tracker->reclaim(tracker->store, dead, dead_count);
    }
    tracker->examined += count;
}

/* Fills a batch from as many due slots as it takes. */
static uint32_t gather_due(kb_tracker *tracker, int64_t now, kb_ref *refs, uint32_t most) {
    uint32_t count = 0;
    uint32_t slot = 0;
    while (count < most && (slot = next_due_slot(tracker, now)) != KB_NONE) {
        count += kb_wheel_drain(wheel_of(tracker), slot, refs + count, most - count);
    }
    return count;
}

static uint64_t catch_up(kb_tracker *tracker, int64_t now, uint64_t budget) {
    uint64_t spent = 0;
    while (spent < budget && kb_tracker_is_behind(tracker, now)) {
        kb_ref refs[BATCH];
        const uint32_t count =
            gather_due(tracker, now, refs, (uint32_t)kapasite_min(BATCH, budget - spent));
        settle(tracker, now, refs, count);
        spent += count;
    }
    return spent;
}

/* The stretch before a crowded slot begins, in which it can be re-filed and has not yet been. */
typedef struct early_window {
    kb_wheel_time from, until;
    uint32_t slot, count;
} early_window;

static bool find_early_window(const kb_tracker *tracker, uint32_t level, early_window *window) {
    const kb_span span = kb_wheel_first_span(wheel_of(tracker), level);
    *window = (early_window){
        .from = kapasite_max(span.begin - span.width, kb_to_wheel_time(tracker->last_sweep)),
        .until = span.begin,
        .slot = span.slot,
        .count = wheel_of(tracker)->slots[span.slot].count,
    };
    return level > 0 && window->count > EARLY_STEP && window->from < window->until;
}

/* Works at twice the pace that would just finish in time, so that no one sweep does much. */
static void refile_early(kb_tracker *tracker, int64_t now, early_window window, uint64_t *budget) {
    const kb_wheel_time present = kb_to_wheel_time(now);
    if (present <= window.from) {
        return;
    }
    const uint64_t sweeps_left = (window.until - window.from) / (present - window.from);
    uint64_t quota = kapasite_max(BATCH, 2 * (uint64_t)window.count / sweeps_left);
    quota = kapasite_min(kapasite_min(quota, window.count), *budget);
    *budget -= quota;
    while (quota > 0) {
        kb_ref refs[BATCH];
        const uint32_t most = (uint32_t)kapasite_min(BATCH, quota);
        settle(tracker, now, refs, kb_wheel_drain(wheel_of(tracker), window.slot, refs, most));
        quota -= most;
    }
}

static bool sweep(kb_tracker *tracker, int64_t now, uint64_t *budget) {
    tracker->rounds++;
    *budget -= catch_up(tracker, now, *budget);
    if (next_due_slot(tracker, now) != KB_NONE) {
        return false;
    }
    for (uint32_t levels = wheel_of(tracker)->levels_in_use; levels != 0; levels &= levels - 1) {
        early_window window;
        if (find_early_window(tracker, kapasite_lowest_bit(levels), &window)) {
            refile_early(tracker, now, window, budget);
        }
    }
    return true;
}

static int64_t next_due(const kb_tracker *tracker) {
    kb_wheel_time due = UINT64_MAX;
    for (uint32_t levels = wheel_of(tracker)->levels_in_use; levels != 0; levels &= levels - 1) {
        early_window window;
        const bool early = find_early_window(tracker, kapasite_lowest_bit(levels), &window);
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

static void occupy_pages(kb_tracker *tracker) {
    kb_wheel_fill_pool(wheel_of(tracker));
}

static bool vacate_page(kb_tracker *tracker, uint64_t *budget) {
    const uint32_t kept = (tracker->pages.count - 1) * KB_PAGE_CHUNKS;
    while (*budget > 0 && wheel_of(tracker)->chunks > kept) {
        *budget -= kapasite_min(*budget, kb_wheel_retire_chunk(wheel_of(tracker)));
    }
    return wheel_of(tracker)->chunks == kept;
}

const kb_policy kb_ordered_policy = {
    .state_size = sizeof(kb_wheel),
    .start = start,
    .clear = clear,
    .track = track,
    .untrack = untrack,
    .retime = retime,
    .sweep = sweep,
    .next_due = next_due,
    .catch_up = catch_up,
    .capacity = capacity,
    .occupy_pages = occupy_pages,
    .vacate_page = vacate_page,
};
