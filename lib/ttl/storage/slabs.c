#include "ttl/storage/slabs.h"

enum {
    MIN_SLAB_SIZE = 512,
    FIRST_TABLE_SIZE = 16,
    TABLE_ROW_SIZE = sizeof(unsigned char *) + sizeof(kb_slab),
    SPARSE_CANDIDATES = 4,
};

/* The inverse of kb_size_class_for(). */
static uint32_t slot_words_of(uint32_t size_class) {
    return size_class < 16 ? size_class + 1 : (size_class % 8 + 9) << (size_class / 8 - 1);
}

static size_t slot_size(const kb_slab *slab) {
    return (size_t)slab->slot_words * KB_WORD;
}

static void ring_append(kb_slabs *slabs, kb_ring ring, uint32_t *head, uint32_t number) {
    kb_slab *info = slabs->info;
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
    kb_slab *info = slabs->info;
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
    slabs->max_slab_size = (uint32_t)kapasite_min(KB_MAX_SLAB_SIZE, memory_cap / 128);
}

void kb_slabs_start(kb_slabs *slabs, uint64_t memory_cap) {
    *slabs = (kb_slabs){
        .first_unused = KB_NONE,
        .hand = {.slab = KB_NONE},
        .scout = {.slab = KB_NONE},
    };
    kb_slabs_suit(slabs, memory_cap);
    for (size_t size_class = 0; size_class < KB_SIZE_CLASSES; size_class++) {
        slabs->classes[size_class].first_vacant = KB_NONE;
    }
}

size_t kb_slabs_table_bytes(const kb_slabs *slabs) {
    return (size_t)slabs->table_size * TABLE_ROW_SIZE;
}

void kb_slabs_drop_table(kb_slabs *slabs, kb_memory *memory) {
    kb_memory_give_back(memory, slabs->bases, kb_slabs_table_bytes(slabs));
    kb_slabs_start(slabs, memory->bytes.limit);
}

static kapasite_status grow_table(kb_slabs *slabs, kb_memory *memory) {
    if (slabs->table_size == KB_MAX_SLABS) {
        return KAPASITE_ERR_LIMIT;
    }
    const size_t old_size = slabs->table_size;
    const size_t size = old_size == 0 ? FIRST_TABLE_SIZE : old_size * 2;
    kapasite_status status = KAPASITE_OK;
    unsigned char **bases = kb_memory_resize(memory, slabs->bases, old_size * TABLE_ROW_SIZE,
                                             size * TABLE_ROW_SIZE, &status);
    if (bases != NULL) {
        slabs->bases = bases;
        slabs->info = memmove(bases + size, bases + old_size, old_size * sizeof(kb_slab));
        slabs->table_size = (uint32_t)size;
    }
    return status;
}

static uint32_t take_number(kb_slabs *slabs) {
    const uint32_t number = slabs->first_unused;
    if (number == KB_NONE) {
        return slabs->numbered++;
    }
    slabs->first_unused = slabs->info[number].links[KB_RING_AGE].next;
    return number;
}

/* A quarter of what the class holds, so that the unused end is never a large share. */
static uint16_t next_capacity(const kb_slabs *slabs, uint32_t size_class) {
    const uint64_t size = (uint64_t)slot_words_of(size_class) * KB_WORD;
    const uint64_t wanted =
        kapasite_max(MIN_SLAB_SIZE, slabs->classes[size_class].slots * size / 4);
    return (uint16_t)kapasite_max(1, kapasite_min(wanted, slabs->max_slab_size) / size);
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
        .slot_words = (uint16_t)slot_words_of(size_class),
        .capacity = next_capacity(slabs, size_class),
        .first_vacancy = KB_NO_VACANCY,
        .size_class = (uint16_t)size_class,
    };
    unsigned char *base = kb_memory_take(memory, slab.capacity * slot_size(&slab), &status);
    if (base != NULL) {
        const uint32_t number = take_number(slabs);
        slabs->bases[number] = base;
        slabs->info[number] = slab;
        slabs->classes[size_class].slots += slab.capacity;
        slabs->slot_bytes += slab.capacity * slot_size(&slab);
        ring_append(slabs, KB_RING_VACANCY, &slabs->classes[size_class].first_vacant, number);
        ring_append(slabs, KB_RING_AGE, &slabs->hand.slab, number);
        slabs->scout.slab = slabs->scout.slab != KB_NONE ? slabs->scout.slab : number;
    }
    return status;
}

static KAPASITE_NOINLINE void free_slab(kb_slabs *slabs, kb_memory *memory, uint32_t number) {
    kb_slab *slab = &slabs->info[number];
    kb_size_class *size_class = &slabs->classes[slab->size_class];
    const size_t size = slab->capacity * slot_size(slab);
    if (slabs->hand.slab == number) {
        slabs->hand.offset = 0;
    }
    ring_remove(slabs, KB_RING_VACANCY, &size_class->first_vacant, number);
    ring_remove(slabs, KB_RING_AGE, &slabs->hand.slab, number);
    if (slabs->scout.slab == number) {
        const uint32_t next = slab->links[KB_RING_AGE].next;
        slabs->scout = (kb_slab_cursor){.slab = next != number ? next : KB_NONE};
    }
    size_class->slots -= slab->capacity;
    slabs->slot_bytes -= size;
    *slab = (kb_slab){.links[KB_RING_AGE].next = slabs->first_unused, .first_turn = UINT64_MAX};
    slabs->first_unused = number;
    kb_memory_give_back(memory, slabs->bases[number], size);
}

static kb_slot take_from(kb_slabs *slabs, uint32_t number) {
    kb_slab *slab = &slabs->info[number];
    const bool reused = slab->first_vacancy != KB_NO_VACANCY;
    const uint32_t offset = reused ? slab->first_vacancy : slab->carved_words;
    const kb_slot slot = kb_slabs_slot(slabs, number << KB_OFFSET_BITS | offset);
    if (reused) {
        slab->first_vacancy = (uint16_t)slot.record->position;
    } else {
        slab->carved_words = (uint16_t)(offset + slab->slot_words);
    }
    kb_record_reset(slot.record, reused && kb_record_is_in_line(slot.record));
    return slot;
}

bool kb_slabs_take_vacancy(kb_slabs *slabs, uint32_t size_class, kb_slot *slot) {
    kb_size_class *sized = &slabs->classes[size_class];
    const uint32_t number = sized->first_vacant;
    if (number == KB_NONE) {
        return false;
    }
    kb_slab *slab = &slabs->info[number];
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
    kb_slab *slab = &slabs->info[number];
    kb_size_class *sized = &slabs->classes[slab->size_class];
    slot.record->vacant = true;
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
    const kb_slab *slab = &slabs->info[cursor->slab];
    while (cursor->offset < slab->carved_words) {
        const kb_slot slot = kb_slabs_slot(slabs, cursor->slab << KB_OFFSET_BITS | cursor->offset);
        cursor->offset += slab->slot_words;
        if (!slot.record->vacant) {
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
        *cursor = (kb_slab_cursor){.slab = slabs->info[cursor->slab].links[KB_RING_AGE].next};
    }
}

/* The least used of the slabs at the back of the ring, where new records come last. */
static uint32_t sparse_slab_of(const kb_slabs *slabs, const kb_size_class *sized) {
    uint32_t best = KB_NONE;
    uint32_t number = sized->first_vacant;
    for (uint32_t tried = 0; tried < SPARSE_CANDIDATES; tried++) {
        number = slabs->info[number].links[KB_RING_VACANCY].previous;
        const kb_slab *slab = &slabs->info[number];
        const bool fits_elsewhere = slab->capacity <= sized->slots - sized->used;
        if (fits_elsewhere && (best == KB_NONE || slab->used < slabs->info[best].used)) {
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
        const uint64_t words = (uint64_t)(sized->slots - sized->used) * slot_words_of(size_class);
        const uint32_t number = words > most_vacant_words ? sparse_slab_of(slabs, sized) : KB_NONE;
        if (number != KB_NONE) {
            best = number;
            most_vacant_words = words;
        }
    }
    return best;
}

void kb_slabs_shun(kb_slabs *slabs, uint32_t number) {
    uint32_t *head = &slabs->classes[slabs->info[number].size_class].first_vacant;
    ring_remove(slabs, KB_RING_VACANCY, head, number);
    ring_append(slabs, KB_RING_VACANCY, head, number);
}
