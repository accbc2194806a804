/* The sampled policy: random draws from a dense array of the entries that have a deadline.
 *
 * Its results are fixed across releases. The array is in order of insertion, and a removal moves
 * the last entry into the gap. A round draws with replacement from the array as it shrinks. */
#include "ttl/expiry/tracker.h"

static void start(kb_tracker *tracker, int64_t now) {
    tracker->state.sampler.next_cycle = kb_time_after(now, tracker->sample_period);
}

static void clear(kb_tracker *tracker) {
    tracker->state.sampler.count = 0;
}

static void place(kb_tracker *tracker, kb_ref ref, uint32_t position) {
    *kb_pages_word(&tracker->pages, position) = ref;
    kb_slabs_record(kb_tracked_slabs(tracker), ref)->position = position;
}

static void track(kb_tracker *tracker, kb_slot entry, int64_t now) {
    (void)now;
    place(tracker, entry.ref, tracker->state.sampler.count++);
}

static void untrack(kb_tracker *tracker, const kb_record *record) {
    place(tracker, *kb_pages_word(&tracker->pages, --tracker->state.sampler.count),
          record->position);
}

static void draw(kb_tracker *tracker, int64_t now, kb_reclaim_fn reclaim) {
    kb_sampler *sampler = &tracker->state.sampler;
    const uint32_t position = (uint32_t)kapasite_random_below(&tracker->random, sampler->count);
    const kb_slot entry =
        kb_slabs_slot(kb_tracked_slabs(tracker), *kb_pages_word(&tracker->pages, position));
    sampler->drawn++;
    tracker->examined++;
    if (entry.record->deadline <= now) {
        sampler->dead++;
        untrack(tracker, entry.record);
        reclaim(tracker, &entry, 1);
    }
}

/* Closes a round, and says whether the cycle goes on. */
static bool end_round(kb_tracker *tracker) {
    kb_sampler *sampler = &tracker->state.sampler;
    const bool many_dead = sampler->drawn != 0 && (double)sampler->dead / (double)sampler->drawn >=
                                                      tracker->sample_repeat_share;
    tracker->rounds++;
    sampler->drawn = 0;
    sampler->dead = 0;
    return ++sampler->round < tracker->sample_rounds && many_dead;
}

static bool sweep(kb_tracker *tracker, int64_t now, uint64_t *budget, kb_reclaim_fn reclaim) {
    kb_sampler *sampler = &tracker->state.sampler;
    sampler->next_cycle = now;
    do {
        for (; sampler->drawn < tracker->sample_size && sampler->count > 0; --*budget) {
            if (*budget == 0) {
                return false;
            }
            draw(tracker, now, reclaim);
        }
    } while (end_round(tracker));
    sampler->round = 0;
    sampler->next_cycle = kb_time_after(now, tracker->sample_period);
    return true;
}

static int64_t next_due(const kb_tracker *tracker) {
    return tracker->state.sampler.next_cycle;
}

static uint64_t capacity(uint32_t pages) {
    return (uint64_t)pages * KB_PAGE_WORDS;
}

const kb_policy kb_sampled_policy = {
    .start = start,
    .clear = clear,
    .track = track,
    .untrack = untrack,
    .sweep = sweep,
    .next_due = next_due,
    .capacity = capacity,
};
