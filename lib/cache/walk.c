#include "cache/walk.h"

#include "cache/departures.h"

enum {
    SIGHTING_SIZE = (sizeof(kb_sighting) + KB_WORD - 1) / KB_WORD * KB_WORD,
    FIRST_SLICE_CAPACITY = 4096,
};

static kb_sighting *sighting_at(const kb_slice *slice, size_t offset) {
    void *sighting = slice->bytes + offset;
    return sighting;
}

static size_t size_in_slice(const kb_sighting *sighting) {
    const kb_entry *entry = &sighting->entry;
    return SIGHTING_SIZE +
           (sighting->held != NULL ? 0 : kb_body_size(entry->key_size, entry->value_size, false));
}

static bool reserve_in_slice(kb_slice *slice, size_t more) {
    if (slice->size + more <= slice->capacity) {
        return true;
    }
    const size_t capacity = slice->capacity != 0 ? 2 * slice->capacity : FIRST_SLICE_CAPACITY;
    unsigned char *bytes = kapasite_allocate(&slice->cache->allocator, capacity);
    if (bytes == NULL) {
        return false;
    }
    if (slice->bytes != NULL) {
        memcpy(bytes, slice->bytes, slice->size);
        kapasite_release(&slice->cache->allocator, slice->bytes, slice->capacity);
    }
    slice->bytes = bytes;
    slice->capacity = capacity;
    return true;
}

static void add_to_slice(void *context, kb_slot entry, uint64_t hash) {
    (void)hash;
    kb_slice *slice = context;
    if (slice->lacks_memory || kb_is_dead(&slice->shard->store, entry.record)) {
        return;
    }
    const size_t size = SIGHTING_SIZE + kb_sighting_copy_size(entry.record);
    slice->lacks_memory = !reserve_in_slice(slice, size);
    if (!slice->lacks_memory) {
        *sighting_at(slice, slice->size) =
            kb_sight(slice->shard, entry.record, slice->bytes + slice->size + SIGHTING_SIZE);
        slice->size += size;
    }
}

static void cut_slice(kb_slice *slice, size_t size) {
    for (size_t at = size; at < slice->size; at += size_in_slice(sighting_at(slice, at))) {
        kb_sighting_end(sighting_at(slice, at));
    }
    slice->size = size;
}

kapasite_status kb_slice_take(kb_slice *slice, uint64_t *cursor, uint64_t *budget) {
    cut_slice(slice, 0);
    slice->read = 0;
    slice->lacks_memory = false;
    const uint64_t number = *cursor >> KB_CURSOR_BITS;
    uint64_t place = *cursor - (number << KB_CURSOR_BITS), spent = 0;
    size_t whole_buckets = 0;
    slice->shard = kb_shard_at(slice->cache, number);
    const kb_ttl_store *store = kb_shard_enter_after_others(slice->shard);
    do {
        spent += kb_index_scan(&store->index, &store->slabs, &place, add_to_slice, slice);
        if (slice->lacks_memory) {
            break;
        }
        whole_buckets = slice->size;
        *cursor = ((number + (place == 0)) & slice->cache->shard_mask) << KB_CURSOR_BITS | place;
    } while (place != 0 && spent < kapasite_min(*budget, KB_SLICE_WORK) &&
             slice->size < KB_SLICE_SIZE);
    kb_shard_leave_with(slice->shard, NULL);
    *budget -= kapasite_min(*budget, spent);
    cut_slice(slice, whole_buckets);
    return slice->lacks_memory ? KAPASITE_ERR_NO_MEMORY : KAPASITE_OK;
}

const kb_sighting *kb_slice_next(kb_slice *slice) {
    if (slice->read == slice->size) {
        return NULL;
    }
    kb_sighting *sighting = sighting_at(slice, slice->read);
    if (sighting->held == NULL) { /* the copy has moved if the slice has grown */
        const unsigned char *copy = slice->bytes + slice->read + SIGHTING_SIZE;
        sighting->entry.key = copy;
        sighting->entry.value = copy + kb_padded(sighting->entry.key_size);
    }
    slice->read += size_in_slice(sighting);
    return sighting;
}

void kb_slice_free(kb_slice *slice) {
    cut_slice(slice, 0);
    kapasite_release(&slice->cache->allocator, slice->bytes, slice->capacity);
}
