#include "ttl/invariants.h"

#include "support/test.h"
#include "ttl/expiry/wheel.h"
#include "ttl/life.h"

typedef struct totals {
    uint64_t entries, expiring, positions_end, charged, bytes, slabs, slabs_with_vacancy,
        refs_in_line;
    uint64_t slots[KB_SIZE_CLASSES], used[KB_SIZE_CLASSES];
} totals;

static void check_record(const kb_ttl_store *store, kb_slot entry, totals *sum) {
    kb_record *record = entry.record;
    const kb_body body = kb_record_body(record);
    const size_t size = kb_body_size(body.key_size, body.value_size, record->has_charge);
    require(record->spilled == kb_spills_want(&store->spills, size));
    require(kb_slab_of(&store->slabs, entry.ref)->size_class ==
            kb_size_class_for(kb_record_size(size, record->spilled)));
    if (record->spilled) {
        require(kb_record_spill(record)->size == sizeof(kb_spill) + size);
        require(kb_record_spill(record)->size <= store->spills.largest);
        sum->bytes += sizeof(kb_spill) + size;
    }
    sum->expiring += kb_record_expires(record) && store->tracker.pages.count != 0;
    if (kb_record_expires(record) && store->config.expiry <= KB_EXPIRY_SAMPLED) {
        require(*kb_pages_word(&store->tracker.pages, record->position) == entry.ref);
        sum->positions_end = kapasite_max(sum->positions_end, record->position + 1);
    }
    sum->entries++;
    sum->charged += kb_charge_of(store, record);
}

static void check_slab(const kb_ttl_store *store, uint32_t number, totals *sum) {
    const kb_slab *slab = &store->slabs.info[number];
    const uint64_t before = sum->entries;
    uint32_t vacancies = 0, chained = 0;
    for (uint32_t offset = 0; offset < slab->carved_words; offset += slab->slot_words) {
        const kb_slot slot = kb_slabs_slot(&store->slabs, number << KB_OFFSET_BITS | offset);
        vacancies += slot.record->vacant;
        sum->refs_in_line +=
            kb_record_is_in_line(slot.record) ? (uint64_t)slot.ref * slot.ref + 1 : 0;
        if (!slot.record->vacant) {
            check_record(store, slot, sum);
        }
    }
    for (uint32_t offset = slab->first_vacancy; offset != KB_NO_VACANCY; chained++) {
        const kb_record *record = kb_slabs_record(&store->slabs, number << KB_OFFSET_BITS | offset);
        require(record->vacant && chained < vacancies);
        offset = record->position;
    }
    require(chained == vacancies && slab->used > 0 && slab->used == sum->entries - before);
    require(slab->carved_words <= slab->capacity * slab->slot_words);
    sum->slabs++;
    sum->slabs_with_vacancy += slab->used < slab->capacity;
    sum->slots[slab->size_class] += slab->capacity;
    sum->used[slab->size_class] += slab->used;
    sum->bytes += (uint64_t)slab->capacity * slab->slot_words * KB_WORD;
}

static uint64_t ring_length(const kb_slabs *slabs, kb_ring ring, uint32_t head) {
    uint64_t length = 0;
    for (uint32_t at = head; head != KB_NONE && (length == 0 || at != head); length++) {
        const uint32_t next = slabs->info[at].links[ring].next;
        require(slabs->info[next].links[ring].previous == at && length < slabs->numbered);
        at = next;
    }
    return length;
}

static void check_slabs(const kb_ttl_store *store, totals *sum) {
    const kb_slabs *slabs = &store->slabs;
    for (uint32_t number = 0; number < slabs->numbered; number++) {
        if (slabs->info[number].capacity != 0) {
            check_slab(store, number, sum);
        }
    }
    uint64_t ringed = 0;
    for (size_t i = 0; i < KB_SIZE_CLASSES; i++) {
        require(slabs->classes[i].slots == sum->slots[i] && slabs->classes[i].used == sum->used[i]);
        ringed += ring_length(slabs, KB_RING_VACANCY, slabs->classes[i].first_vacant);
    }
    require(ringed == sum->slabs_with_vacancy);
    require(ring_length(slabs, KB_RING_AGE, slabs->hand.slab) == sum->slabs);
    require(ring_length(slabs, KB_RING_AGE, slabs->scout.slab) == sum->slabs);
    sum->bytes += (uint64_t)slabs->table_size * (sizeof(void *) + sizeof(kb_slab));
}

/* Every entry lies where its hash leads, and the overflow counters count those that passed. */
static void check_segment(const kb_ttl_store *store, kb_segment *segment) {
    const kb_index *index = &store->index;
    uint32_t passed[KB_MAX_GROUPS][KB_OVERFLOW_COUNTERS] = {{0}};
    uint32_t count = 0;
    for (uint32_t at = 0; at < kb_index_groups(index) * KB_LANES; at++) {
        const uint8_t tag = segment->groups[at / KB_LANES].tags[at % KB_LANES];
        if (tag == KB_EMPTY_TAG) {
            continue;
        }
        const kb_ref ref = kb_probe_refs(index, (kb_probe){.segment = segment})[at];
        kb_record *record = kb_slabs_record(&store->slabs, ref);
        const kb_bytes key = kb_record_key(record);
        kb_probe probe = kb_index_probe(index, kb_hash(&index->secret, key));
        require(!record->vacant && probe.segment == segment && probe.tag == tag);
        for (; kb_probe_group(probe) != &segment->groups[at / KB_LANES];
             kb_probe_advance(index, &probe)) {
            passed[kb_probe_group(probe) - segment->groups][probe.counter]++;
        }
        count++;
    }
    for (uint32_t at = 0; at < kb_index_groups(index) * KB_OVERFLOW_COUNTERS; at++) {
        const uint32_t group = at / KB_OVERFLOW_COUNTERS, counter = at % KB_OVERFLOW_COUNTERS;
        const uint8_t counted = segment->groups[group].overflows[counter];
        require(counted == passed[group][counter] || counted == UINT8_MAX);
    }
    require(count == segment->count);
}

static void check_index(const kb_ttl_store *store, totals *sum) {
    const kb_index *index = &store->index;
    uint64_t entries = 0, segments = 0;
    for (uint32_t at = 0; index->segments > 0 && at <= index->directory_mask; at++) {
        kb_segment *segment = index->directory[at];
        const uint32_t first = at & ((UINT32_C(1) << segment->depth) - 1);
        require(index->directory[first] == segment);
        if (at == first) {
            check_segment(store, segment);
            entries += segment->count;
            segments++;
        }
    }
    require(entries == sum->entries && segments == index->segments);
    sum->bytes += segments * (sizeof(kb_segment) + kb_index_groups(index) * UINT64_C(64));
    sum->bytes += index->directory_mask == 0 ? 0 : (index->directory_mask + 1) * sizeof(void *);
}

static void check_filed(const kb_wheel *wheel, uint32_t slot, uint32_t position) {
    const kb_record *record = kb_slabs_record(wheel->slabs, *kb_pages_word(wheel->pages, position));
    const uint32_t shift = slot / KB_LEVEL_SLOTS * KB_LEVEL_BITS;
    const uint64_t number = kb_to_wheel_time(record->deadline) >> shift;
    require(!record->vacant && record->position == position);
    require(record->level == slot / KB_LEVEL_SLOTS);
    require(number % KB_LEVEL_SLOTS == slot % KB_LEVEL_SLOTS);
    require(number - (wheel->cursor >> shift) < KB_LEVEL_SLOTS && number << shift >= wheel->wake);
}

/* Returns the chunks in the slot's chain. */
static uint32_t check_chain(const kb_wheel *wheel, uint32_t slot) {
    uint32_t left = wheel->slots[slot].count, last = wheel->slots[slot].last;
    uint32_t chunks = 0, next = KB_NONE;
    require((left > 0) ==
            (wheel->slots_in_use[slot / KB_LEVEL_SLOTS] >> slot % KB_LEVEL_SLOTS & 1));
    for (; left > 0; chunks++) {
        const uint32_t chunk = last - last % KB_CHUNK_WORDS;
        const uint32_t *words = kb_pages_word(wheel->pages, chunk);
        require(chunk / KB_CHUNK_WORDS < wheel->chunks && words[KB_CHUNK_NEXT] == next);
        for (uint32_t position = chunk; position <= last; position++, left--) {
            check_filed(wheel, slot, position);
        }
        require((left == 0) == (words[KB_CHUNK_PREVIOUS] == KB_NONE));
        next = chunk;
        last = words[KB_CHUNK_PREVIOUS] + KB_CHUNK_REFS - 1;
    }
    return chunks;
}

static void check_wheel(const kb_ttl_store *store, const totals *sum) {
    const kb_wheel *wheel = store->tracker.state;
    uint64_t chunks = 0, filed = 0;
    for (uint32_t slot = 0; slot < KB_WHEEL_SLOTS; slot++) {
        chunks += check_chain(wheel, slot);
        filed += wheel->slots[slot].count;
    }
    for (uint32_t level = 0; level < KB_LEVELS; level++) {
        require((wheel->slots_in_use[level] != 0) == (wheel->levels_in_use >> level & 1));
    }
    for (uint32_t chunk = wheel->first_free; chunk != KB_NONE; chunks++) {
        require(*kb_pages_word(wheel->pages, chunk) == KB_NONE && chunks < wheel->chunks);
        chunk = kb_pages_word(wheel->pages, chunk)[KB_CHUNK_NEXT];
    }
    require(chunks == wheel->chunks && filed == sum->expiring);
    require(store->tracker.quiet_until <= kb_from_wheel_time(wheel->wake));
    require(wheel->cursor <= kb_to_wheel_time(store->now));
}

/* The Redis policy has a bucket for each entry with a deadline, by linear hashing. */
static void check_buckets(const kb_ttl_store *store, const totals *sum) {
    const uint64_t span = UINT64_C(2) << kapasite_highest_bit(sum->expiring | 1);
    uint64_t chained = 0;
    for (uint32_t bucket = 0; bucket < sum->expiring; bucket++) {
        for (kb_ref ref = *kb_pages_word(&store->tracker.pages, bucket); ref != KB_NONE;
             chained++) {
            kb_record *record = kb_slabs_record(&store->slabs, ref);
            const uint64_t home = (kb_index_hash_of(&store->index, record) >> 32) % span;
            require(!record->vacant && kb_record_expires(record) && chained < sum->expiring);
            require(bucket == (home < sum->expiring ? home : home - span / 2));
            ref = record->position;
        }
    }
    require(chained == sum->expiring);
}

static void check_line_blocks(const kb_line *line, totals *sum) {
    uint64_t turn = line->head.turn - line->head.turn % KB_LINE_BLOCK_REFS;
    require(line->head.turn <= line->mark.turn && line->mark.turn <= line->tail.turn);
    for (const kb_line_block *block = line->head.block; block != NULL; block = block->next) {
        require((block == line->mark.block) == (line->mark.turn - turn < KB_LINE_BLOCK_REFS));
        require((block == line->tail.block) == (line->tail.turn - turn < KB_LINE_BLOCK_REFS));
        require((block == line->last) == (block->next == NULL));
        turn += KB_LINE_BLOCK_REFS;
        sum->bytes += sizeof *block;
    }
    require(turn == line->end && (line->tail.turn < turn || line->last == NULL));
}

/* The line holds each slot that says so, once: their references add up to the same. */
static void check_eviction(const kb_ttl_store *store, totals *sum) {
    const kb_probation *probation = &store->eviction.probation;
    const kb_ghosts *ghosts = &store->eviction.ghosts;
    uint64_t entries = 0, charge = 0, refs = 0;
    check_line_blocks(&probation->line, sum);
    for (kb_line_cursor at = probation->line.head; at.turn < probation->line.tail.turn;
         kb_line_advance(&at)) {
        const kb_slot slot = kb_probation_slot(probation, at);
        if (slot.record != NULL) {
            require(kb_record_is_in_line(slot.record));
            refs += (uint64_t)slot.ref * slot.ref + 1;
            entries += !slot.record->vacant;
            charge += slot.record->vacant ? 0 : kb_charge_of(store, slot.record);
        }
    }
    require(refs == sum->refs_in_line);
    require(entries == probation->entries && charge == probation->charge);
    require(ghosts->buckets <= ghosts->pages.count * KB_PAGE_BUCKETS);
    sum->bytes +=
        (uint64_t)ghosts->pages.count * KB_PAGE_SIZE + kb_pages_table_bytes(&ghosts->pages);
}

void check_invariants(const kb_ttl_store *store) {
    totals sum = {.bytes = kb_store_size(&store->config)};
    check_slabs(store, &sum);
    check_index(store, &sum);
    check_eviction(store, &sum);
    if (store->config.expiry == KB_EXPIRY_ORDERED) {
        check_wheel(store, &sum);
    } else if (store->config.expiry == KB_EXPIRY_REDIS) {
        check_buckets(store, &sum);
    } else {
        require(sum.positions_end == sum.expiring);
    }
    sum.bytes += (uint64_t)store->tracker.pages.count * KB_PAGE_SIZE +
                 kb_pages_table_bytes(&store->tracker.pages);
    require(store->state == KB_IDLE && store->entries.used <= store->tracker.room);
    require(sum.entries == store->entries.used && sum.charged == store->charged.used);
    require(sum.bytes == store->memory.bytes.used);
    require(
        sum.bytes <= store->memory.bytes.cap ||
        (store->config.flags & KB_TTL_REFUSE_WHEN_FULL)); /* whose limit may have been lowered */
}
