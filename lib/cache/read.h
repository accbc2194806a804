/* Reads that take no lock. state.h says why they are safe.
 *
 * The rule is that a link or a size is used only after kb_view_holds() has passed it. Reading what
 * it leads to is then harmless, though the result means nothing until the next check. */
#ifndef KAPASITE_CACHE_READ_H
#define KAPASITE_CACHE_READ_H

#include "cache/holds.h"

/* A shard as it was at one version. */
typedef struct kb_view {
    kb_shard *shard;
    uint64_t version;
    kb_index_shape shape;
    kb_link slab_table;
} kb_view;

/* A test can make a reader pause after each check, and can plant a race by overruling one. */
typedef enum kb_check {
    KB_CHECK_SHAPE,
    KB_CHECK_SEGMENT,
    KB_CHECK_REFERENCE,
    KB_CHECK_SLAB,
    KB_CHECK_HEADER,
    KB_CHECK_COPY,
    KB_CHECK_MISS,
    KB_CHECK_HOLD,
} kb_check;

#ifdef KAPASITE_READ_HOOK
bool KAPASITE_READ_HOOK(kb_check check, bool holds);
#else
#define KAPASITE_READ_HOOK(check, holds) ((void)(check), (holds))
#endif

/* Whether nothing has changed since the view was opened, and so all that was read meanwhile is
 * true. */
static KAPASITE_ALWAYS_INLINE bool kb_view_holds(const kb_view *view, kb_check check) {
    KAPASITE_FENCE(memory_order_acquire);
    const uint64_t version = atomic_load_explicit(&view->shard->version, memory_order_relaxed);
    return KAPASITE_READ_HOOK(check, KAPASITE_LIKELY(version == view->version));
}

/* False if a writer is at work. An odd version is taken for the even one before it, which the check
 * then fails. */
static KAPASITE_ALWAYS_INLINE bool kb_open_view(kb_view *view, kb_shard *shard,
                                                memory_order order) {
    view->shard = shard;
    view->version = atomic_load_explicit(&shard->version, order) & ~UINT64_C(1);
    view->shape.directory = KAPASITE_RACY_LOAD(shard->shape.directory);
    view->shape.directory_mask = KAPASITE_RACY_LOAD(shard->shape.directory_mask);
    view->shape.offset_mask = KAPASITE_RACY_LOAD(shard->shape.offset_mask);
    view->slab_table = KAPASITE_RACY_LOAD(shard->slab_table);
    return kb_view_holds(view, KB_CHECK_SHAPE);
}

/* Where a cache has guards, a view is opened and used between these two. `reader` may be NULL only
 * if the shard is locked, or the cache has none. */

static inline void kb_raise_guard(const kb_cache *cache, kb_reader *reader, const kb_shard *shard) {
    if (cache->is_guarded && reader != NULL) {
        atomic_store(&reader->guard, shard->number + 1);
    }
}

static inline void kb_lower_guard(const kb_cache *cache, kb_reader *reader) {
    if (cache->is_guarded && reader != NULL) {
        atomic_store_explicit(&reader->guard, 0, memory_order_release);
    }
}

static KAPASITE_ALWAYS_INLINE bool kb_view_probe(const kb_view *view, uint64_t hash,
                                                 kb_probe *probe) {
    const kb_index *index = &view->shard->store.table.index;
    const kb_link *directory = kb_follow(index, view->shape.directory);
    const kb_link segment =
        KAPASITE_RACY_LOAD(directory[kb_directory_bits(hash) & view->shape.directory_mask]);
    *probe = kb_probe_in(kb_follow(index, segment), view->shape.offset_mask, hash);
    return kb_view_holds(view, KB_CHECK_SEGMENT);
}

static KAPASITE_ALWAYS_INLINE kb_group kb_view_group(kb_probe probe) {
    kb_group group;
    if (KAPASITE_CHECKS_RACES) {
        kapasite_load_atomically(&group, kb_probe_group(probe), sizeof group);
    } else {
        group = *kb_probe_group(probe);
    }
    return group;
}

static KAPASITE_ALWAYS_INLINE uint32_t kb_view_matches(kb_probe probe) {
    if (!KAPASITE_CHECKS_RACES) {
        return kb_probe_matches(probe);
    }
    const kb_group group = kb_view_group(probe);
    return kb_group_match(&group, probe.tag);
}

static KAPASITE_ALWAYS_INLINE bool kb_view_goes_on(kb_probe probe) {
    return KAPASITE_RACY_LOAD(kb_probe_group(probe)->overflows[probe.counter]) != 0;
}

/* The record in the first of `lanes`, which the probe's group was seen to use. */
static KAPASITE_ALWAYS_INLINE bool kb_view_record(const kb_view *view, kb_probe probe,
                                                  uint32_t lanes, const kb_record **record) {
    const kb_slabs *slabs = &view->shard->store.table.slabs;
    const kb_ref ref = KAPASITE_RACY_LOAD(kb_probe_refs(probe)[kb_first_lane(lanes)]);
    if (!kb_view_holds(view, KB_CHECK_REFERENCE)) {
        return false;
    }
    const kb_link *links = kb_follow(slabs, view->slab_table);
    *record = kb_record_in(slabs, KAPASITE_RACY_LOAD(links[ref >> KB_OFFSET_BITS]), ref);
    return kb_view_holds(view, KB_CHECK_SLAB);
}

/* After a search has found nothing. The key's home may have moved away before the view was opened.
 */
static KAPASITE_ALWAYS_INLINE bool kb_view_shows_miss(const kb_cache *cache, const kb_view *view,
                                                      uint64_t hash) {
    return kb_shard_of(cache, hash) == view->shard && kb_view_holds(view, KB_CHECK_MISS);
}

/* Room for a copy of any record. */
typedef union kb_record_copy {
    kapasite_whole_int64 words[KB_MAX_RECORD_SIZE / KB_WORD];
} kb_record_copy;

static inline kb_record *kb_copied(kb_record_copy *copy) {
    return kb_follow(copy, 0);
}

/* Copies all of a record but its position. `to` has room for any. */
static inline bool kb_view_copy(const kb_view *view, const kb_record *record, kb_record *to) {
    to->header.word = KAPASITE_RACY_LOAD(record->header.word);
    to->deadline = KAPASITE_RACY_LOAD(record->deadline);
    if (!kb_view_holds(view, KB_CHECK_HEADER)) {
        return false;
    }
    kb_bytes_load(to->body, (kb_bytes){record->body, kb_body_size(to->header)});
    return kb_view_holds(view, KB_CHECK_COPY);
}

/* An entry in a slab, whose header has proved good. The rest has yet to. */
typedef struct kb_glimpse {
    kb_view view;
    uint32_t header;
    int64_t deadline;
    kb_bytes value;
} kb_glimpse;

/* Looks at a key's first candidate alone, in its first two groups. KAPASITE_AGAIN if that settles
 * nothing. */
static KAPASITE_ALWAYS_INLINE kapasite_status kb_take_glimpse(const kb_cache *cache,
                                                              kb_shard *shard, kb_key key,
                                                              kb_glimpse *glimpse) {
    kb_view *view = &glimpse->view;
    kb_probe probe;
    if (!kb_open_view(view, shard, memory_order_seq_cst) ||
        !kb_view_probe(view, key.hash, &probe)) {
        return KAPASITE_AGAIN;
    }
    kb_probe_prefetch_refs(probe);
    uint32_t lanes = kb_view_matches(probe);
    if (KAPASITE_UNLIKELY(lanes == 0) && kb_view_goes_on(probe)) {
        kb_probe_advance(&probe);
        lanes = kb_view_matches(probe);
    }
    if (KAPASITE_UNLIKELY(lanes == 0)) {
        return !kb_view_goes_on(probe) && kb_view_shows_miss(cache, view, key.hash)
                   ? KAPASITE_NOT_FOUND
                   : KAPASITE_AGAIN;
    }
    const kb_record *record = NULL;
    if (!kb_view_record(view, probe, lanes, &record)) {
        return KAPASITE_AGAIN;
    }
    const kb_header header = {.word = KAPASITE_RACY_LOAD(record->header.word)};
    glimpse->header = header.word;
    glimpse->deadline = KAPASITE_RACY_LOAD(record->deadline);
    glimpse->value = (kb_bytes){record->body + kb_padded(key.bytes.size), header.value_size};
    const bool is_it = KAPASITE_LIKELY(header.key_size == key.bytes.size) &&
                       key.bytes.size != KB_SPILLED && kb_view_holds(view, KB_CHECK_HEADER) &&
                       kb_bytes_match_racy(key.bytes, record->body);
    return is_it ? KAPASITE_OK : KAPASITE_AGAIN;
}

typedef unsigned char kb_sixteen_bytes __attribute__((vector_size(16)));

/* Copies the first and the last `count` times 16 bytes, by way of registers. */
static KAPASITE_ALWAYS_INLINE bool kb_view_copy_ends(const kb_view *view, kb_bytes from,
                                                     unsigned char *to, size_t count) {
    kb_sixteen_bytes head[4], tail[4];
    const size_t rest = from.size - 16 * count;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        memcpy(&head[i], from.data + 16 * i, 16);
        memcpy(&tail[i], from.data + rest + 16 * i, 16);
    }
    if (!kb_view_holds(view, KB_CHECK_COPY)) {
        return false;
    }
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        memcpy(to + 16 * i, &head[i], 16);
        memcpy(to + rest + 16 * i, &tail[i], 16);
    }
    return true;
}

/* The same for 8 to 16 bytes. */
static KAPASITE_ALWAYS_INLINE bool kb_view_copy_words(const kb_view *view, kb_bytes from,
                                                      unsigned char *to) {
    const uint64_t head = kb_load_word(from.data), tail = kb_load_word(from.data + from.size - 8);
    if (!kb_view_holds(view, KB_CHECK_COPY)) {
        return false;
    }
    memcpy(to, &head, 8);
    memcpy(to + from.size - 8, &tail, 8);
    return true;
}

bool kb_copy_out_by_stack(kb_shard *shard, uint64_t version, kb_bytes from, unsigned char *to);

/* Copies a value in a slab to a caller's buffer, which gets only bytes that have proved good. */
static KAPASITE_ALWAYS_INLINE bool kb_view_copy_out(const kb_view *view, kb_bytes from,
                                                    unsigned char *to) {
    if (!KAPASITE_CHECKS_RACES && KAPASITE_LIKELY(from.size >= 16 && from.size <= 32)) {
        return kb_view_copy_ends(view, from, to, 1);
    }
    if (KAPASITE_CHECKS_RACES || from.size < 8 || from.size > 128) {
        return kb_copy_out_by_stack(view->shard, view->version, from, to);
    }
    if (from.size < 16) {
        return kb_view_copy_words(view, from, to);
    }
    return from.size <= 64 ? kb_view_copy_ends(view, from, to, 2)
                           : kb_view_copy_ends(view, from, to, 4);
}

/* Reads the precise clock, and leaves the reading for other threads. */
int64_t kb_renew_mark(const kb_cache *cache, int64_t mark);

/* These give a time that the cache's is not past, at less cost than reading that. */

static KAPASITE_ALWAYS_INLINE int64_t kb_default_time_at_most(const kb_cache *cache) {
    const int64_t mark = kapasite_os_coarse_mark();
    const kb_cache_state *state = cache->state;
    if (KAPASITE_UNLIKELY(atomic_load_explicit(&state->mark, memory_order_acquire) != mark)) {
        return kb_renew_mark(cache, mark);
    }
    return atomic_load_explicit(&state->now, memory_order_relaxed) + KAPASITE_MARK_SPAN_MS;
}

static KAPASITE_ALWAYS_INLINE int64_t kb_time_at_most(const kb_cache *cache) {
    if (KAPASITE_LIKELY(cache->clock == KB_DEFAULT_CLOCK)) {
        return kb_default_time_at_most(cache);
    }
    return cache->clock == KB_MANUAL_CLOCK ? atomic_load(&cache->state->now) : KB_LAST_TICK;
}

static inline bool kb_is_before(const kb_cache *cache, int64_t time) {
    return time == KB_TTL_FOREVER || kb_time_at_most(cache) < time || kb_cache_time(cache) < time;
}

/* An entry as it was at one moment. A small one is copied, and a spilled one is held. */
typedef struct kb_seen {
    kb_record *record; /* a copy, wherever its finder keeps it */
    kb_hold hold;
} kb_seen;

static inline kb_pair kb_seen_pair(const kb_seen *seen) {
    kb_record *record = seen->record;
    KAPASITE_ASSERT(!kb_is_spilled(record) || seen->hold.spill != NULL);
    return kb_is_spilled(record)
               ? kb_spill_pair(seen->hold.spill)
               : kb_pair_at(record->body, record->header.key_size, record->header.value_size);
}

kb_entry kb_describe_seen(const kb_cache *cache, const kb_seen *seen, int64_t now);

/* Whether a record of the same key still has that value. Its shard is locked. */
bool kb_has_seen_value(const kb_shard *shard, kb_record *record, const kb_seen *seen);

/* Bits that say how to read. */
enum {
    KB_READ_AS_GET = 1,    /* it counts, and tells eviction */
    KB_READ_TO_PIN = 2,    /* its hold is a pin's */
    KB_READ_WITH_TIME = 4, /* it finds the time at which the entry was so */
    KB_READ_BY_HASH = 8,   /* of a key whose bytes are not known */
};

typedef struct kb_reading {
    kb_key key;
    uint32_t how;
    uint32_t skipped; /* with KB_READ_BY_HASH, the entries with that hash to pass over */
    int64_t now;      /* out, with KB_READ_WITH_TIME */
    kb_seen seen;     /* out; its hold is the caller's to end */
    kb_record_copy copy;
} kb_reading;

/* Finds a live entry, under the lock only if it must. No lock may be held.
 * KAPASITE_OK, KAPASITE_NOT_FOUND or KAPASITE_ERR_NO_MEMORY. */
kapasite_status kb_read(kb_cache *cache, kb_reading *reading, kb_key key, uint32_t how);

/* Sees a record of a locked shard. False for want of memory. */
bool kb_see_locked(kb_cache *cache, kb_shard *shard, kb_record *record, kb_reading *reading);

/* Counts a get, for a caller that has told eviction itself. */
void kb_count_locked_get(const kb_cache *cache, bool is_hit);

/* These tell eviction of a get, if its shard's lock is free. */
void kb_tell_of_use(kb_cache *cache, kb_reader *reader, uint64_t hash);
void kb_tell_of_miss(kb_cache *cache, uint64_t hash);

/* A thread tells eviction of its hits at least once in so many. */
#define KB_HITS_TOLD_TOGETHER 4096

/* These count a get that took no lock. `reader` is NULL for a thread that has none. */

static KAPASITE_ALWAYS_INLINE void kb_count_hit_of(kb_cache *cache, const kb_shard *shard,
                                                   kb_reader *reader, uint64_t hash,
                                                   kb_header header) {
    const uint64_t hits = reader != NULL ? kb_count_up(&reader->hits)
                                         : atomic_fetch_add(&cache->state->stray_hits, 1);
    const uint32_t earners = KAPASITE_RACY_LOAD(shard->earners);
    if (KAPASITE_UNLIKELY(kb_use_would_count(earners, header) ||
                          (hits % KB_HITS_TOLD_TOGETHER == 0 && earners != 0))) {
        kb_tell_of_use(cache, reader, hash);
    }
}

static KAPASITE_ALWAYS_INLINE void kb_count_miss_of(kb_cache *cache, const kb_shard *shard,
                                                    kb_reader *reader, uint64_t hash) {
    if (reader != NULL) {
        kb_count_up(&reader->misses);
    } else {
        atomic_fetch_add(&cache->state->stray_misses, 1);
    }
    if (KAPASITE_RACY_LOAD(shard->has_ghosts) != 0) {
        kb_tell_of_miss(cache, hash);
    }
}

/* Passes a thread's counts on to the eviction of a locked shard, which goes by how many hits and
 * misses there are between new keys. */
static inline void kb_tell_of_gets(kb_shard *shard, kb_reader *reader) {
    const uint32_t hits = (uint32_t)atomic_load_explicit(&reader->hits, memory_order_relaxed);
    const uint32_t misses = (uint32_t)atomic_load_explicit(&reader->misses, memory_order_relaxed);
    shard->store.table.hits += hits - reader->hits_told;
    shard->store.table.misses += misses - reader->misses_told;
    reader->hits_told = hits;
    reader->misses_told = misses;
}

static inline void kb_tell_of_own_gets(const kb_cache *cache, kb_shard *shard) {
    kb_reader *reader = kb_known_reader(cache);
    if (reader != NULL) {
        kb_tell_of_gets(shard, reader);
    }
}

/* Starts a key's cache misses, before its shard is locked or read. */
static KAPASITE_ALWAYS_INLINE void kb_prefetch_group(const kb_cache *cache, uint64_t hash) {
    kb_view view;
    kb_probe probe;
    if (!cache->is_guarded && kb_open_view(&view, kb_shard_of(cache, hash), memory_order_acquire) &&
        kb_view_probe(&view, hash, &probe)) {
        KAPASITE_PREFETCH(kb_probe_group(probe));
        kb_probe_prefetch_refs(probe);
    }
}

/* The next of them too. */
static KAPASITE_ALWAYS_INLINE void kb_prefetch_record(const kb_cache *cache, uint64_t hash,
                                                      bool to_write) {
    kb_view view;
    kb_probe probe;
    if (cache->is_guarded || !kb_open_view(&view, kb_shard_of(cache, hash), memory_order_acquire) ||
        !kb_view_probe(&view, hash, &probe)) {
        return;
    }
    kb_probe_prefetch_refs(probe);
    const uint32_t lanes = kb_view_matches(probe);
    const kb_record *record = NULL;
    if (lanes == 0 || !kb_view_record(&view, probe, lanes, &record)) {
        return;
    }
    if (to_write) {
        KAPASITE_PREFETCH_TO_WRITE(record);
        KAPASITE_PREFETCH_TO_WRITE(record->body + 32);
    } else {
        KAPASITE_PREFETCH(record);
        KAPASITE_PREFETCH(record->body + 32);
    }
}

#endif
