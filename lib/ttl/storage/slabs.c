#include "ttl/storage/slabs.h"

enum {
    MIN_SLAB_SIZE = 512,
    FIRST_TABLE_SIZE = 16,
    TABLE_ROW_SIZE = sizeof(uint64_t) + sizeof(kb_slab),
    LEAST_SPARSE_TABLE_BYTES = 8192,
    SPARSE_CANDIDATES = 4,
};

static size_t slot_size(const kb_slab *slab) {
    return (size_t)slab->slot_words * KB_WORD;
}

static void ring_append(kb_slabs *slabs, kb_ring ring, uint32_t *head, uint32_t number) {
    kb_slab *info = kb_slab_at(slabs, 0);
    if (*head == KB_NONE) {
        *head = number;
        info[number].links[ring].previous = number;
    }
    const uint32_t last = info[*head].links[ring].previous;
    info[number].links[ring].previous = last;
    info[last].links[ring].next = number;
    info[number].links[ring].next = *head;
    info[*head].links[ring].previous = number;
}

static void ring_remove(kb_slabs *slabs, kb_ring ring, uint32_t *head, uint32_t number) {
    kb_slab *info = kb_slab_at(slabs, 0);
    const uint32_t previous = info[number].links[ring].previous;
    const uint32_t next = info[number].links[ring].next;
    info[previous].links[ring].next = next;
    info[next].links[ring].previous = previous;
    if (*head == number) {
        *head = next == number ? KB_NONE : next;
    }
}

/* Under a cap, each class's part-filled slab must stay a small share of it. */
void kb_slabs_suit(kb_slabs *slabs, uint64_t memory_cap) {
    slabs->max_slab_size =
        (uint32_t)kapasite_max(MIN_SLAB_SIZE, kapasite_min(KB_MAX_SLAB_SIZE, memory_cap / 128));
}

/* A rebuild can itself be cut short, so the table's link is never away from its place. */
static void forget_all_but_table(kb_slabs *slabs, uint64_t memory_cap) {
    memset((unsigned char *)slabs + sizeof slabs->table, 0, sizeof *slabs - sizeof slabs->table);
    slabs->first_unused = slabs->hand.slab = slabs->lookahead.slab = KB_NONE;
    kb_slabs_suit(slabs, memory_cap);
    for (size_t size_class = 0; size_class < KB_SIZE_CLASSES; size_class++) {
        slabs->classes[size_class].first_vacant = KB_NONE;
    }
}

void kb_slabs_start(kb_slabs *slabs, uint64_t memory_cap) {
    slabs->table = 0;
    forget_all_but_table(slabs, memory_cap);
}

void kb_slabs_drop_table(kb_slabs *slabs, kb_memory *memory) {
    KAPASITE_ASSERT(slabs->count == 0);
    kb_drop_table(memory, slabs, &slabs->table);
    kb_slabs_start(slabs, memory->bytes.limit);
}

void kb_slabs_follow_table(kb_slabs *slabs) {
    slabs->table_size = kb_slab_table_size(kb_slab_links(slabs));
    slabs->info = kb_link_to(slabs, kb_slab_table_info(kb_slab_links(slabs)));
}

static void use_slab_table(kb_slabs *slabs, kb_memory *memory, kb_link *table) {
    kb_link *old = slabs->table != 0 ? kb_slab_links(slabs) : NULL;
    memset(table, 0, kb_slab_table_size(table) * sizeof *table);
    if (old != NULL) {
        memcpy(table, old, slabs->numbered * sizeof *table);
        memcpy(kb_slab_table_info(table), kb_slab_at(slabs, 0), slabs->numbered * sizeof(kb_slab));
    }
    kb_set_link(&slabs->table, kb_link_to(slabs, table));
    kb_slabs_follow_table(slabs);
    if (old != NULL) {
        kb_give_back_table(memory, old);
    }
}

static kapasite_status grow_table(kb_slabs *slabs, kb_memory *memory) {
    if (slabs->table_size == KB_MAX_SLABS) {
        return KAPASITE_ERR_LIMIT;
    }
    const size_t size = slabs->table_size == 0 ? FIRST_TABLE_SIZE : (size_t)slabs->table_size * 2;
    kapasite_status status = KAPASITE_OK;
    kb_link *table = kb_take_table(memory, KB_SLAB_TABLE, 0, size * TABLE_ROW_SIZE, &status);
    if (table != NULL) {
        use_slab_table(slabs, memory, table);
    }
    return status;
}

bool kb_slabs_halve_table(kb_slabs *slabs, kb_memory *memory) {
    KAPASITE_ASSERT(slabs->numbered <= slabs->table_size / 2);
    kb_link *table = kb_take_smaller_table(memory, KB_SLAB_TABLE,
                                           (size_t)slabs->table_size / 2 * TABLE_ROW_SIZE);
    if (table != NULL) {
        use_slab_table(slabs, memory, table);
    }
    return table != NULL;
}

static void mark_number_unused(kb_slabs *slabs, uint32_t number) {
    *kb_slab_at(slabs, number) = (kb_slab){.first_turn = UINT64_MAX};
    ring_append(slabs, KB_RING_AGE, &slabs->first_unused, number);
    slabs->first_unused = number;
    slabs->lowest_unused = (uint32_t)kapasite_min(slabs->lowest_unused, number);
}

/* Counts a slab in, as the youngest. */
static void enlist_slab(kb_slabs *slabs, uint32_t number) {
    const kb_slab *slab = kb_slab_at(slabs, number);
    kb_size_class *sized = &slabs->classes[slab->size_class];
    slabs->count++;
    sized->slots += slab->capacity;
    sized->used += slab->used;
    slabs->slot_bytes += slab->capacity * slot_size(slab);
    slabs->used_bytes += slab->used * slot_size(slab);
    if (slab->used < slab->capacity) {
        ring_append(slabs, KB_RING_VACANCY, &sized->first_vacant, number);
    }
    ring_append(slabs, KB_RING_AGE, &slabs->hand.slab, number);
    if (slabs->lookahead.slab == KB_NONE) {
        slabs->lookahead.slab = number;
    }
}

static void delist_slab(kb_slabs *slabs, uint32_t number) {
    const kb_slab *slab = kb_slab_at(slabs, number);
    kb_size_class *sized = &slabs->classes[slab->size_class];
    slabs->count--;
    sized->slots -= slab->capacity;
    sized->used -= slab->used;
    slabs->slot_bytes -= slab->capacity * slot_size(slab);
    slabs->used_bytes -= slab->used * slot_size(slab);
    if (slab->used < slab->capacity) {
        ring_remove(slabs, KB_RING_VACANCY, &sized->first_vacant, number);
    }
    if (slabs->hand.slab == number) {
        slabs->hand.offset = 0;
    }
    ring_remove(slabs, KB_RING_AGE, &slabs->hand.slab, number);
    if (slabs->lookahead.slab == number) {
        const uint32_t next = slab->links[KB_RING_AGE].next;
        slabs->lookahead = (kb_slab_cursor){.slab = next != number ? next : KB_NONE};
    }
}

/* A quarter of what the class holds, so that the unused end is never a large share. */
static uint16_t next_capacity(const kb_slabs *slabs, uint32_t size_class) {
    const uint64_t size = (uint64_t)kb_slot_words_of(size_class) * KB_WORD;
    const uint64_t wanted =
        kapasite_max(MIN_SLAB_SIZE, slabs->classes[size_class].slots * size / 4);
    const uint64_t most = slabs->max_slab_size - sizeof(kb_table_block);
    return (uint16_t)kapasite_max(1, kapasite_min(wanted, most) / size);
}

static kapasite_status add_slab(kb_slabs *slabs, kb_memory *memory, uint32_t size_class) {
    kapasite_status status = KAPASITE_OK;
    if (slabs->first_unused == KB_NONE && slabs->numbered == slabs->table_size) {
        status = grow_table(slabs, memory);
    }
    if (status != KAPASITE_OK) {
        return status;
    }
    const kb_slab slab = {
        .first_turn = UINT64_MAX,
        .slot_words = (uint16_t)kb_slot_words_of(size_class),
        .capacity = next_capacity(slabs, size_class),
        .first_vacancy = KB_NO_VACANCY,
        .size_class = (uint16_t)size_class,
    };
    const bool is_new = slabs->first_unused == KB_NONE;
    const uint32_t number = is_new ? slabs->numbered : slabs->first_unused;
    void *slots = kb_take_table(memory, KB_SLAB, number, slab.capacity * slot_size(&slab), &status);
    if (slots == NULL) {
        return status;
    }
    if (is_new) {
        slabs->numbered++;
    } else {
        ring_remove(slabs, KB_RING_AGE, &slabs->first_unused, number);
    }
    *kb_slab_at(slabs, number) = slab;
    kb_set_link(&kb_slab_links(slabs)[number], kb_link_to(slabs, slots));
    enlist_slab(slabs, number);
    return KAPASITE_OK;
}

static KAPASITE_NOINLINE void free_slab(kb_slabs *slabs, kb_memory *memory, uint32_t number) {
    delist_slab(slabs, number);
    kb_drop_table(memory, slabs, &kb_slab_links(slabs)[number]);
    mark_number_unused(slabs, number);
}

static kb_slot take_from(kb_slabs *slabs, uint32_t number) {
    kb_slab *slab = kb_slab_at(slabs, number);
    const bool reused = slab->first_vacancy != KB_NO_VACANCY;
    const uint32_t offset = reused ? slab->first_vacancy : slab->carved_words;
    const kb_slot slot = kb_slabs_slot(slabs, number << KB_OFFSET_BITS | offset);
    kb_record_reset(slot.record, reused && kb_record_is_queued(slot.record));
    if (reused) {
        slab->first_vacancy = (uint16_t)slot.record->position;
    } else {
        slab->carved_words = (uint16_t)(offset + slab->slot_words);
    }
    return slot;
}

bool kb_slabs_take_vacancy(kb_slabs *slabs, uint32_t size_class, kb_slot *slot) {
    kb_size_class *sized = &slabs->classes[size_class];
    const uint32_t number = sized->first_vacant;
    if (number == KB_NONE) {
        return false;
    }
    kb_slab *slab = kb_slab_at(slabs, number);
    *slot = take_from(slabs, number);
    sized->used++;
    slabs->used_bytes += slot_size(slab);
    if (++slab->used == slab->capacity) {
        ring_remove(slabs, KB_RING_VACANCY, &sized->first_vacant, number);
    }
    return true;
}

kapasite_status kb_slabs_take(kb_slabs *slabs, kb_memory *memory, uint32_t size_class,
                              kb_slot *slot) {
    const kapasite_status status = slabs->classes[size_class].first_vacant == KB_NONE
                                       ? add_slab(slabs, memory, size_class)
                                       : KAPASITE_OK;
    if (status == KAPASITE_OK) {
        (void)kb_slabs_take_vacancy(slabs, size_class, slot);
    }
    return status;
}

void kb_slabs_give_back(kb_slabs *slabs, kb_memory *memory, kb_slot slot) {
    const uint32_t number = slot.ref >> KB_OFFSET_BITS;
    kb_slab *slab = kb_slab_at(slabs, number);
    kb_size_class *sized = &slabs->classes[slab->size_class];
    kb_record_set_vacant(slot.record, true);
    slot.record->position = slab->first_vacancy;
    slab->first_vacancy = slot.ref & KB_OFFSET_MASK;
    sized->used--;
    slabs->used_bytes -= slot_size(slab);
    if (slab->used == slab->capacity) {
        ring_append(slabs, KB_RING_VACANCY, &sized->first_vacant, number);
        sized->first_vacant = number;
    }
    if (--slab->used == 0) {
        free_slab(slabs, memory, number);
    }
}

kb_slot kb_slabs_walk_slab(const kb_slabs *slabs, kb_slab_cursor *cursor) {
    const kb_slab *slab = kb_slab_at(slabs, cursor->slab);
    while (cursor->offset < slab->carved_words) {
        const kb_slot slot = kb_slabs_slot(slabs, cursor->slab << KB_OFFSET_BITS | cursor->offset);
        cursor->offset += slab->slot_words;
        if (!slot.record->header.vacant) {
            return slot;
        }
    }
    return KB_NO_SLOT;
}

kb_slot kb_slabs_walk(const kb_slabs *slabs, kb_slab_cursor *cursor) {
    while (cursor->slab < slabs->numbered) {
        const kb_slot slot = kb_slabs_walk_slab(slabs, cursor);
        if (slot.record != NULL) {
            return slot;
        }
        *cursor = (kb_slab_cursor){.slab = cursor->slab + 1};
    }
    return KB_NO_SLOT;
}

kb_slot kb_slabs_walk_ring(const kb_slabs *slabs, kb_slab_cursor *cursor) {
    for (;;) {
        const kb_slot slot = kb_slabs_walk_slab(slabs, cursor);
        if (slot.record != NULL) {
            return slot;
        }
        *cursor =
            (kb_slab_cursor){.slab = kb_slab_at(slabs, cursor->slab)->links[KB_RING_AGE].next};
    }
}

/* The least used of the slabs at the back of the ring, where new records come last. */
static uint32_t sparse_slab_of(const kb_slabs *slabs, const kb_size_class *sized) {
    uint32_t best = KB_NONE;
    uint32_t number = sized->first_vacant;
    for (uint32_t tried = 0; tried < SPARSE_CANDIDATES; tried++) {
        number = kb_slab_at(slabs, number)->links[KB_RING_VACANCY].previous;
        const kb_slab *slab = kb_slab_at(slabs, number);
        const bool fits_elsewhere = slab->capacity <= sized->slots - sized->used;
        if (fits_elsewhere && (best == KB_NONE || slab->used < kb_slab_at(slabs, best)->used)) {
            best = number;
        }
    }
    return best;
}

uint32_t kb_slabs_find_sparse(const kb_slabs *slabs) {
    uint32_t best = KB_NONE;
    uint64_t most_vacant_words = 0;
    for (uint32_t size_class = 0; size_class < KB_SIZE_CLASSES; size_class++) {
        const kb_size_class *sized = &slabs->classes[size_class];
        const uint64_t words =
            (uint64_t)(sized->slots - sized->used) * kb_slot_words_of(size_class);
        const uint32_t number = words > most_vacant_words ? sparse_slab_of(slabs, sized) : KB_NONE;
        if (number != KB_NONE) {
            best = number;
            most_vacant_words = words;
        }
    }
    return best;
}

void kb_slabs_shun(kb_slabs *slabs, uint32_t number) {
    uint32_t *head = &slabs->classes[kb_slab_at(slabs, number)->size_class].first_vacant;
    ring_remove(slabs, KB_RING_VACANCY, head, number);
    ring_append(slabs, KB_RING_VACANCY, head, number);
}

bool kb_slabs_table_is_sparse(const kb_slabs *slabs) {
    const uint64_t bytes = (uint64_t)slabs->table_size * TABLE_ROW_SIZE;
    return slabs->count < slabs->table_size / 4 && bytes >= LEAST_SPARSE_TABLE_BYTES &&
           bytes > slabs->slot_bytes / 64;
}

/* For a while two numbers lead to the slab. Its block says which is its own. */
uint32_t kb_slabs_free_last_number(kb_slabs *slabs) {
    kb_link *links = kb_slab_links(slabs);
    const uint32_t last = slabs->numbered - 1;
    if (links[last] == 0) {
        ring_remove(slabs, KB_RING_AGE, &slabs->first_unused, last);
        slabs->numbered--;
        return KB_NONE;
    }
    kb_table_block *block = kb_block_of(kb_follow(slabs, links[last]));
    if (block->number != last) {
        kb_set_link(&links[last], 0);
        slabs->numbered--;
        return KB_NONE;
    }
    while (links[slabs->lowest_unused] != 0) {
        slabs->lowest_unused++;
    }
    const uint32_t number = slabs->lowest_unused;
    KAPASITE_ASSERT(number < last);
    ring_remove(slabs, KB_RING_AGE, &slabs->first_unused, number);
    delist_slab(slabs, last);
    *kb_slab_at(slabs, number) = *kb_slab_at(slabs, last);
    kb_slab_at(slabs, number)->first_turn = kb_slab_at(slabs, last)->first_turn = UINT64_MAX;
    enlist_slab(slabs, number);
    kb_set_link(&links[number], links[last]);
    block->number = number;
    return number;
}

static void recount_slab(kb_slabs *slabs, uint32_t number) {
    kb_slab *slab = kb_slab_at(slabs, number);
    slab->used = 0;
    slab->first_vacancy = KB_NO_VACANCY;
    slab->first_turn = UINT64_MAX;
    for (uint32_t offset = 0; offset < slab->carved_words; offset += slab->slot_words) {
        kb_record *record = kb_slabs_record(slabs, number << KB_OFFSET_BITS | offset);
        if (record->header.vacant) {
            kb_record_reset(record, false);
            record->position = slab->first_vacancy;
            slab->first_vacancy = (uint16_t)offset;
        } else {
            slab->used++;
        }
    }
}

void kb_slabs_rebuild(kb_slabs *slabs, uint64_t memory_cap) {
    forget_all_but_table(slabs, memory_cap);
    if (slabs->table == 0) {
        return;
    }
    kb_slabs_follow_table(slabs);
    kb_link *links = kb_slab_links(slabs);
    for (uint32_t number = 0; number < slabs->table_size; number++) {
        if (links[number] == 0) {
            continue;
        }
        recount_slab(slabs, number);
        if (kb_block_of(kb_follow(slabs, links[number]))->number != number ||
            kb_slab_at(slabs, number)->used == 0) {
            kb_set_link(&links[number], 0);
            continue;
        }
        enlist_slab(slabs, number);
        slabs->numbered = number + 1;
    }
    for (uint32_t number = 0; number < slabs->numbered; number++) {
        if (links[number] == 0) {
            mark_number_unused(slabs, number);
        }
    }
}
