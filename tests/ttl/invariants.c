#include "ttl/invariants.h"

#include "support/test.h"
#include "ttl/calls/guard.h"
#include "ttl/expiry/wheel.h"

typedef struct totals {
    uint64_t entries, expiring, positions_end, charged, bytes, slabs, slabs_with_vacancy,
        queued_refs;
    uint64_t slots[KB_SIZE_CLASSES], used[KB_SIZE_CLASSES];
} totals;

static void count_table(const void *contents, kb_block_kind kind, totals *sum) {
    require(kb_block_of(contents)->block.kind == kind);
    sum->bytes += kb_block_of(contents)->block.size;
}

static void count_pages(const kb_pages *pages, kb_block_kind kind, totals *sum) {
    for (uint32_t number = 0; number < pages->count; number++) {
        count_table(kb_page_at(pages, number), kind, sum);
    }
    sum->bytes += kb_pages_table_bytes(pages);
}

static void check_record(const kb_ttl_store *store, kb_slot entry, totals *sum) {
    kb_record *record = entry.record;
    const kb_pair pair = kb_pair_of(store, record);
    const size_t size = kb_pair_size(pair.key_size, pair.value_size) +
                        kb_trailer_size(record->header.has_charge, record->header.has_times);
    require(kb_is_spilled(record) == (size >= store->least_spilled_body) || kb_is_shard(store));
    require(kb_slab_of(&store->table.slabs, entry.ref)->size_class ==
            kb_size_class_for(sizeof *record + kb_body_size(record->header)));
    if (kb_is_spilled(record)) {
        const kb_block *block = &kb_spill_of(store, record)->block;
        require(block->kind == KB_SPILL &&
                (block->size <= store->largest_spill || kb_is_shard(store)));
        require(block->size >= kb_spill_size(store, pair.key_size, pair.value_size));
        sum->bytes += block->size;
    }
    sum->expiring += kb_record_expires(record) && store->tracker.pages.count != 0;
    if (kb_record_expires(record) && store->config.expiry <= KB_EXPIRY_SAMPLED) {
        require(*kb_pages_word(&store->tracker.pages, record->position) == entry.ref);
        sum->positions_end = kapasite_max(sum->positions_end, record->position + 1);
    }
    sum->entries++;
    sum->charged += kb_charge_of(&store->table, record);
}

static void check_slab(const kb_ttl_store *store, uint32_t number, totals *sum) {
    const kb_slab *slab = kb_slab_at(&store->table.slabs, number);
    const uint64_t before = sum->entries;
    uint32_t vacancies = 0, chained = 0;
    for (uint32_t offset = 0; offset < slab->carved_words; offset += slab->slot_words) {
        const kb_slot slot = kb_slabs_slot(&store->table.slabs, number << KB_OFFSET_BITS | offset);
        vacancies += slot.record->header.vacant;
        sum->queued_refs +=
            kb_record_is_queued(slot.record) ? (uint64_t)slot.ref * slot.ref + 1 : 0;
        if (!slot.record->header.vacant) {
            check_record(store, slot, sum);
        }
    }
    for (uint32_t offset = slab->first_vacancy; offset != KB_NO_VACANCY; chained++) {
        const kb_record *record =
            kb_slabs_record(&store->table.slabs, number << KB_OFFSET_BITS | offset);
        require(record->header.vacant && chained < vacancies);
        offset = record->position;
    }
    require(chained == vacancies && slab->used > 0 && slab->used == sum->entries - before);
    require(slab->carved_words <= slab->capacity * slab->slot_words);
    sum->slabs++;
    sum->slabs_with_vacancy += slab->used < slab->capacity;
    sum->slots[slab->size_class] += slab->capacity;
    sum->used[slab->size_class] += slab->used;
    count_table(kb_slabs_record(&store->table.slabs, number << KB_OFFSET_BITS), KB_SLAB, sum);
}

static uint64_t ring_length(const kb_slabs *slabs, kb_ring ring, uint32_t head) {
    uint64_t length = 0;
    for (uint32_t at = head; head != KB_NONE && (length == 0 || at != head); length++) {
        const uint32_t next = kb_slab_at(slabs, at)->links[ring].next;
        require(kb_slab_at(slabs, next)->links[ring].previous == at && length < slabs->numbered);
        at = next;
    }
    return length;
}

static void check_slabs(const kb_ttl_store *store, totals *sum) {
    const kb_slabs *slabs = &store->table.slabs;
    for (uint32_t number = 0; number < slabs->numbered; number++) {
        if (kb_slab_at(slabs, number)->capacity != 0) {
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
    require(ring_length(slabs, KB_RING_AGE, slabs->lookahead.slab) == sum->slabs);
    sum->bytes += kb_slabs_table_bytes(slabs);
}

/* Every entry lies where its hash leads, and the overflow counters count those that passed. */
static void check_segment(const kb_ttl_store *store, kb_group *segment) {
    const kb_index *index = &store->table.index;
    uint32_t passed[KB_MAX_GROUPS][KB_OVERFLOW_COUNTERS] = {{0}};
    uint32_t count = 0;
    for (uint32_t at = 0; at < kb_index_groups(index) * KB_LANES; at++) {
        const uint8_t tag = segment[at / KB_LANES].tags[at % KB_LANES];
        if (tag == KB_EMPTY_TAG) {
            continue;
        }
        const kb_ref ref = kb_probe_refs(
            (kb_probe){.segment = segment, .offset_mask = index->shape.offset_mask})[at];
        kb_record *record = kb_slabs_record(&store->table.slabs, ref);
        const kb_pair pair = kb_pair_of(store, record);
        const kb_bytes key = {pair.key, pair.key_size};
        kb_probe probe = kb_index_probe(index, kb_hash(&index->secret, key));
        require(!record->header.vacant && probe.segment == segment && probe.tag == tag);
        for (; kb_probe_group(probe) != &segment[at / KB_LANES]; kb_probe_advance(&probe)) {
            passed[kb_probe_group(probe) - segment][probe.counter]++;
        }
        count++;
    }
    for (uint32_t at = 0; at < kb_index_groups(index) * KB_OVERFLOW_COUNTERS; at++) {
        const uint32_t group = at / KB_OVERFLOW_COUNTERS, counter = at % KB_OVERFLOW_COUNTERS;
        const uint8_t counted = segment[group].overflows[counter];
        require(counted == passed[group][counter] || counted == UINT8_MAX);
    }
    require(count == kb_block_of(segment)->count);
}

static void check_index(const kb_ttl_store *store, totals *sum) {
    const kb_index *index = &store->table.index;
    uint64_t entries = 0, segments = 0;
    for (uint32_t at = 0; index->segments > 0 && at <= index->shape.directory_mask; at++) {
        kb_group *segment = kb_segment_at(index, at);
        const uint32_t first = at & ((UINT32_C(1) << kb_segment_depth(segment)) - 1);
        require(kb_segment_at(index, first) == segment);
        if (at == first) {
            check_segment(store, segment);
            entries += kb_block_of(segment)->count;
            segments++;
            count_table(segment, KB_SEGMENT, sum);
        }
    }
    require(entries == sum->entries && segments == index->segments);
    if (index->shape.directory_mask != 0) {
        count_table(kb_index_directory(index), KB_DIRECTORY, sum);
    }
}

static void check_filed(const kb_tracker *tracker, uint32_t slot, uint32_t position) {
    const kb_wheel *wheel = &tracker->state.wheel;
    const kb_record *record =
        kb_slabs_record(kb_tracked_slabs(tracker), *kb_pages_word(&tracker->pages, position));
    const uint32_t shift = slot / KB_LEVEL_SLOTS * KB_LEVEL_BITS;
    const uint64_t number = kb_to_wheel_time(record->deadline) >> shift;
    require(!record->header.vacant && record->position == position);
    require(record->header.level == slot / KB_LEVEL_SLOTS);
    require(number % KB_LEVEL_SLOTS == slot % KB_LEVEL_SLOTS);
    require(number - (wheel->cursor >> shift) < KB_LEVEL_SLOTS && number << shift >= wheel->wake);
}

/* Returns the chunks in the slot's chain. */
static uint32_t check_chain(const kb_tracker *tracker, uint32_t slot) {
    const kb_wheel *wheel = &tracker->state.wheel;
    uint32_t left = kb_wheel_slots(tracker)[slot].count, last = kb_wheel_slots(tracker)[slot].last;
    uint32_t chunks = 0, next = KB_NONE;
    require((left > 0) ==
            (wheel->slots_in_use[slot / KB_LEVEL_SLOTS] >> slot % KB_LEVEL_SLOTS & 1));
    for (; left > 0; chunks++) {
        const uint32_t chunk = last - last % KB_CHUNK_WORDS;
        const uint32_t *words = kb_pages_word(&tracker->pages, chunk);
        require(chunk / KB_CHUNK_WORDS < wheel->chunks && words[KB_CHUNK_NEXT] == next);
        for (uint32_t position = chunk; position <= last; position++, left--) {
            check_filed(tracker, slot, position);
        }
        require((left == 0) == (words[KB_CHUNK_PREVIOUS] == KB_NONE));
        next = chunk;
        last = words[KB_CHUNK_PREVIOUS] + KB_CHUNK_REFS - 1;
    }
    return chunks;
}

static void check_wheel(const kb_ttl_store *store, const totals *sum) {
    const kb_tracker *tracker = &store->tracker;
    const kb_wheel *wheel = &tracker->state.wheel;
    uint64_t chunks = 0, filed = 0;
    for (uint32_t slot = 0; tracker->slots != 0 && slot < KB_ALL_SLOTS; slot++) {
        chunks += check_chain(tracker, slot);
        filed += kb_wheel_slots(tracker)[slot].count;
    }
    for (uint32_t level = 0; level < KB_WHEEL_LEVELS; level++) {
        require((wheel->slots_in_use[level] != 0) == (wheel->levels_in_use >> level & 1));
    }
    for (uint32_t chunk = wheel->first_free; chunk != KB_NONE; chunks++) {
        require(*kb_pages_word(&tracker->pages, chunk) == KB_NONE && chunks < wheel->chunks);
        chunk = kb_pages_word(&tracker->pages, chunk)[KB_CHUNK_NEXT];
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
            kb_record *record = kb_slabs_record(&store->table.slabs, ref);
            const uint64_t home = (kb_index_hash_of(&store->table.index, record) >> 32) % span;
            require(!record->header.vacant && kb_record_expires(record) && chained < sum->expiring);
            require(bucket == (home < sum->expiring ? home : home - span / 2));
            ref = record->position;
        }
    }
    require(chained == sum->expiring);
}

static void check_queue_blocks(const kb_queue *queue, totals *sum) {
    uint64_t turn = queue->head.turn - queue->head.turn % KB_QUEUE_BLOCK_REFS;
    require(queue->head.turn <= queue->mark.turn && queue->mark.turn <= queue->tail.turn);
    for (kb_link block = queue->head.block; block != 0;
         block = kb_queue_block_at(queue, block)->next) {
        require((block == queue->mark.block) == (queue->mark.turn - turn < KB_QUEUE_BLOCK_REFS));
        require((block == queue->tail.block) == (queue->tail.turn - turn < KB_QUEUE_BLOCK_REFS));
        require((block == queue->last) == (kb_queue_block_at(queue, block)->next == 0));
        turn += KB_QUEUE_BLOCK_REFS;
        count_table(kb_queue_block_at(queue, block), KB_QUEUE_BLOCK, sum);
    }
    require(turn == queue->end && (queue->tail.turn < turn || queue->last == 0));
}

/* The queue holds each slot that says so, once: their references add up to the same. */
static void check_eviction(const kb_ttl_store *store, totals *sum) {
    const kb_probation *probation = &store->eviction.probation;
    const kb_ghosts *ghosts = &store->eviction.ghosts;
    uint64_t entries = 0, charge = 0, refs = 0;
    check_queue_blocks(&probation->queue, sum);
    for (kb_queue_cursor at = probation->queue.head; at.turn < probation->queue.tail.turn;
         kb_queue_advance(&probation->queue, &at)) {
        const kb_slot slot = kb_probation_slot(probation, at);
        if (slot.record != NULL) {
            require(kb_record_is_queued(slot.record));
            refs += (uint64_t)slot.ref * slot.ref + 1;
            entries += !slot.record->header.vacant;
            charge += slot.record->header.vacant ? 0 : kb_charge_of(&store->table, slot.record);
        }
    }
    require(refs == sum->queued_refs);
    require(entries == probation->entries && charge == probation->charge);
    require(ghosts->buckets <= ghosts->pages.count * KB_PAGE_BUCKETS);
    count_pages(&ghosts->pages, KB_GHOST_PAGE, sum);
}

uint64_t check_structures(const kb_ttl_store *store) {
    totals sum = {0};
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
    count_pages(&store->tracker.pages, KB_TRACKER_PAGE, &sum);
    if (store->tracker.slots != 0) {
        count_table(kb_wheel_slots(&store->tracker), KB_WHEEL_SLOTS, &sum);
    }
    const kb_table *table = &store->table;
    require(store->state == KB_IDLE && table->entries.used <= store->tracker.room);
    require(sum.entries == table->entries.used && sum.charged == table->charged.used);
    return sum.bytes;
}

void check_invariants(const kb_ttl_store *store) {
    const kb_memory *memory = &store->table.memory;
    const uint64_t bytes = kb_handle_size(memory->heap != NULL) + check_structures(store);
    require(bytes == memory->bytes.used);
    /* The limit of one that refuses may have been lowered. */
    require(bytes <= memory->bytes.cap || kb_refuses_when_full(store));
}
