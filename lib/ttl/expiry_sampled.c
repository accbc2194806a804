/* The sampled policy: random draws from a dense array of the entries that have a deadline.
 *
 * Its results are fixed across releases. The array is in order of insertion, and a removal moves
 * the last entry into the gap. A round draws with replacement from the array as it shrinks. */
#include "ttl/removal.h"

static void place(kb_ttl_store *store, kb_ref ref, uint32_t position) {
    *kb_pages_word(&store->pages, position) = ref;
    kb_slabs_record(&store->slabs, ref)->position = position;
}

static void track(kb_ttl_store *store, kb_slot entry) {
    place(store, entry.ref, store->sampler.count++);
}

static void untrack(kb_ttl_store *store, const kb_record *record) {
    place(store, *kb_pages_word(&store->pages, --store->sampler.count), record->position);
}

static void draw(kb_ttl_store *store) {
    kb_sampler *sampler = &store->sampler;
    const uint32_t position = (uint32_t)kapasite_random_below(&store->random, sampler->count);
    const kb_slot entry = kb_slabs_slot(&store->slabs, *kb_pages_word(&store->pages, position));
    sampler->drawn++;
    store->sweep_examined++;
    if (kb_is_dead(store, entry.record)) {
        sampler->dead++;
        kb_remove(store, entry, kb_index_hash_of(&store->index, entry.record),
                  KB_EXIT_EXPIRED_BY_SWEEP);
    }
}

/* Closes a round, and says whether the cycle goes on. */
static bool end_round(kb_ttl_store *store) {
    kb_sampler *sampler = &store->sampler;
    const bool many_dead = sampler->drawn != 0 && (double)sampler->dead / (double)sampler->drawn >=
                                                      store->config.sample_repeat_share;
    store->sweep_rounds++;
    sampler->drawn = 0;
    sampler->dead = 0;
    return ++sampler->round < store->config.sample_rounds && many_dead;
}

static bool sweep(kb_ttl_store *store, uint64_t *budget) {
    kb_sampler *sampler = &store->sampler;
    sampler->next_cycle = store->now;
    do {
        for (; sampler->drawn < store->config.sample_size && sampler->count > 0; --*budget) {
            if (*budget == 0) {
                return false;
            }
            draw(store);
        }
    } while (end_round(store));
    sampler->round = 0;
    sampler->next_cycle = kb_time_after(store->now, store->config.sample_period);
    return true;
}

static int64_t next_due(const kb_ttl_store *store) {
    return store->sampler.next_cycle;
}

static uint64_t capacity(uint32_t pages) {
    return (uint64_t)pages * KB_PAGE_WORDS;
}

const kb_policy kb_sampled_policy = {
    .track = track,
    .untrack = untrack,
    .sweep = sweep,
    .next_due = next_due,
    .capacity = capacity,
};
