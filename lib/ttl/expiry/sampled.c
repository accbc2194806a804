/* The sampled policy: random draws from a dense array of the entries that have a deadline.
 *
 * Its results are fixed across releases. The array is in order of insertion, and a removal moves
 * the last entry into the gap. A round draws with replacement from the array as it shrinks. */
#include "ttl/expiry/tracker.h"

/* The references fill the start of the pages. */
typedef struct kb_sampler {
    uint32_t count;
    uint64_t round, drawn, dead; /* of a cycle that its budget cut short */
    int64_t next_cycle;
} kb_sampler;

static kb_sampler *sampler_of(const kb_tracker *tracker) {
    return tracker->state;
}

static void start(kb_tracker *tracker, int64_t now) {
    sampler_of(tracker)->next_cycle = kb_time_after(now, tracker->config->sample_period);
}

static void clear(kb_tracker *tracker) {
    sampler_of(tracker)->count = 0;
}

static void place(kb_tracker *tracker, kb_ref ref, uint32_t position) {
    *kb_pages_word(&tracker->pages, position) = ref;
    kb_slabs_record(tracker->slabs, ref)->position = position;
}

static void track(kb_tracker *tracker, kb_slot entry, int64_t now) {
    (void)now;
    place(tracker, entry.ref, sampler_of(tracker)->count++);
}

static void untrack(kb_tracker *tracker, const kb_record *record) {
    place(tracker, *kb_pages_word(&tracker->pages, --sampler_of(tracker)->count), record->position);
}

static void draw(kb_tracker *tracker, int64_t now) {
    kb_sampler *sampler = sampler_of(tracker);
    const uint32_t position = (uint32_t)kapasite_random_below(&tracker->random, sampler->count);
    const kb_slot entry = kb_slabs_slot(tracker->slabs, *kb_pages_word(&tracker->pages, position));
    sampler->drawn++;
    tracker->examined++;
    if (entry.record->deadline <= now) {
        sampler->dead++;
        untrack(tracker, entry.record);
        tracker->reclaim(tracker->store, &entry, 1);
    }
}

/* Closes a round, and says whether the cycle goes on. */
static bool end_round(kb_tracker *tracker) {
    kb_sampler *sampler = sampler_of(tracker);
    const bool many_dead = sampler->drawn != 0 && (double)sampler->dead / (double)sampler->drawn >=
                                                      tracker->config->sample_repeat_share;
    tracker->rounds++;
    sampler->drawn = 0;
    sampler->dead = 0;
    return ++sampler->round < tracker->config->sample_rounds && many_dead;
}

static bool sweep(kb_tracker *tracker, int64_t now, uint64_t *budget) {
    kb_sampler *sampler = sampler_of(tracker);
    sampler->next_cycle = now;
    do {
        for (; sampler->drawn < tracker->config->sample_size && sampler->count > 0; --*budget) {
            if (*budget == 0) {
                return false;
            }
            draw(tracker, now);
        }
    } while (end_round(tracker));
    sampler->round = 0;
    sampler->next_cycle = kb_time_after(now, tracker->config->sample_period);
    return true;
}

static int64_t next_due(const kb_tracker *tracker) {
    return sampler_of(tracker)->next_cycle;
}

static uint64_t capacity(uint32_t pages) {
    return (uint64_t)pages * KB_PAGE_WORDS;
}

const kb_policy kb_sampled_policy = {
    .state_size = sizeof(kb_sampler),
    .start = start,
    .clear = clear,
    .track = track,
    .untrack = untrack,
    .sweep = sweep,
    .next_due = next_due,
    .capacity = capacity,
};
