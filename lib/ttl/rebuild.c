#include "ttl/rebuild.h"

static void forget_every_block(kb_ttl_store *store) {
    kb_index *index = &store->table.index;
    kb_set_link(&store->table.slabs.table, 0);
    kb_set_link(&store->tracker.pages.table, 0);
    kb_set_link(&store->tracker.slots, 0);
    kb_set_link(&index->only, kb_link_to(index, &index->no_segment.group));
    kb_set_link(&index->shape.directory, kb_link_to(index, &index->only));
}

/* Of two records with one key, as a put or a move may leave, either will do. */
static bool relink(kb_ttl_store *store, kb_slot entry) {
    kb_table *table = &store->table;
    const kb_pair pair = kb_pair_of(store, entry.record);
    const kb_key key = kb_key_in(store, pair.key, pair.key_size);
    const kb_probe probe = kb_index_probe(&table->index, key.hash);
    const bool has_room =
        table->index.segments != 0 && table->entries.used < store->tracker.room &&
        kb_block_of(probe.segment)->count < kb_index_groups(&table->index) * KB_LANES;
    if (!has_room || key.hash != kb_hash_of(store, entry.record) ||
        kb_find(store, key).record != NULL) {
        return false;
    }
    kb_probe_insert(probe, entry.ref);
    if (kb_record_expires(entry.record)) {
        kb_policy_of(&store->tracker)->track(&store->tracker, entry, store->now);
    }
    if (kb_record_is_queued(entry.record)) {
        const bool was_read = entry.record->header.standing == KB_PROVEN ||
                              entry.record->header.standing == KB_YOUNG_READ;
        kb_record_set_standing(entry.record, was_read ? KB_SOME_CREDIT : KB_NO_CREDIT);
    }
    table->entries.used++;
    table->charged.used += kb_charge_of(table, entry.record);
    return true;
}

/* Whatever the dead call had yet to count, it counts as a put or a removal. */
static void balance_counters(kb_ttl_store *store, kb_exit lost_as) {
    uint64_t known = store->table.entries.used;
    for (kb_exit exit = 0; exit < KB_EXITS; exit++) {
        known += store->exits[exit].count;
    }
    if ((int64_t)(store->puts - known) > 0) {
        store->exits[lost_as].count += store->puts - known;
    } else {
        store->puts = known;
    }
}

void kb_store_rebuild(kb_ttl_store *store, kb_belongs_fn belongs, void *context) {
    kb_table *table = &store->table;
    const kb_exit lost_as = store->is_clearing ? KB_EXIT_CLEARED : KB_EXIT_REMOVED;
    if (store->is_clearing) {
        forget_every_block(store);
        store->is_clearing = false;
    }
    kb_slabs_rebuild(&table->slabs, table->memory.bytes.limit);
    kb_index_rebuild(&table->index);
    kb_tracker_rebuild(&store->tracker, store->now);
    const uint64_t avoidable_misses = store->eviction.avoidable_misses;
    kb_eviction_start(&store->eviction, table);
    store->eviction.avoidable_misses = avoidable_misses;

    table->entries.used = table->charged.used = 0;
    kb_slab_cursor cursor = {0};
    for (kb_slot entry; (entry = kb_slabs_walk(&table->slabs, &cursor)).record != NULL;) {
        const bool is_own = belongs(context, store, entry.record);
        const bool has_expired = is_own && kb_is_dead(store, entry.record);
        if (!is_own || has_expired || !relink(store, entry)) {
            kb_record_set_vacant(entry.record, true);
        }
        store->exits[KB_EXIT_EXPIRED_BY_SWEEP].count += has_expired;
    }
    kb_slabs_rebuild(&table->slabs, table->memory.bytes.limit);
    balance_counters(store, lost_as);
}

static bool owns_spill(const kb_ttl_store *store, const kb_spill *spill, size_t size) {
    if (spill->key_size > size - sizeof *spill) {
        return false;
    }
    const kb_record *record = kb_find(store, kb_key_in(store, spill->body, spill->key_size)).record;
    return record != NULL && kb_is_spilled(record) && kb_spill_of(store, record) == spill;
}

bool kb_store_owns(const kb_ttl_store *store, const kb_block *block, size_t size) {
    const kb_slabs *slabs = &store->table.slabs;
    const kb_index *index = &store->table.index;
    const kb_pages *pages = &store->tracker.pages;
    const kb_table_block *table = (const kb_table_block *)block;
    const void *contents = table + 1;
    switch (block->kind) {
    case KB_SPILL:
        return owns_spill(store, (const kb_spill *)(const void *)block, size);
    case KB_SLAB:
        return table->number < slabs->numbered &&
               kb_slab_links(slabs)[table->number] == kb_link_to(slabs, contents);
    case KB_SLAB_TABLE:
        return kb_slab_links(slabs) == contents;
    case KB_SEGMENT:
        return kb_segment_at(index, kb_segment_bits(contents)) == contents;
    case KB_DIRECTORY:
        return kb_index_directory(index) == contents;
    case KB_WHEEL_SLOTS:
        return kb_follow(&store->tracker, store->tracker.slots) == contents;
    case KB_TRACKER_PAGE:
        return table->number < pages->count && kb_page_at(pages, table->number) == contents;
    case KB_TRACKER_PAGE_TABLE:
        return kb_pages_links(pages) == contents;
    default:
        return false;
    }
}

typedef struct inspection {
    const kb_ttl_store *store, *fresh;
    kb_measure_fn measure;
    void *context;
} inspection;

/* `place` may be any address, aligned or not. */
static bool is_block(const inspection *look, const void *place, kb_block_kind kind,
                     uint64_t least_size) {
    const size_t size = look->measure(look->context, place);
    const kb_block *block = place;
    return size >= least_size && block->size == size && block->kind == kind;
}

static bool is_table(const inspection *look, const void *contents, kb_block_kind kind,
                     uint64_t least_size) {
    return is_block(look, kb_block_of(contents), kind, sizeof(kb_table_block) + least_size);
}

static bool is_sound_record(const inspection *look, const kb_record *record, size_t slot_size) {
    if (sizeof *record + kb_body_size(record->header) > slot_size) {
        return false;
    }
    if (!kb_is_spilled(record)) {
        return true;
    }
    const kb_spill *spill = kb_spill_of(look->store, record);
    return is_block(look, spill, KB_SPILL, sizeof *spill) && spill->key_size <= KB_MAX_KEY_SIZE &&
           spill->value_size <= KB_MAX_VALUE_SIZE &&
           sizeof *spill + kb_pair_size(spill->key_size, spill->value_size) <= spill->block.size;
}

static bool is_sound_slab(const inspection *look, const kb_slab *slab, kb_link link) {
    const kb_slabs *slabs = &look->store->table.slabs;
    const size_t slot_size = (size_t)slab->slot_words * KB_WORD;
    if (slab->size_class == 0 || slab->size_class >= KB_SIZE_CLASSES ||
        slab->slot_words != kb_slot_words_of(slab->size_class) ||
        slab->capacity * slot_size > KB_MAX_SLAB_SIZE ||
        slab->carved_words % slab->slot_words != 0 ||
        slab->carved_words / slab->slot_words > slab->capacity ||
        !is_table(look, kb_follow(slabs, link), KB_SLAB, slab->capacity * slot_size)) {
        return false;
    }
    for (uint32_t offset = 0; offset < slab->carved_words; offset += slab->slot_words) {
        const kb_record *record = kb_record_in(slabs, link, offset);
        if (!record->header.vacant && !is_sound_record(look, record, slot_size)) {
            return false;
        }
    }
    return true;
}

static bool has_sound_slabs(const inspection *look) {
    const kb_slabs *slabs = &look->store->table.slabs;
    const kb_link *links = kb_slab_links(slabs);
    if (slabs->table == 0) {
        return true;
    }
    if (!is_table(look, links, KB_SLAB_TABLE, sizeof(uint64_t) + sizeof(kb_slab))) {
        return false;
    }
    for (uint32_t number = 0; number < kb_slab_table_size(links); number++) {
        if (links[number] != 0 &&
            !is_sound_slab(look, &kb_slab_table_info(links)[number], links[number])) {
            return false;
        }
    }
    return true;
}

/* Each entry must be covered by a segment that a rebuild will meet at or before it. */
static bool is_sound_directory(const inspection *look, const kb_link *directory, uint32_t mask) {
    const kb_index *index = &look->store->table.index;
    const kb_group *first = kb_follow(index, directory[0]);
    for (uint32_t at = 0; at <= mask; at++) {
        const kb_group *segment = kb_follow(index, directory[at]);
        if (!is_table(look, segment, KB_SEGMENT, UINT64_C(2) * KB_GROUP_BYTES) ||
            kb_contents_size(segment) != kb_contents_size(first) ||
            kb_segment_depth(segment) > KB_MAX_DEPTH) {
            return false;
        }
        const uint32_t within = (UINT32_C(1) << kb_segment_depth(segment)) - 1;
        const uint32_t bits = kb_segment_bits(segment);
        if (within > mask || (at & within) != bits) {
            return false;
        }
        const kb_group *named = kb_follow(index, directory[bits]);
        if (kb_segment_depth(named) > kb_segment_depth(segment)) {
            return false;
        }
    }
    const size_t groups = kb_contents_size(first) / KB_GROUP_BYTES;
    const size_t max_groups = look->fresh->table.index.max_groups;
    return groups < max_groups * 2 && (mask == 0 || groups >= max_groups);
}

static bool has_sound_index(const inspection *look) {
    const kb_index *index = &look->store->table.index;
    const kb_link *directory = kb_index_directory(index);
    if (directory == &index->only) {
        return kb_follow(index, index->only) == &index->no_segment.group ||
               is_sound_directory(look, directory, 0);
    }
    if (!is_table(look, directory, KB_DIRECTORY, 0)) {
        return false;
    }
    const uint32_t mask = kb_block_of(directory)->number;
    return mask != 0 && (mask & (mask + 1)) == 0 &&
           mask < kb_contents_size(directory) / sizeof *directory &&
           is_sound_directory(look, directory, mask);
}

static bool has_sound_tracker(const inspection *look) {
    const kb_tracker *tracker = &look->store->tracker;
    const kb_pages *pages = &tracker->pages;
    const size_t slots_size = kb_policy_of(&look->fresh->tracker)->slots_size;
    if (tracker->slots != 0
            ? !is_table(look, kb_follow(tracker, tracker->slots), KB_WHEEL_SLOTS, slots_size)
            : slots_size != 0 && pages->table != 0) {
        return false;
    }
    if (pages->table != 0 &&
        !is_table(look, kb_pages_links(pages), KB_TRACKER_PAGE_TABLE, sizeof(kb_link))) {
        return false;
    }
    for (uint32_t number = 0; number < kb_pages_capacity(pages); number++) {
        const uint32_t *page = kb_page_at(pages, number);
        if (kb_pages_links(pages)[number] != 0 &&
            !(is_table(look, page, KB_TRACKER_PAGE, KB_PAGE_SIZE) &&
              kb_block_of(page)->number == number &&
              (number == 0 || kb_pages_links(pages)[number - 1] != 0))) {
            return false;
        }
    }
    return true;
}

bool kb_store_is_sound(const kb_ttl_store *store, const kb_ttl_store *fresh, kb_measure_fn measure,
                       void *context) {
    const inspection look = {store, fresh, measure, context};
    unsigned char is_clearing = 0; /* a bool that is neither cannot be read as one */
    memcpy(&is_clearing, &store->is_clearing, 1);
    return is_clearing == 1 || (is_clearing == 0 && has_sound_slabs(&look) &&
                                has_sound_index(&look) && has_sound_tracker(&look));
}

/* It changes no byte that it keeps, so it too can be cut short. */
void kb_store_restart(kb_ttl_store *store, const kb_ttl_store *fresh) {
    kb_ttl_store restarted = *fresh;
    restarted.is_clearing = store->is_clearing;
    restarted.table.slabs.table = store->table.slabs.table;
    restarted.table.index.only = store->table.index.only;
    restarted.table.index.shape.directory = store->table.index.shape.directory;
    restarted.tracker.slots = store->tracker.slots;
    restarted.tracker.pages.table = store->tracker.pages.table;
    restarted.puts = store->puts;
    restarted.refused = store->refused;
    restarted.compaction_work = store->compaction_work;
    restarted.tracker.examined = store->tracker.examined;
    restarted.tracker.rounds = store->tracker.rounds;
    restarted.eviction.avoidable_misses = store->eviction.avoidable_misses;
    memcpy(restarted.exits, store->exits, sizeof store->exits);
    *store = restarted;
}
