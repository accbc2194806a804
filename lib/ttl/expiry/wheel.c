#include "ttl/expiry/wheel.h"

enum {
    BATCH = KB_RECLAIM_BATCH,
    /* A slot with more entries than this is re-filed ahead of its time, about so many a sweep. */
    EARLY_STEP = 256,
};

/* The earliest slot in use of some level. */
typedef struct wheel_span {
    uint32_t slot;
    kb_wheel_time begin, width;
} wheel_span;

static uint32_t *word(const kb_tracker *tracker, uint32_t position) {
    return kb_pages_word(&tracker->pages, position);
}

static uint32_t chunk_of(uint32_t position) {
    return position - position % KB_CHUNK_WORDS;
}

/* Sets one link of a chunk, which may be KB_NONE. */
static void set_link(const kb_tracker *tracker, uint32_t chunk, uint32_t link, uint32_t target) {
    if (chunk != KB_NONE) {
        word(tracker, chunk)[link] = target;
    }
}

static void free_chunk(kb_tracker *tracker, uint32_t chunk) {
    uint32_t *words = word(tracker, chunk);
    words[0] = KB_NONE;
    words[KB_CHUNK_PREVIOUS] = KB_NONE;
    words[KB_CHUNK_NEXT] = tracker->state.wheel.first_free;
    set_link(tracker, tracker->state.wheel.first_free, KB_CHUNK_PREVIOUS, chunk);
    tracker->state.wheel.first_free = chunk;
}

static uint32_t claim_chunk(kb_tracker *tracker, uint32_t chunk) {
    const uint32_t *words = word(tracker, chunk);
    set_link(tracker, words[KB_CHUNK_PREVIOUS], KB_CHUNK_NEXT, words[KB_CHUNK_NEXT]);
    set_link(tracker, words[KB_CHUNK_NEXT], KB_CHUNK_PREVIOUS, words[KB_CHUNK_PREVIOUS]);
    if (tracker->state.wheel.first_free == chunk) {
        tracker->state.wheel.first_free = words[KB_CHUNK_NEXT];
    }
    return chunk;
}

static uint32_t level_for(kb_wheel_time cursor, kb_wheel_time deadline) {
    const uint32_t level = kapasite_highest_bit(deadline - cursor) / KB_LEVEL_BITS;
    const uint32_t shift = level * KB_LEVEL_BITS;
    const bool covered_below = level > 0 && (deadline >> shift) - (cursor >> shift) <= 1;
    return level - covered_below;
}

static uint32_t slot_for(uint32_t level, kb_wheel_time deadline) {
    return level * KB_LEVEL_SLOTS + (uint32_t)(deadline >> level * KB_LEVEL_BITS) % KB_LEVEL_SLOTS;
}

static uint32_t slot_of(const kb_record *record) {
    return slot_for(record->header.level, kb_to_wheel_time(record->deadline));
}

/* Whether `deadline` belongs in the slot where the record already is. */
static bool shares_slot(const kb_record *record, int64_t deadline) {
    return ((uint64_t)record->deadline ^ (uint64_t)deadline) >>
               (record->header.level * KB_LEVEL_BITS) ==
           0;
}

/* Starts a new last chunk, and returns its first position. */
static KAPASITE_NOINLINE uint32_t extend(kb_tracker *tracker, uint32_t slot) {
    const kb_wheel_slot *chain = &kb_wheel_slots(tracker)[slot];
    const uint32_t previous = chain->count == 0 ? KB_NONE : chunk_of(chain->last);
    const uint32_t chunk = claim_chunk(tracker, tracker->state.wheel.first_free);
    set_link(tracker, chunk, KB_CHUNK_PREVIOUS, previous);
    set_link(tracker, chunk, KB_CHUNK_NEXT, KB_NONE);
    set_link(tracker, previous, KB_CHUNK_NEXT, chunk);
    tracker->state.wheel.slots_in_use[slot / KB_LEVEL_SLOTS] |= UINT64_C(1)
                                                                << slot % KB_LEVEL_SLOTS;
    tracker->state.wheel.levels_in_use |= UINT32_C(1) << slot / KB_LEVEL_SLOTS;
    return chunk;
}

static void mark_unused(kb_tracker *tracker, uint32_t slot) {
    const uint32_t level = slot / KB_LEVEL_SLOTS;
    tracker->state.wheel.slots_in_use[level] &= ~(UINT64_C(1) << slot % KB_LEVEL_SLOTS);
    if (tracker->state.wheel.slots_in_use[level] == 0) {
        tracker->state.wheel.levels_in_use &= ~(UINT32_C(1) << level);
    }
}

/* Frees the last chunk, which has just been emptied. */
static KAPASITE_NOINLINE void shorten(kb_tracker *tracker, uint32_t slot, uint32_t chunk) {
    const uint32_t previous = word(tracker, chunk)[KB_CHUNK_PREVIOUS];
    free_chunk(tracker, chunk);
    if (previous == KB_NONE) {
        mark_unused(tracker, slot);
        return;
    }
    uint32_t *words = word(tracker, previous);
    words[KB_CHUNK_NEXT] = KB_NONE;
    kb_wheel_slots(tracker)[slot].last = previous + KB_CHUNK_REFS - 1;
    if (words[KB_CHUNK_PREVIOUS] != KB_NONE) {
        KAPASITE_PREFETCH(word(tracker, words[KB_CHUNK_PREVIOUS]));
    }
}

static inline kb_ref pop(kb_tracker *tracker, uint32_t slot) {
    kb_wheel_slot *chain = &kb_wheel_slots(tracker)[slot];
    const uint32_t position = chain->last--;
    const kb_ref ref = *word(tracker, position);
    chain->count--;
    if (position % KB_CHUNK_WORDS == 0) {
        shorten(tracker, slot, position);
    }
    return ref;
}

static void note_wake(kb_tracker *tracker) {
    tracker->quiet_until = kb_from_wheel_time(tracker->state.wheel.wake);
}

static void move_cursor(kb_tracker *tracker, int64_t now) {
    tracker->state.wheel.cursor =
        kapasite_max(tracker->state.wheel.cursor,
                     kapasite_min(kb_to_wheel_time(now), tracker->state.wheel.wake));
}

/* The record's deadline is after `now`. */
static void track(kb_tracker *tracker, kb_slot entry, int64_t now) {
    move_cursor(tracker, now);
    const kb_wheel_time deadline = kb_to_wheel_time(entry.record->deadline);
    const uint32_t level = level_for(tracker->state.wheel.cursor, deadline);
    const uint32_t slot = slot_for(level, deadline);
    kb_wheel_slot *chain = &kb_wheel_slots(tracker)[slot];
    const bool has_room = chain->count != 0 && chain->last % KB_CHUNK_WORDS < KB_CHUNK_REFS - 1;
    const uint32_t position = has_room ? chain->last + 1 : extend(tracker, slot);
    *chain = (kb_wheel_slot){position, chain->count + 1};
    *word(tracker, position) = entry.ref;
    entry.record->position = position;
    kb_header header = entry.record->header;
    header.level = level & 0xf;
    kb_record_set_header(entry.record, header);
    tracker->state.wheel.wake =
        kapasite_min(tracker->state.wheel.wake, deadline & (UINT64_MAX << level * KB_LEVEL_BITS));
    note_wake(tracker);
}

static void untrack(kb_tracker *tracker, const kb_record *record) {
    const uint32_t slot = slot_of(record);
    const uint32_t gap = record->position;
    const bool was_last = kb_wheel_slots(tracker)[slot].last == gap;
    const kb_ref moved = pop(tracker, slot);
    if (!was_last) {
        *word(tracker, gap) = moved;
        kb_slabs_record(kb_tracked_slabs(tracker), moved)->position = gap;
    }
}

/* The level must be in use. */
static wheel_span first_span(const kb_tracker *tracker, uint32_t level) {
    const uint32_t shift = level * KB_LEVEL_BITS;
    const uint64_t current = tracker->state.wheel.cursor >> shift;
    const uint64_t from_cursor =
        kapasite_rotate_left(tracker->state.wheel.slots_in_use[level], -current & 63);
    const kb_wheel_time begin = (current + kapasite_lowest_bit(from_cursor)) << shift;
    return (wheel_span){slot_for(level, begin), begin, UINT64_C(1) << shift};
}

/* Moves the cursor towards `now`, and returns the slot to drain next, or KB_NONE. */
static uint32_t next_due_slot(kb_tracker *tracker, int64_t now) {
    const kb_wheel_time present = kb_to_wheel_time(now);
    uint32_t earliest = KB_NONE, wholly_due = KB_NONE;
    tracker->state.wheel.wake = UINT64_MAX;
    for (uint32_t levels = tracker->state.wheel.levels_in_use; levels != 0; levels &= levels - 1) {
        const wheel_span span = first_span(tracker, kapasite_lowest_bit(levels));
        if (span.begin < tracker->state.wheel.wake) {
            tracker->state.wheel.wake = span.begin;
            earliest = span.slot;
        }
        if (wholly_due == KB_NONE && span.begin + (span.width - 1) <= present) {
            wholly_due = span.slot;
        }
    }
    move_cursor(tracker, now);
    note_wake(tracker);
    /* A slot with nothing but dead entries goes first: all the work on it frees memory. */
    return wholly_due != KB_NONE                  ? wholly_due
           : tracker->state.wheel.wake <= present ? earliest
                                                  : KB_NONE;
}

/* Takes up to `most` references out of a slot, and says how many. */
static uint32_t drain(kb_tracker *tracker, uint32_t slot, kb_ref *refs, uint32_t most) {
    const uint32_t count = (uint32_t)kapasite_min(most, kb_wheel_slots(tracker)[slot].count);
    for (uint32_t i = 0; i < count; i++) {
        refs[i] = pop(tracker, slot);
        kb_slabs_prefetch(kb_tracked_slabs(tracker), refs[i]);
    }
    return count;
}

/* How many entries the pages can hold, however they are spread. At worst, every slot ends in a
 * chunk that holds one reference. Time runs out before the top level's slots do. */
static uint64_t capacity(uint32_t pages) {
    const uint32_t chunks = pages * KB_PAGE_CHUNKS;
    const uint32_t top = KB_WHEEL_LEVELS - 1;
    const uint32_t slots = top * KB_LEVEL_SLOTS + (UINT32_C(1) << (64 - top * KB_LEVEL_BITS));
    return chunks <= slots ? chunks : slots + (uint64_t)(chunks - slots) * KB_CHUNK_REFS;
}

static void occupy_pages(kb_tracker *tracker) {
    const uint32_t chunks = tracker->pages.count * KB_PAGE_CHUNKS;
    for (uint32_t chunk = chunks; chunk > tracker->state.wheel.chunks; chunk--) {
        free_chunk(tracker, (chunk - 1) * KB_CHUNK_WORDS);
    }
    tracker->state.wheel.chunks = chunks;
}

/* Takes the last chunk out of a pool that has one to spare. Returns the references moved. */
static uint32_t retire_chunk(kb_tracker *tracker) {
    const uint32_t from = --tracker->state.wheel.chunks * KB_CHUNK_WORDS;
    const uint32_t *words = word(tracker, from);
    if (words[0] == KB_NONE) {
        claim_chunk(tracker, from);
        return 0;
    }
    const uint32_t to = claim_chunk(tracker, tracker->state.wheel.first_free);
    memcpy(word(tracker, to), words, KB_CHUNK_WORDS * sizeof *words);
    set_link(tracker, words[KB_CHUNK_PREVIOUS], KB_CHUNK_NEXT, to);
    set_link(tracker, words[KB_CHUNK_NEXT], KB_CHUNK_PREVIOUS, to);

    uint32_t count = KB_CHUNK_REFS;
    if (words[KB_CHUNK_NEXT] == KB_NONE) {
        kb_wheel_slot *chain =
            &kb_wheel_slots(tracker)[slot_of(kb_slabs_record(kb_tracked_slabs(tracker), words[0]))];
        count = chain->last - from + 1;
        chain->last = to + count - 1;
    }
    for (uint32_t i = 0; i < count; i++) {
        kb_slabs_record(kb_tracked_slabs(tracker), words[i])->position = to + i;
    }
    return count;
}

static void clear(kb_tracker *tracker) {
    tracker->state.wheel = (kb_wheel){.wake = UINT64_MAX, .first_free = KB_NONE};
}

static void start(kb_tracker *tracker, int64_t now) {
    (void)now;
    clear(tracker);
}

static void retime(kb_tracker *tracker, kb_slot entry, int64_t deadline, int64_t now) {
    if (!shares_slot(entry.record, deadline)) {
        untrack(tracker, entry.record);
        kb_record_set_deadline(entry.record, deadline);
        track(tracker, entry, now);
    }
}

/* Re-files the live ones of a batch that has left the wheel, and reclaims the dead. */
static void settle(kb_tracker *tracker, int64_t now, const kb_ref *refs, uint32_t count,
                   kb_reclaim_fn reclaim) {
    kb_slot dead[BATCH];
    uint32_t dead_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const kb_slot entry = kb_slabs_slot(kb_tracked_slabs(tracker), refs[i]);
        if (entry.record->deadline <= now) {
            dead[dead_count++] = entry;
        } else {
            track(tracker, entry, now);
        }
    }
    if (dead_count != 0) {
        reclaim(tracker, dead, dead_count);
    }
    tracker->examined += count;
}

/* Fills a batch from as many due slots as it takes. */
static uint32_t gather_due(kb_tracker *tracker, int64_t now, kb_ref *refs, uint32_t most) {
    uint32_t count = 0;
    uint32_t slot = 0;
    while (count < most && (slot = next_due_slot(tracker, now)) != KB_NONE) {
        count += drain(tracker, slot, refs + count, most - count);
    }
    return count;
}

static uint64_t catch_up(kb_tracker *tracker, int64_t now, uint64_t budget, kb_reclaim_fn reclaim) {
    uint64_t spent = 0;
    while (spent < budget && kb_tracker_is_behind(tracker, now)) {
        kb_ref refs[BATCH];
        const uint32_t count =
            gather_due(tracker, now, refs, (uint32_t)kapasite_min(BATCH, budget - spent));
        settle(tracker, now, refs, count, reclaim);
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
    const wheel_span span = first_span(tracker, level);
    *window = (early_window){
        .from = kapasite_max(span.begin - span.width, kb_to_wheel_time(tracker->last_sweep)),
        .until = span.begin,
        .slot = span.slot,
        .count = kb_wheel_slots(tracker)[span.slot].count,
    };
    return level > 0 && window->count > EARLY_STEP && window->from < window->until;
}

/* Works at twice the pace that would just finish in time, so that no one sweep does much. */
static void refile_early(kb_tracker *tracker, int64_t now, early_window window, uint64_t *budget,
                         kb_reclaim_fn reclaim) {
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
        settle(tracker, now, refs, drain(tracker, window.slot, refs, most), reclaim);
        quota -= most;
    }
}

static bool sweep(kb_tracker *tracker, int64_t now, uint64_t *budget, kb_reclaim_fn reclaim) {
    tracker->rounds++;
    *budget -= catch_up(tracker, now, *budget, reclaim);
    if (next_due_slot(tracker, now) != KB_NONE) {
        return false;
    }
    for (uint32_t levels = tracker->state.wheel.levels_in_use; levels != 0; levels &= levels - 1) {
        early_window window;
        if (find_early_window(tracker, kapasite_lowest_bit(levels), &window)) {
            refile_early(tracker, now, window, budget, reclaim);
        }
    }
    return true;
}

static int64_t next_due(const kb_tracker *tracker) {
    kb_wheel_time due = UINT64_MAX;
    for (uint32_t levels = tracker->state.wheel.levels_in_use; levels != 0; levels &= levels - 1) {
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

static bool vacate_page(kb_tracker *tracker, uint64_t *budget) {
    const uint32_t kept = (tracker->pages.count - 1) * KB_PAGE_CHUNKS;
    while (*budget > 0 && tracker->state.wheel.chunks > kept) {
        *budget -= kapasite_min(*budget, retire_chunk(tracker));
    }
    return tracker->state.wheel.chunks == kept;
}

const kb_policy kb_ordered_policy = {
    .slots_size = KB_ALL_SLOTS * sizeof(kb_wheel_slot),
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
