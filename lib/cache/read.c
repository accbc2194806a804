#include "cache/read.h"

#include "cache/shard.h"
#include "ttl/removal.h"

enum {
    /* After so many tries a reader takes the lock, which also deals with a writer that has died. */
    TRIES_WITHOUT_LOCK = 64,
    PAUSES_BETWEEN_TRIES = 2,
};

typedef enum read_outcome {
    FOUND,
    MISSING,
    CHANGED,    /* the shard, meanwhile */
    NEEDS_LOCK, /* the entry may be dead, or there is no cell to hold it */
} read_outcome;

/* The reading goes in before the mark, so a thread that sees the mark sees one as late. */
KAPASITE_NOINLINE int64_t kb_renew_mark(const kb_cache *cache, int64_t mark) {
    const int64_t now = kb_raise_time(cache, kb_real_time(cache));
    atomic_store_explicit(&cache->state->mark, mark, memory_order_release);
    return now;
}

bool kb_copy_out_by_stack(kb_shard *shard, uint64_t version, kb_bytes from, unsigned char *to) {
    unsigned char copy[KB_MAX_RECORD_SIZE];
    kb_bytes_load(copy, from);
    if (!kb_view_holds(&(kb_view){.shard = shard, .version = version}, KB_CHECK_COPY)) {
        return false;
    }
    if (from.size != 0) {
        memcpy(to, copy, from.size);
    }
    return true;
}

kb_entry kb_describe_seen(const kb_cache *cache, const kb_seen *seen, int64_t now) {
    const kb_record *record = seen->record;
    const kb_pair pair = kb_seen_pair(seen);
    return (kb_entry){
        .filled_size = sizeof(kb_entry),
        .key = pair.key,
        .key_size = pair.key_size,
        .value = pair.value,
        .value_size = pair.value_size,
        .deadline = record->deadline,
        .time_left = kb_time_left(record->deadline, now),
        .charge =
            record->header.has_charge
                ? kb_load_word(record->body + kb_charge_offset(record->header))
                : kb_plain_charge(pair.key_size, pair.value_size, cache->config.entry_overhead),
    };
}

/* A spill that is held is never overwritten or reused. */
bool kb_has_seen_value(const kb_shard *shard, kb_record *record, const kb_seen *seen) {
    if (kb_is_spilled(record) || kb_is_spilled(seen->record)) {
        return kb_is_spilled(record) && kb_spill_of(&shard->store, record) == seen->hold.spill;
    }
    const kb_pair now = kb_pair_of(&shard->store, record), then = kb_seen_pair(seen);
    return now.value_size == then.value_size && memcmp(now.value, then.value, now.value_size) == 0;
}

static bool is_sought(const kb_cache *cache, kb_reading *reading, uint32_t *to_skip) {
    const kb_record *record = reading->seen.record;
    const kb_key key = reading->key;
    if (kb_is_spilled(record) && kb_record_stub(record).hash != key.hash) {
        return false;
    }
    if (reading->how & KB_READ_BY_HASH) {
        return (kb_is_spilled(record) ||
                kb_cache_key(cache, record->body, record->header.key_size).hash == key.hash) &&
               (*to_skip)-- == 0;
    }
    return kb_is_spilled(record) ||
           (record->header.key_size == key.bytes.size && kb_bytes_match(key.bytes, record->body));
}

/* Whatever it returns, there may be a hold to end, once the guard is down. */
static read_outcome hold_spill(const kb_cache *cache, kb_reader *reader, const kb_view *view,
                               kb_reading *reading) {
    kb_seen *seen = &reading->seen;
    kb_spill *spill = kb_spill_of(&view->shard->store, seen->record);
    if (!kb_hold_in_cell(cache, reader, spill, reading->how & KB_READ_TO_PIN, &seen->hold)) {
        return NEEDS_LOCK;
    }
    if (!KAPASITE_READ_HOOK(KB_CHECK_HOLD, atomic_load(&view->shard->version) == view->version)) {
        return CHANGED;
    }
    kb_confirm_hold(&seen->hold);
    const kb_bytes key = reading->key.bytes;
    const bool is_it = (reading->how & KB_READ_BY_HASH) ||
                       (spill->key_size == key.size && kb_bytes_match(key, spill->body));
    return is_it ? FOUND : NEEDS_LOCK; /* two keys with one hash are too rare to hurry */
}

static KAPASITE_INLINE_CALLEES read_outcome look_up(const kb_cache *cache, kb_reader *reader,
                                                    const kb_view *view, kb_reading *reading) {
    kb_record *copy = reading->seen.record;
    uint32_t to_skip = reading->skipped;
    kb_probe probe;
    if (!kb_view_probe(view, reading->key.hash, &probe)) {
        return CHANGED;
    }
    kb_probe_prefetch_refs(probe);
    for (size_t passed = 0; passed <= probe.offset_mask; passed += sizeof(kb_group)) {
        for (uint32_t lanes = kb_view_matches(probe); lanes != 0; lanes &= lanes - 1) {
            const kb_record *record = NULL;
            if (!kb_view_record(view, probe, lanes, &record) || !kb_view_copy(view, record, copy)) {
                return CHANGED;
            }
            if (is_sought(cache, reading, &to_skip)) {
                return kb_is_spilled(copy) ? hold_spill(cache, reader, view, reading) : FOUND;
            }
        }
        if (!kb_view_goes_on(probe)) {
            break;
        }
        kb_probe_advance(&probe);
    }
    return kb_view_shows_miss(cache, view, reading->key.hash) ? MISSING : CHANGED;
}

/* An entry that is live at a later time was live when it was seen. But whether it is dead, and how
 * long it has left, depend on its being unchanged at that time. */
static read_outcome judge_time(const kb_cache *cache, const kb_view *view, kb_reading *reading) {
    const int64_t deadline = reading->seen.record->deadline;
    if (!(reading->how & KB_READ_WITH_TIME) &&
        (deadline == KB_TTL_FOREVER || kb_time_at_most(cache) < deadline)) {
        return FOUND;
    }
    reading->now = kb_cache_time(cache);
    if (deadline <= reading->now) {
        return NEEDS_LOCK;
    }
    return (reading->how & KB_READ_WITH_TIME) && atomic_load(&view->shard->version) != view->version
               ? CHANGED
               : FOUND;
}

static read_outcome read_without_lock(kb_cache *cache, kb_reader *reader, kb_reading *reading) {
    kb_shard *shard = kb_shard_of(cache, reading->key.hash);
    kb_view view;
    kb_raise_guard(cache, reader, shard);
    read_outcome outcome = kb_open_view(&view, shard, memory_order_seq_cst)
                               ? look_up(cache, reader, &view, reading)
                               : CHANGED;
    kb_lower_guard(cache, reader);
    if (outcome == FOUND) {
        outcome = judge_time(cache, &view, reading);
    }
    if (outcome != FOUND && reading->seen.hold.spill != NULL) {
        kb_let_go(cache, &reading->seen.hold);
    }
    return outcome;
}

bool kb_see_locked(kb_cache *cache, kb_shard *shard, kb_record *record, kb_reading *reading) {
    kb_seen *seen = &reading->seen;
    seen->record = memcpy(&reading->copy, record, sizeof *record + kb_body_size(record->header));
    seen->hold.spill = NULL;
    reading->now = shard->store.now;
    return !kb_is_spilled(record) ||
           kb_hold_locked(cache, shard, kb_spill_of(&shard->store, record),
                          reading->how & KB_READ_TO_PIN, &seen->hold);
}

void kb_count_locked_get(const kb_cache *cache, bool is_hit) {
    kb_reader *reader = kb_own_reader(cache);
    if (reader != NULL) {
        kb_count_up(is_hit ? &reader->hits : &reader->misses);
    } else {
        atomic_fetch_add(is_hit ? &cache->state->stray_hits : &cache->state->stray_misses, 1);
    }
}

static KAPASITE_NOINLINE kapasite_status read_with_lock(kb_cache *cache, kb_reading *reading) {
    const kb_key key = reading->key;
    kb_shard *shard = kb_enter_home(cache, key.hash);
    kb_ttl_store *store = &shard->store;
    kb_record *record = NULL;
    if (reading->how & KB_READ_AS_GET) {
        record = kb_find_to_read(store, key).record;
        kb_count_locked_get(cache, record != NULL);
        if (record != NULL) {
            kb_eviction_note_use(&store->eviction, record);
        }
    } else if (reading->how & KB_READ_BY_HASH) {
        record =
            kb_index_find_hash(&store->table.index, &store->table.slabs, key.hash, reading->skipped)
                .record;
    } else {
        record = kb_find(store, key).record;
    }
    kapasite_status status = KAPASITE_NOT_FOUND;
    if (record != NULL && !kb_is_dead(store, record)) {
        status =
            kb_see_locked(cache, shard, record, reading) ? KAPASITE_OK : KAPASITE_ERR_NO_MEMORY;
    }
    kb_leave_shard(cache, shard);
    return status;
}

static kb_shard *try_home(kb_cache *cache, uint64_t hash) {
    kb_shard *shard = kb_shard_of(cache, hash);
    if (kapasite_lock_holder(&shard->lock) != KAPASITE_UNLOCKED ||
        !kapasite_lock_try(&shard->lock, cache->member)) {
        return NULL;
    }
    return shard;
}

/* A standing is one atomic store, and no reader relies on it. So the version stays as it is. */
KAPASITE_NOINLINE KAPASITE_INLINE_CALLEES void kb_tell_of_use(kb_cache *cache, kb_reader *reader,
                                                              uint64_t hash) {
    kb_shard *shard = try_home(cache, hash);
    if (shard == NULL) {
        return;
    }
    kb_record *record =
        kb_index_find_hash(&shard->store.table.index, &shard->store.table.slabs, hash, 0).record;
    if (record != NULL) {
        kb_eviction_note_use(&shard->store.eviction, record);
    }
    if (reader != NULL) {
        kb_tell_of_gets(shard, reader);
    }
    kapasite_lock_release(&shard->lock);
}

KAPASITE_NOINLINE void kb_tell_of_miss(kb_cache *cache, uint64_t hash) {
    kb_shard *shard = try_home(cache, hash);
    if (shard != NULL) {
        kb_eviction_note_miss(&shard->store.eviction, hash);
        kapasite_lock_release(&shard->lock);
    }
}

static void count_read(kb_cache *cache, kb_reader *reader, const kb_reading *reading, bool is_hit) {
    const kb_shard *shard = kb_shard_of(cache, reading->key.hash);
    if (is_hit) {
        kb_count_hit_of(cache, shard, reader, reading->key.hash, reading->seen.record->header);
    } else {
        kb_count_miss_of(cache, shard, reader, reading->key.hash);
    }
}

kapasite_status kb_read(kb_cache *cache, kb_reading *reading, kb_key key, uint32_t how) {
    kb_reader *reader = kb_own_reader(cache);
    reading->key = key;
    reading->how = how;
    reading->skipped = how & KB_READ_BY_HASH ? reading->skipped : 0;
    reading->seen.record = kb_copied(&reading->copy);
    reading->seen.hold.spill = NULL;
    for (int tries = reader != NULL || !cache->is_guarded ? TRIES_WITHOUT_LOCK : 0; tries > 0;
         tries--) {
        const read_outcome outcome = read_without_lock(cache, reader, reading);
        if (outcome == FOUND || outcome == MISSING) {
            if (how & KB_READ_AS_GET) {
                count_read(cache, reader, reading, outcome == FOUND);
            }
            return outcome == FOUND ? KAPASITE_OK : KAPASITE_NOT_FOUND;
        }
        if (outcome == NEEDS_LOCK) {
            break;
        }
        for (int pause = 0; pause < PAUSES_BETWEEN_TRIES; pause++) {
            KAPASITE_RELAX();
        }
    }
    return read_with_lock(cache, reading);
}
