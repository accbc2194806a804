#include "ttl/compaction.h"

enum {
    /* A sweep leaves less than this alone, so that a small store is never kept busy. */
    SMALL_CHANGE = 2 * KB_MAX_SLAB_SIZE,
    MOVE_BATCH = 16,
};

/* A sweep waits until a quarter of the slots are vacant, since new entries may yet fill them. */
static uint32_t slab_to_empty(const kb_slabs *slabs) {
    const uint64_t vacant = slabs->slot_bytes - slabs->used_bytes;
    const bool sparse = vacant >= SMALL_CHANGE && vacant > slabs->slot_bytes / 4;
    return sparse ? kb_slabs_find_sparse(slabs) : KB_NONE;
}

static void move_record(kb_ttl_store *store, kb_slot from, uint64_t hash) {
    const kb_slab *slab = kb_slab_of(&store->slabs, from.ref);
    kb_slot to = KB_NO_SLOT;
    /* The slab was chosen because others have vacancies enough. */
    if (kb_slabs_take_vacancy(&store->slabs, slab->size_class, &to)) {
        const kb_record claimed = *to.record;
        memcpy(to.record, from.record, (size_t)slab->slot_words * KB_WORD);
        to.record->standing = claimed.standing;
        kb_take_place_of(store, to, from, hash);
        kb_slabs_give_back(&store->slabs, &store->memory, from);
    }
}

/* Returns the records moved, from 1 to `budget`. */
static uint64_t empty_slab(kb_ttl_store *store, uint32_t number, uint64_t budget) {
    const uint64_t total = kapasite_min(budget, store->slabs.info[number].used);
    kb_slab_cursor cursor = {.slab = number};
    kb_slabs_shun(&store->slabs, number);
    for (uint64_t moved = 0; moved < total; moved += MOVE_BATCH) {
        const uint64_t count = kapasite_min(MOVE_BATCH, total - moved);
        kb_slot entries[MOVE_BATCH];
        uint64_t hashes[MOVE_BATCH];
        for (size_t i = 0; i < count; i++) {
            entries[i] = kb_slabs_walk_slab(&store->slabs, &cursor);
            hashes[i] = kb_index_hash_of(&store->index, entries[i].record);
            kb_index_prefetch(&store->index, hashes[i]);
        }
        for (size_t i = 0; i < count; i++) {
            move_record(store, entries[i], hashes[i]);
        }
    }
    return total;
}

static bool has_spare_page(const kb_ttl_store *store, bool is_pressed) {
    const uint32_t least_pages = is_pressed ? KB_LEAST_PAGES : SMALL_CHANGE / KB_PAGE_SIZE;
    return store->tracker.pages.count > least_pages &&
           kb_tracker_has_spare_page(&store->tracker, store->entries.used);
}

/* Eviction's line may still refer to rows of it. */
static bool has_spare_table(const kb_ttl_store *store) {
    return store->entries.used == 0 && kb_line_length(&store->eviction.probation.line) == 0 &&
           kb_slabs_table_bytes(&store->slabs) > SMALL_CHANGE;
}

/* Returns the work spent: 0 if there is none to do. The index goes last, so that where records
 * lie never depends on how it has split. */
static uint64_t step(kb_ttl_store *store, uint32_t slab, bool is_pressed, uint64_t budget) {
    uint64_t spent = 0;
    if (slab != KB_NONE) {
        spent = empty_slab(store, slab, budget);
    } else if (has_spare_table(store)) {
        kb_slabs_drop_table(&store->slabs, &store->memory);
        spent = 1;
    } else if (has_spare_page(store, is_pressed)) {
        spent = kb_tracker_shrink(&store->tracker, &store->memory, budget);
    } else if (kb_eviction_has_spare(&store->eviction, is_pressed)) {
        spent = kb_eviction_shrink(&store->eviction, budget);
    } else if (kb_index_is_sparse(&store->index, store->entries.used)) {
        spent = kb_index_merge_step(&store->index, &store->memory, &store->slabs,
                                    store->entries.used, budget);
    }
    store->compaction_work += spent;
    return spent;
}

bool kb_compaction_is_due(const kb_ttl_store *store) {
    return store->open_walks == 0 &&
           (slab_to_empty(&store->slabs) != KB_NONE || has_spare_table(store) ||
            has_spare_page(store, false) || kb_eviction_has_spare(&store->eviction, false) ||
            kb_index_is_sparse(&store->index, store->entries.used));
}

bool kb_compact(kb_ttl_store *store, uint64_t *budget) {
    while (kb_compaction_is_due(store)) {
        if (*budget == 0) {
            return false;
        }
        const uint32_t slab = slab_to_empty(&store->slabs);
        *budget -= step(store, slab, false, *budget);
    }
    return true;
}

/* Emptying a slab moves no more records than it frees slots, so it beats evicting. */
uint64_t kb_compact_for_room(kb_ttl_store *store) {
    const kb_slabs *slabs = &store->slabs;
    const bool worth_a_look = slabs->slot_bytes - slabs->used_bytes >= slabs->max_slab_size;
    const uint32_t slab = worth_a_look ? kb_slabs_find_sparse(slabs) : KB_NONE;
    return step(store, slab, true, KB_TTL_NO_BUDGET);
}
