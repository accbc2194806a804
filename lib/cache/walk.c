#include "cache/walk.h"

#include "cache/shard.h"
#include "ttl/index/scan.h"

enum {
    SET_SHIFT = KB_CURSOR_BITS,
    SET_COUNT_SHIFT = SET_SHIFT + 8, /* 1 + log2 of it */
    FIRST_SLICE_CAPACITY = 4096,
    SLICE_SIZE = 64 << 10, /* it ends with the bucket that passes this many bytes */
    SLICE_WORK = 256,      /* or this much work */
    TRIES_AT_BUCKET = 64,
};

/* One step of a walk: a stretch of positions, in each shard that has a home of one set. */
typedef struct walk_step {
    kb_walk *walk;
    uint32_t set, set_mask;
    uint64_t place; /* the index's cursor */
    kb_stretch stretch;
    uint64_t work;
} walk_step;

void kb_walk_start(kb_walk *walk, kb_cache *cache) {
    memset(walk, 0, offsetof(kb_walk, large.copy));
    walk->cache = cache;
}

void kb_walk_end(kb_walk *walk) {
    kb_let_go(walk->cache, &walk->large.seen.hold);
    kapasite_release(&walk->cache->allocator, walk->slice, walk->capacity);
}

static uint64_t place_in(uint64_t cursor) {
    return cursor & ((UINT64_C(1) << SET_SHIFT) - 1);
}

bool kb_walk_cursor_is_valid(const kb_cache *cache, uint64_t cursor) {
    const uint64_t set_bits = (cursor >> SET_COUNT_SHIFT) - 1;
    return cursor == 0 ||
           (set_bits <= kapasite_highest_bit(kb_home_count(cache)) &&
            (cursor >> SET_SHIFT & 0xff) >> set_bits == 0 && kb_cursor_is_valid(place_in(cursor)));
}

static kb_record *copy_at(const kb_walk *walk, size_t offset) {
    return kb_follow(walk->slice, offset);
}

static size_t size_of_copy(const kb_record *record) {
    return sizeof *record + kb_body_size(record->header);
}

static bool grow_slice(kb_walk *walk) {
    const size_t capacity = walk->capacity != 0 ? 2 * walk->capacity : FIRST_SLICE_CAPACITY;
    unsigned char *slice = kapasite_allocate(&walk->cache->allocator, capacity);
    if (slice == NULL) {
        return false;
    }
    if (walk->slice != NULL) {
        memcpy(slice, walk->slice, walk->size);
        kapasite_release(&walk->cache->allocator, walk->slice, walk->capacity);
    }
    walk->slice = slice;
    walk->capacity = capacity;
    return true;
}

/* The functions of a step give KAPASITE_AGAIN if the shard has changed, and KAPASITE_ERR_LIMIT if
 * the slice is full. */

static kapasite_status copy_group(walk_step *step, const kb_view *view, kb_probe probe,
                                  uint32_t lanes) {
    kb_walk *walk = step->walk;
    const kb_index *index = &view->shard->store.table.index;
    const kb_record *records[KB_LANES];
    size_t count = 0;
    for (; lanes != 0; lanes &= lanes - 1, count++) {
        if (!kb_view_record(view, probe, lanes, &records[count])) {
            return KAPASITE_AGAIN;
        }
        KAPASITE_PREFETCH(records[count]);
        KAPASITE_PREFETCH(records[count]->body + 32);
    }
    for (size_t i = 0; i < count; i++) {
        if (walk->size + KB_MAX_RECORD_SIZE > walk->capacity) {
            return KAPASITE_ERR_LIMIT;
        }
        kb_record *copy = copy_at(walk, walk->size);
        if (!kb_view_copy(view, records[i], copy)) {
            return KAPASITE_AGAIN;
        }
        const uint64_t hash = kb_index_hash_of(index, copy);
        if (kb_stretch_has(step->stretch, index->max_groups, hash) &&
            (kb_home_of(walk->cache, hash) & step->set_mask) == step->set) {
            walk->size += size_of_copy(copy);
        }
    }
    step->work += count;
    return KAPASITE_OK;
}

/* If the shard's bucket ends before the stretch does, it shortens the stretch. */
static KAPASITE_INLINE_CALLEES kapasite_status copy_bucket(walk_step *step, kb_shard *shard) {
    kb_view view;
    kb_probe probe;
    if (!kb_open_view(&view, shard, memory_order_seq_cst)) {
        return KAPASITE_AGAIN;
    }
    if (step->place == 0) {
        const uint64_t groups = view.shape.offset_mask / sizeof(kb_group) + 1;
        step->place = kb_scan_start(groups * (view.shape.directory_mask + UINT64_C(1)));
        step->stretch = kb_scan_stretch(step->place, 0);
    }
    const uint32_t max_groups = shard->store.table.index.max_groups;
    if (!kb_view_probe(&view, kb_scan_hash_at(max_groups, step->place), &probe)) {
        return KAPASITE_AGAIN;
    }
    const uint32_t bucket_bits = kb_bucket_bits(probe);
    if (!kb_view_holds(&view, KB_CHECK_SEGMENT)) {
        return KAPASITE_AGAIN;
    }
    const kb_stretch own = kb_scan_stretch(step->place, bucket_bits);
    if (own.last < step->stretch.last) {
        step->stretch = own;
    }
    for (size_t passed = 0; passed <= probe.offset_mask; passed += sizeof(kb_group)) {
        const kb_group group = kb_view_group(probe);
        const kapasite_status status = copy_group(step, &view, probe, kb_group_used_lanes(&group));
        if (status != KAPASITE_OK) {
            return status;
        }
        if (!kb_group_has_overflowed(&group)) {
            break;
        }
        kb_probe_advance(&probe);
    }
    return kb_view_holds(&view, KB_CHECK_MISS) ? KAPASITE_OK : KAPASITE_AGAIN;
}

/* The allocator is called between tries, so that no guard or lock waits for it. */
static kapasite_status copy_from_shard(walk_step *step, kb_shard *shard) {
    kb_walk *walk = step->walk;
    kb_cache *cache = walk->cache;
    kb_reader *reader = kb_own_reader(cache);
    const size_t size = walk->size;
    const uint64_t work = step->work;
    for (int tries = reader != NULL || !cache->is_guarded ? TRIES_AT_BUCKET : 0;; tries--) {
        kapasite_status status = KAPASITE_OK;
        if (tries > 0) {
            kb_raise_guard(cache, reader, shard);
            status = copy_bucket(step, shard);
            kb_lower_guard(cache, reader);
        } else {
            kb_lock(cache, shard);
            if (kb_is_being_written(shard)) { /* by its rebuilding */
                kb_end_write(shard);
            }
            status = copy_bucket(step, shard);
            kb_unlock(cache, shard);
        }
        if (status == KAPASITE_OK) {
            return status;
        }
        walk->size = size;
        step->work = work;
        if (status == KAPASITE_ERR_LIMIT && !grow_slice(walk)) {
            return KAPASITE_ERR_NO_MEMORY;
        }
        KAPASITE_RELAX();
    }
}

/* KAPASITE_AGAIN if a home has moved, or a later shard has shortened the stretch. */
static kapasite_status try_step(walk_step *step) {
    const kb_cache *cache = step->walk->cache;
    const uint32_t route_changes = atomic_load(&cache->state->route_changes);
    uint64_t visited[KB_MAX_SHARDS / 64] = {0};
    for (uint32_t home = step->set; home <= cache->home_mask; home += step->set_mask + 1) {
        kb_shard *shard = kb_route(cache, home);
        const uint32_t last = step->stretch.last;
        if (visited[shard->number / 64] >> shard->number % 64 & 1) {
            continue;
        }
        visited[shard->number / 64] |= UINT64_C(1) << shard->number % 64;
        const kapasite_status status = copy_from_shard(step, shard);
        if (status != KAPASITE_OK) {
            return status;
        }
        if (home != step->set && step->stretch.last != last) {
            return KAPASITE_AGAIN;
        }
    }
    return atomic_load(&cache->state->route_changes) == route_changes ? KAPASITE_OK
                                                                      : KAPASITE_AGAIN;
}

static kapasite_status take_step(kb_walk *walk, uint64_t *cursor, uint64_t *spent) {
    const uint64_t set_bits =
        *cursor != 0 ? (*cursor >> SET_COUNT_SHIFT) - 1
                     : kapasite_highest_bit(atomic_load(&walk->cache->state->shard_count));
    walk_step step = {.walk = walk,
                      .set = *cursor >> SET_SHIFT & 0xff,
                      .set_mask = (UINT32_C(1) << set_bits) - 1,
                      .place = place_in(*cursor)};
    if (step.place != 0) {
        step.stretch = kb_scan_stretch(step.place, 0);
    }
    const size_t size = walk->size;
    kapasite_status status = KAPASITE_AGAIN;
    while (status == KAPASITE_AGAIN) {
        status = try_step(&step);
        walk->size = status == KAPASITE_OK ? walk->size : size;
    }
    if (status == KAPASITE_OK) {
        const uint64_t set = step.set + (step.stretch.next_cursor == 0);
        *cursor = set > step.set_mask ? 0
                                      : (set_bits + 1) << SET_COUNT_SHIFT | set << SET_SHIFT |
                                            step.stretch.next_cursor;
        *spent += kapasite_max(step.work, 1);
    }
    return status;
}

/* The time is read first, so an entry that is dead by it was dead when it was copied. */
kapasite_status kb_walk_take_slice(kb_walk *walk, uint64_t *cursor, uint64_t *budget) {
    kb_let_go(walk->cache, &walk->large.seen.hold);
    walk->size = walk->read = 0;
    walk->now = kb_cache_time(walk->cache);
    uint64_t spent = 0;
    kapasite_status status = KAPASITE_OK;
    do {
        status = take_step(walk, cursor, &spent);
    } while (status == KAPASITE_OK && *cursor != 0 && spent < kapasite_min(*budget, SLICE_WORK) &&
             walk->size < SLICE_SIZE);
    *budget -= kapasite_min(*budget, spent);
    return status;
}

/* A spill is looked up again when its turn comes. Its key is in it, so that is by its hash. */
static kapasite_status read_large(kb_walk *walk, const kb_record *copy) {
    const uint64_t hash = kb_record_stub(copy).hash;
    walk->large.skipped = 0;
    for (size_t at = 0; copy_at(walk, at) != copy; at += size_of_copy(copy_at(walk, at))) {
        const kb_record *earlier = copy_at(walk, at);
        walk->large.skipped += kb_is_spilled(earlier) && kb_record_stub(earlier).hash == hash;
    }
    return kb_read(walk->cache, &walk->large, (kb_key){.hash = hash}, KB_READ_BY_HASH);
}

kapasite_status kb_walk_next(kb_walk *walk, const kb_seen **seen) {
    if (walk->large.seen.hold.spill != NULL) {
        kb_let_go(walk->cache, &walk->large.seen.hold);
    }
    while (walk->read < walk->size) {
        kb_record *copy = copy_at(walk, walk->read);
        walk->read += size_of_copy(copy);
        if (copy->deadline <= walk->now) {
            continue;
        }
        if (!kb_is_spilled(copy)) {
            walk->seen.record = copy;
            *seen = &walk->seen;
            return KAPASITE_OK;
        }
        const kapasite_status status = read_large(walk, copy);
        if (status != KAPASITE_NOT_FOUND) {
            *seen = &walk->large.seen;
            return status;
        }
    }
    return KAPASITE_DONE;
}
