#include "ttl/expiry/wheel.h"

#include "core/random.h"

static uint32_t *word(const kb_wheel *wheel, uint32_t position) {
    return kb_pages_word(wheel->pages, position);
}

static uint32_t chunk_of(uint32_t position) {
    return position - position % KB_CHUNK_WORDS;
}

/* Sets one link of a chunk, which may be KB_NONE. */
static void set_link(const kb_wheel *wheel, uint32_t chunk, uint32_t link, uint32_t target) {
    if (chunk != KB_NONE) {
        word(wheel, chunk)[link] = target;
    }
}

static void free_chunk(kb_wheel *wheel, uint32_t chunk) {
    uint32_t *words = word(wheel, chunk);
    words[0] = KB_NONE;
    words[KB_CHUNK_PREVIOUS] = KB_NONE;
    words[KB_CHUNK_NEXT] = wheel->first_free;
    set_link(wheel, wheel->first_free, KB_CHUNK_PREVIOUS, chunk);
    wheel->first_free = chunk;
}

static uint32_t claim_chunk(kb_wheel *wheel, uint32_t chunk) {
    const uint32_t *words = word(wheel, chunk);
    set_link(wheel, words[KB_CHUNK_PREVIOUS], KB_CHUNK_NEXT, words[KB_CHUNK_NEXT]);
    set_link(wheel, words[KB_CHUNK_NEXT], KB_CHUNK_PREVIOUS, words[KB_CHUNK_PREVIOUS]);
    if (wheel->first_free == chunk) {
        wheel->first_free = words[KB_CHUNK_NEXT];
    }
    return chunk;
}

void kb_wheel_start(kb_wheel *wheel, kb_pages *pages, const kb_slabs *slabs) {
    *wheel = (kb_wheel){.wake = UINT64_MAX, .pages = pages, .slabs = slabs, .first_free = KB_NONE};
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
    return slot_for(record->level, kb_to_wheel_time(record->deadline));
}

/* Starts a new last chunk, and returns its first position. */
static KAPASITE_NOINLINE uint32_t extend(kb_wheel *wheel, uint32_t slot) {
    const kb_wheel_slot *chain = &wheel->slots[slot];
    const uint32_t previous = chain->count == 0 ? KB_NONE : chunk_of(chain->last);
    const uint32_t chunk = claim_chunk(wheel, wheel->first_free);
    set_link(wheel, chunk, KB_CHUNK_PREVIOUS, previous);
    set_link(wheel, chunk, KB_CHUNK_NEXT, KB_NONE);
    set_link(wheel, previous, KB_CHUNK_NEXT, chunk);
    wheel->slots_in_use[slot / KB_LEVEL_SLOTS] |= UINT64_C(1) << slot % KB_LEVEL_SLOTS;
    wheel->levels_in_use |= UINT32_C(1) << slot / KB_LEVEL_SLOTS;
    return chunk;
}

static void mark_unused(kb_wheel *wheel, uint32_t slot) {
    const uint32_t level = slot / KB_LEVEL_SLOTS;
    wheel->slots_in_use[level] &= ~(UINT64_C(1) << slot % KB_LEVEL_SLOTS);
    if (wheel->slots_in_use[level] == 0) {
        wheel->levels_in_use &= ~(UINT32_C(1) << level);
    }
}

/* Frees the last chunk, which has just been emptied. */
static KAPASITE_NOINLINE void shorten(kb_wheel *wheel, uint32_t slot, uint32_t chunk) {
    const uint32_t previous = word(wheel, chunk)[KB_CHUNK_PREVIOUS];
    free_chunk(wheel, chunk);
    if (previous == KB_NONE) {
        mark_unused(wheel, slot);
        return;
    }
    uint32_t *words = word(wheel, previous);
    words[KB_CHUNK_NEXT] = KB_NONE;
    wheel->slots[slot].last = previous + KB_CHUNK_REFS - 1;
    if (words[KB_CHUNK_PREVIOUS] != KB_NONE) {
        KAPASITE_PREFETCH(word(wheel, words[KB_CHUNK_PREVIOUS]));
    }
}

static inline kb_ref pop(kb_wheel *wheel, uint32_t slot) {
    kb_wheel_slot *chain = &wheel->slots[slot];
    const uint32_t position = chain->last--;
    const kb_ref ref = *word(wheel, position);
    chain->count--;
    if (position % KB_CHUNK_WORDS == 0) {
        shorten(wheel, slot, position);
    }
    return ref;
}

static void move_cursor(kb_wheel *wheel, int64_t now) {
    wheel->cursor = kapasite_max(wheel->cursor, kapasite_min(kb_to_wheel_time(now), wheel->wake));
}

void kb_wheel_file(kb_wheel *wheel, kb_slot entry, int64_t now) {
    move_cursor(wheel, now);
    const kb_wheel_time deadline = kb_to_wheel_time(entry.record->deadline);
    const uint32_t level = level_for(wheel->cursor, deadline);
    const uint32_t slot = slot_for(level, deadline);
    kb_wheel_slot *chain = &wheel->slots[slot];
    const bool has_room = chain->count != 0 && chain->last % KB_CHUNK_WORDS < KB_CHUNK_REFS - 1;
    const uint32_t position = has_room ? chain->last + 1 : extend(wheel, slot);
    *chain = (kb_wheel_slot){position, chain->count + 1};
    *word(wheel, position) = entry.ref;
    entry.record->position = position;
    entry.record->level = level & 0xf;
    wheel->wake = kapasite_min(wheel->wake, deadline & (UINT64_MAX << level * KB_LEVEL_BITS));
}

void kb_wheel_unfile(kb_wheel *wheel, const kb_record *record) {
    const uint32_t slot = slot_of(record);
    const uint32_t gap = record->position;
    const bool was_last = wheel->slots[slot].last == gap;
    const kb_ref moved = pop(wheel, slot);
    if (!was_last) {
        *word(wheel, gap) = moved;
        kb_slabs_record(wheel->slabs, moved)->position = gap;
    }
}

kb_span kb_wheel_first_span(const kb_wheel *wheel, uint32_t level) {
    const uint32_t shift = level * KB_LEVEL_BITS;
    const uint64_t current = wheel->cursor >> shift;
    const uint64_t from_cursor = kapasite_rotate_left(wheel->slots_in_use[level], -current & 63);
    const kb_wheel_time begin = (current + kapasite_lowest_bit(from_cursor)) << shift;
    return (kb_span){slot_for(level, begin), begin, UINT64_C(1) << shift};
}

uint32_t kb_wheel_advance(kb_wheel *wheel, int64_t now) {
    const kb_wheel_time present = kb_to_wheel_time(now);
    uint32_t earliest = KB_NONE, wholly_due = KB_NONE;
    wheel->wake = UINT64_MAX;
    for (uint32_t levels = wheel->levels_in_use; levels != 0; levels &= levels - 1) {
        const kb_span span = kb_wheel_first_span(wheel, kapasite_lowest_bit(levels));
        if (span.begin < wheel->wake) {
            wheel->wake = span.begin;
            earliest = span.slot;
        }
        if (wholly_due == KB_NONE && span.begin + (span.width - 1) <= present) {
            wholly_due = span.slot;
        }
    }
    move_cursor(wheel, now);
    /* A slot with nothing but dead entries goes first: all the work on it frees memory. */
    return wholly_due != KB_NONE ? wholly_due : wheel->wake <= present ? earliest : KB_NONE;
}

uint32_t kb_wheel_drain(kb_wheel *wheel, uint32_t slot, kb_ref *refs, uint32_t most) {
    const uint32_t count = (uint32_t)kapasite_min(most, wheel->slots[slot].count);
    for (uint32_t i = 0; i < count; i++) {
        refs[i] = pop(wheel, slot);
        kb_slabs_prefetch(wheel->slabs, refs[i]);
    }
    return count;
}

/* At worst, every slot ends in a chunk that holds one reference. Time runs out before the top
 * level's slots do. */
uint64_t kb_wheel_capacity(uint32_t chunks) {
    const uint32_t top = KB_LEVELS - 1;
    const uint32_t slots = top * KB_LEVEL_SLOTS + (UINT32_C(1) << (64 - top * KB_LEVEL_BITS));
    return chunks <= slots ? chunks : slots + (uint64_t)(chunks - slots) * KB_CHUNK_REFS;
}

void kb_wheel_fill_pool(kb_wheel *wheel) {
    const uint32_t chunks = wheel->pages->count * KB_PAGE_CHUNKS;
    for (uint32_t chunk = chunks; chunk > wheel->chunks; chunk--) {
        free_chunk(wheel, (chunk - 1) * KB_CHUNK_WORDS);
    }
    wheel->chunks = chunks;
}

uint32_t kb_wheel_retire_chunk(kb_wheel *wheel) {
    const uint32_t from = --wheel->chunks * KB_CHUNK_WORDS;
    const uint32_t *words = word(wheel, from);
    if (words[0] == KB_NONE) {
        claim_chunk(wheel, from);
        return 0;
    }
    const uint32_t to = claim_chunk(wheel, wheel->first_free);
    memcpy(word(wheel, to), words, KB_CHUNK_WORDS * sizeof *words);
    set_link(wheel, words[KB_CHUNK_PREVIOUS], KB_CHUNK_NEXT, to);
    set_link(wheel, words[KB_CHUNK_NEXT], KB_CHUNK_PREVIOUS, to);

    uint32_t count = KB_CHUNK_REFS;
    if (words[KB_CHUNK_NEXT] == KB_NONE) {
        kb_wheel_slot *chain = &wheel->slots[slot_of(kb_slabs_record(wheel->slabs, words[0]))];
        count = chain->last - from + 1;
        chain->last = to + count - 1;
    }
    for (uint32_t i = 0; i < count; i++) {
        kb_slabs_record(wheel->slabs, words[i])->position = to + i;
    }
    return count;
}
