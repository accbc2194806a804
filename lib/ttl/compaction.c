#include "ttl/compaction.h"

enum {
    /* A sweep leaves less than this alone, so that a small store is never kept busy. */
    SMALL_CHANGE = 2 * KB_MAX_SLAB_SIZE,
    MOVE_BATCH = 16,
    LEAST_MOVED_BYTES = 16384, /* in one go at the heap's gaps */
};

/* A sweep waits until a quarter of the slots are vacant, since new entries may yet fill them. */
static uint32_t slab_to_empty(const kb_slabs *slabs) {
    const uint64_t vacant = slabs->slot_bytes - slabs->used_bytes;
    const bool sparse = vacant >= SMALL_CHANGE && vacant > slabs->slot_bytes / 4;
    return sparse ? kb_slabs_find_sparse(slabs) : KB_NONE;
}

static void move_record(kb_ttl_store *store, kb_slot from, uint64_t hash) {
    const kb_slab *slab = kb_slab_of(&store->table.slabs, from.ref);
    kb_slot to = KB_NO_SLOT;
    /* The slab was chosen because others have vacancies enough. */
    if (kb_slabs_take_vacancy(&store->table.slabs, slab->size_class, &to)) {
        kb_header header = from.record->header;
        header.standing = to.record->header.standing;
        header.vacant = true;
        kb_record_set_header(to.record, header);
        kb_bytes_store(to.record->body, (kb_bytes){from.record->body, kb_body_size(header)});
        kb_take_place_of(store, to, from, hash);
        kb_record_set_vacant(to.record, false);
        kb_slabs_give_back(&store->table.slabs, &store->table.memory, from);
    }
}

/* Returns the records moved, from 1 to `budget`. */
static uint64_t empty_slab(kb_ttl_store *store, uint32_t number, uint64_t budget) {
    const uint64_t total = kapasite_min(budget, kb_slab_at(&store->table.slabs, number)->used);
    kb_slab_cursor cursor = {.slab = number};
    kb_slabs_shun(&store->table.slabs, number);
    for (uint64_t moved = 0; moved < total; moved += MOVE_BATCH) {
        const uint64_t count = kapasite_min(MOVE_BATCH, total - moved);
        kb_slot entries[MOVE_BATCH];
        uint64_t hashes[MOVE_BATCH];
        for (size_t i = 0; i < count; i++) {
            entries[i] = kb_slabs_walk_slab(&store->table.slabs, &cursor);
            hashes[i] = kb_hash_of(store, entries[i].record);
            kb_index_prefetch(&store->table.index, hashes[i]);
        }
        for (size_t i = 0; i < count; i++) {
            move_record(store, entries[i], hashes[i]);
        }
    }
    return total;
}

static bool has_spare_page(const kb_ttl_store *store, bool is_pressed) {
    const uint32_t least_pages = is_pressed ? KB_LEAST_PAGES : SMALL_CHANGE / KB_PAGE_SIZE;
    return store->tracker.pages.count > least_pages && kb_tracker_has_spare_page(&store->tracker);
}

/* Its records stay where they are, and take the references of its new number. Eviction's queue no
 * longer knows their slots. */
static uint64_t follow_renumbered_slab(kb_ttl_store *store, uint32_t old_number, uint32_t number) {
    kb_slabs *slabs = &store->table.slabs;
    const kb_slab *slab = kb_slab_at(slabs, number);
    for (uint32_t offset = 0; offset < slab->carved_words; offset += slab->slot_words) {
        const kb_slot entry = kb_slabs_slot(slabs, number << KB_OFFSET_BITS | offset);
        const kb_header header = entry.record->header;
        if (!header.vacant) {
            kb_eviction_forget(&store->eviction, entry);
        }
        kb_record_set_standing(entry.record, KB_NO_CREDIT);
        if (!header.vacant) {
            kb_tracker_move(&store->tracker, entry.record, entry);
            kb_eviction_adopt(&store->eviction, entry, header.standing);
            kb_index_repoint(&store->table.index, kb_hash_of(store, entry.record),
                             old_number << KB_OFFSET_BITS | offset, entry.ref);
        }
    }
    return slab->used;
}

static bool has_spare_table(const kb_ttl_store *store) {
    return store->table.slabs.table_size != store->stuck_table_size &&
           kb_slabs_table_is_sparse(&store->table.slabs);
}

/* A slab is renumbered whole, which may cost more than the budget that it is charged to. */
static uint64_t shrink_table(kb_ttl_store *store, uint64_t budget) {
    kb_slabs *slabs = &store->table.slabs;
    if (slabs->count == 0) {
        kb_slabs_drop_table(slabs, &store->table.memory);
        return 1;
    }
    for (int left = MOVE_BATCH * MOVE_BATCH; left > 0; left--) {
        if (slabs->numbered <= slabs->table_size / 2) {
            if (!kb_slabs_halve_table(slabs, &store->table.memory)) {
                store->stuck_table_size = slabs->table_size;
            }
            break;
        }
        const uint32_t last = slabs->numbered - 1, number = kb_slabs_free_last_number(slabs);
        if (number != KB_NONE) {
            const uint64_t moved = follow_renumbered_slab(store, last, number);
            kb_slabs_free_last_number(slabs);
            return kapasite_min(moved, budget);
        }
    }
    return 1;
}

/* Returns the work spent: 0 if there is none to do. The index goes last, so that where records
 * lie never depends on how it has split. */
static uint64_t step(kb_ttl_store *store, uint32_t slab, kb_pressure pressure, uint64_t budget) {
    const bool is_pressed = pressure != KB_AT_LEISURE;
    uint64_t spent = 0;
    if (slab != KB_NONE) {
        spent = empty_slab(store, slab, budget);
    } else if (pressure != KB_FOR_PUT && has_spare_table(store)) {
        spent = shrink_table(store, budget);
    } else if (has_spare_page(store, is_pressed)) {
        spent = kb_tracker_shrink(&store->tracker, budget);
    } else if (kb_eviction_has_spare(&store->eviction, is_pressed)) {
        spent = kb_eviction_shrink(&store->eviction, budget);
    } else if (kb_index_is_sparse(&store->table.index, store->table.entries.used)) {
        spent = kb_index_merge_step(&store->table.index, &store->table.memory, &store->table.slabs,
                                    store->table.entries.used, budget);
    }
    store->compaction_work += spent;
    return spent;
}

bool kb_compaction_is_due(const kb_ttl_store *store) {
    return store->open_walks == 0 &&
           (slab_to_empty(&store->table.slabs) != KB_NONE || has_spare_table(store) ||
            has_spare_page(store, false) || kb_eviction_has_spare(&store->eviction, false) ||
            kb_index_is_sparse(&store->table.index, store->table.entries.used));
}

bool kb_compact(kb_ttl_store *store, uint64_t *budget) {
    while (kb_compaction_is_due(store)) {
        if (*budget == 0) {
            return false;
        }
        const uint32_t slab = slab_to_empty(&store->table.slabs);
        *budget -= step(store, slab, KB_AT_LEISURE, *budget);
    }
    return true;
}

/* Emptying a slab moves no more records than it frees slots, so it beats evicting. */
uint64_t kb_compact_for_room(kb_ttl_store *store, kb_pressure pressure) {
    const kb_slabs *slabs = &store->table.slabs;
    const bool worth_a_look = slabs->slot_bytes - slabs->used_bytes >= slabs->max_slab_size;
    const uint32_t slab = worth_a_look ? kb_slabs_find_sparse(slabs) : KB_NONE;
    return step(store, slab, pressure, KB_TTL_NO_BUDGET);
}

/* The one link to a block, or NULL for a kind that has none or several. */
static kb_link *link_to_table(kb_ttl_store *store, const kb_table_block *table, void **owner) {
    kb_slabs *slabs = &store->table.slabs;
    const bool is_ghosts =
        table->block.kind == KB_GHOST_PAGE || table->block.kind == KB_GHOST_PAGE_TABLE;
    kb_pages *pages = is_ghosts ? &store->eviction.ghosts.pages : &store->tracker.pages;
    switch (table->block.kind) {
    case KB_SLAB:
        *owner = slabs;
        return &kb_slab_links(slabs)[table->number];
    case KB_SLAB_TABLE:
        *owner = slabs;
        return &slabs->table;
    case KB_DIRECTORY:
        *owner = &store->table.index;
        return &store->table.index.shape.directory;
    case KB_WHEEL_SLOTS:
        *owner = &store->tracker;
        return &store->tracker.slots;
    case KB_TRACKER_PAGE:
    case KB_GHOST_PAGE:
        *owner = pages;
        return &kb_pages_links(pages)[table->number];
    case KB_TRACKER_PAGE_TABLE:
    case KB_GHOST_PAGE_TABLE:
        *owner = pages;
        return &pages->table;
    default:
        return NULL;
    }
}

static void repoint_table(kb_ttl_store *store, kb_table_block *old, kb_table_block *copy) {
    void *owner = NULL, *contents = copy + 1;
    kb_link *link = link_to_table(store, old, &owner);
    if (link != NULL) {
        KAPASITE_ASSERT(kb_follow(owner, *link) == old + 1);
        kb_set_link(link, kb_link_to(owner, contents));
    } else if (old->block.kind == KB_SEGMENT) {
        kb_index_install(&store->table.index, contents);
    } else {
        kb_queue_replace_block(&store->eviction.probation.queue, (void *)(old + 1), contents);
    }
    if (old->block.kind == KB_SLAB_TABLE) {
        kb_slabs_follow_table(&store->table.slabs);
    }
}

/* Another thread may be writing a spill that is held, so that is asked before its key is read. */
static kb_record *record_of_spill(kb_ttl_store *store, kb_spill *spill) {
    kb_host *host = store->table.memory.host;
    if (host != NULL && host->is_held(host, &spill->block)) {
        return NULL;
    }
    kb_record *record = kb_find(store, kb_key_in(store, spill->body, spill->key_size)).record;
    return record != NULL && kb_is_spilled(record) && kb_spill_of(store, record) == spill ? record
                                                                                          : NULL;
}

bool kb_move_block(kb_ttl_store *store, kb_block *block) {
    kb_record *record = NULL;
    if (block->kind == KB_SPILL &&
        (record = record_of_spill(store, (kb_spill *)(void *)block)) == NULL) {
        return false;
    }
    kb_block *copy = kb_memory_copy(&store->table.memory, block);
    if (copy == NULL) {
        return false;
    }
    if (record != NULL) {
        kb_record_set_spill(record, kb_link_to(&store->table.slabs, copy));
    } else {
        repoint_table(store, (kb_table_block *)block, (kb_table_block *)copy);
    }
    kb_memory_give_back(&store->table.memory, block);
    return true;
}

static bool is_movable(void *memory, const void *block) {
    kb_host *host = ((kb_memory *)memory)->host;
    return host == NULL || host->may_move(host, memory, block);
}

static bool is_fragmented(const kb_heap *heap) {
    return kb_heap_stranded(heap) > kb_heap_used(heap) / 16 + SMALL_CHANGE;
}

void kb_tidy_heap(kb_ttl_store *store, uint64_t size) {
    kb_memory *memory = &store->table.memory;
    uint64_t budget = LEAST_MOVED_BYTES + 4 * size;
    while (budget > 0 && is_fragmented(memory->heap) && store->open_walks == 0) {
        kb_block *block = kb_heap_block_after_gap(memory->heap, is_movable, memory);
        budget -= block != NULL ? kapasite_min(budget, block->size + 256u) : 0;
        if (block == NULL || !kb_move_block(store, block)) {
            break;
        }
    }
    if (!kb_is_shard(store) && kb_heap_dirty(memory->heap) > SMALL_CHANGE) {
        const kb_quota *bytes = &memory->bytes;
        const uint64_t spare = bytes->limit - kapasite_min(bytes->limit, bytes->used);
        kb_heap_trim(memory->heap, kb_heap_dirty_in_use(memory->heap, spare, bytes->used));
    }
}
