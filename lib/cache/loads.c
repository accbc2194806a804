#include "cache/loads.h"

enum {
    MOST_FAILURE_BYTES = 4 << 20,
    SHARED_FAILURE_SHARE = 64, /* one in so many of max_bytes */
    NOTES_EXPIRED_AT_ONCE = 64,
    VALUE_LASTS_MS = 1000,
    PREFIX_BYTES = 1024,
    MOST_FILTER_BYTES = 16 << 10,
    FILTER_PROBES = 3,
};

#define NO_FAILURE INT64_MIN

/* The keys of one home that were written since the restores began: some prefixes, each after its
 * size in a byte, and then a Bloom filter. Its note's count is the round of restores that it is of.
 */
typedef struct writes_note {
    kb_note note;
    uint64_t prefix_bytes;
    unsigned char prefixes[PREFIX_BYTES];
    unsigned char filter[];
} writes_note;

static bool has_nothing_left(const kb_cache *cache, const kb_shard *shard,
                             const kb_load_note *load) {
    return load->note.count == 0 && load->retry_at <= shard->store.now &&
           !(load->has_value && kb_real_time(cache) < load->ended_at + VALUE_LASTS_MS);
}

void kb_overtake_noted(kb_cache *cache, kb_shard *shard, kb_noted noted) {
    const kb_load_note load = *kb_load_note_of(noted);
    shard->loads.overtaken += load.note.count;
    kb_remove_note(cache, shard, noted);
    if (load.note.member != 0) {
        kb_answer_waiters(cache, shard, load, KAPASITE_DONE, NULL);
    }
}

/* Counts one of a note's loads as failed. The note stays. */
static void count_failure(kb_shard *shard, kb_noted noted, bool was_current) {
    kb_account_for(shard, noted, -1);
    noted.note->count -= noted.note->count != 0; /* a process may have died just after this */
    KAPASITE_IN_ORDER();
    if (was_current) {
        noted.note->member = 0;
    }
    kb_account_for(shard, noted, 1);
    shard->loads.failed++;
}

void kb_abandon_load(kb_cache *cache, kb_shard *shard, kb_noted noted) {
    count_failure(shard, noted, true);
    const kb_load_note load = *kb_load_note_of(noted);
    if (has_nothing_left(cache, shard, &load)) {
        kb_remove_note(cache, shard, noted);
    }
    kb_answer_waiters(cache, shard, load, KAPASITE_DONE, NULL);
}

kb_noted kb_find_load(kb_cache *cache, kb_shard *shard, kb_key key) {
    const kb_noted noted = kb_find_note(cache, shard, key, KB_NOTE_LOAD);
    if (noted.note == NULL || noted.note->member == 0 || kb_is_alive(cache, noted.note->member)) {
        return noted;
    }
    kb_abandon_load(cache, shard, noted);
    return kb_find_note(cache, shard, key, KB_NOTE_LOAD);
}

kb_noted kb_find_own_load(kb_shard *shard, const kb_load *load) {
    const kb_noted noted = kb_find_note(load->cache, shard, load->key, KB_NOTE_LOAD);
    const bool runs = noted.note != NULL && noted.note->count != 0 &&
                      kb_load_note_of(noted)->generation == load->generation &&
                      !kb_is_inherited(load->cache, load->forks);
    return runs ? noted : (kb_noted){0};
}

kb_load *kb_begin_load(kb_cache *cache, kb_shard *shard, kb_key key) {
    kb_load *load = kapasite_allocate(&cache->allocator, sizeof *load + key.bytes.size);
    if (load == NULL) {
        return NULL;
    }
    const uint64_t ticket = ++shard->last_ticket * KB_MAX_SHARDS + shard->number;
    const kb_noted other = kb_find_note(cache, shard, key, KB_NOTE_LOAD);
    kb_load_note note = {.generation = ticket};
    if (other.note != NULL && other.note->count != 0) {
        note = *kb_load_note_of(other);
    }
    const bool takes_over = note.note.member != 0;
    note.note = (kb_note){KB_NOTE_LOAD, cache->member, key.hash, note.note.count + 1};
    note.ticket = ticket;
    note.thread = kapasite_thread_id();
    note.began = shard->store.now;
    note.retry_at = NO_FAILURE;
    /* Another process's waiter may have yet to notice that the last load has ended. */
    note.is_awaited |= kb_is_shared(cache) && shard->loads.waiting != 0;
    if (kb_put_note(cache, shard, key, kb_bytes_from(&note, sizeof note), true) == NULL) {
        kapasite_release(&cache->allocator, load, sizeof *load + key.bytes.size);
        return NULL;
    }
    shard->loads.loads++;
    shard->loads.takeovers += takes_over;
    *load = (kb_load){
        .cache = cache,
        .key = {{memcpy(load + 1, key.bytes.data, key.bytes.size), key.bytes.size}, key.hash},
        .generation = note.generation,
        .ticket = ticket,
        .forks = cache->forks,
    };
    return load;
}

static uint64_t most_failure_bytes(const kb_cache *cache) {
    const uint64_t shared_most =
        kb_is_shared(cache) ? cache->config.max_bytes / SHARED_FAILURE_SHARE : UINT64_MAX;
    return kapasite_min(MOST_FAILURE_BYTES, shared_most) / atomic_load(&cache->state->shard_count);
}

/* A new note takes the slot of one that has gone, just behind the hand. So the hand meets the
 * oldest first. */
static void forget_oldest_failures(kb_cache *cache, kb_shard *shard, size_t room) {
    kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    kb_slabs *slabs = &ledger->table.slabs;
    const uint64_t most = most_failure_bytes(cache);
    for (uint64_t left = shard->notes;
         left > 0 && shard->failure_bytes != 0 && shard->failure_bytes + room > most; left--) {
        const kb_noted noted = kb_noted_at(ledger, kb_slabs_walk_ring(slabs, &slabs->hand));
        if (noted.note->kind == KB_NOTE_LOAD && noted.note->member == 0) {
            kb_overtake_noted(cache, shard, noted);
        }
    }
}

/* Replaces the key's note by one with no current load. False for want of memory. */
static bool remember(kb_cache *cache, kb_shard *shard, kb_key key, kb_load_note note,
                     kb_bytes payload) {
    struct {
        kb_load_note note;
        unsigned char reason[KB_MAX_REASON_SIZE];
    } small;
    const size_t size = sizeof note + payload.size;
    unsigned char *bytes =
        size <= sizeof small ? (void *)&small : kapasite_allocate(&cache->allocator, size);
    if (bytes == NULL) {
        return false;
    }
    note.note.member = note.is_awaited = 0;
    memset(note.bells, 0, sizeof note.bells);
    memcpy(bytes, &note, sizeof note);
    memcpy(bytes + sizeof note, payload.data, payload.size);
    forget_oldest_failures(cache, shard, size + key.bytes.size);
    const bool is_noted = kb_put_note(cache, shard, key, (kb_bytes){bytes, size}, true) != NULL;
    if (size > sizeof small) {
        kapasite_release(&cache->allocator, bytes, size);
    }
    return is_noted;
}

void kb_finish_load(kb_shard *shard, const kb_load *load, kb_pin *value, bool is_kept) {
    kb_cache *cache = load->cache;
    const kb_noted noted = kb_find_own_load(shard, load);
    KAPASITE_ASSERT(noted.note != NULL);
    const kb_load_note note = *kb_load_note_of(noted);
    shard->loads.finished++;
    shard->loads.overtaken += note.note.count - 1;
    kb_remove_note(cache, shard, noted);
    if (!is_kept && note.is_awaited && value != NULL &&
        value->value.size <= most_failure_bytes(cache)) {
        const kb_load_note left = {.note = {KB_NOTE_LOAD, 0, load->key.hash, 0},
                                   .generation = note.generation,
                                   .retry_at = NO_FAILURE,
                                   .ended_at = kb_real_time(cache),
                                   .fresh_until = value->lifetime.fresh_until,
                                   .has_value = true};
        remember(cache, shard, load->key, left, value->value);
    }
    kb_answer_waiters(cache, shard, note, KAPASITE_OK, value);
}

static void remove_if_spent(kb_cache *cache, kb_shard *shard, kb_noted noted) {
    if (noted.note != NULL && noted.note->kind == KB_NOTE_LOAD &&
        has_nothing_left(cache, shard, kb_load_note_of(noted))) {
        kb_remove_note(cache, shard, noted);
    }
}

void kb_fail_load(kb_shard *shard, const kb_load *load, int64_t retry_after, kb_bytes reason) {
    kb_cache *cache = load->cache;
    const kb_noted noted = kb_find_own_load(shard, load);
    KAPASITE_ASSERT(noted.note != NULL);
    kb_load_note note = *kb_load_note_of(noted);
    const bool is_current = note.note.member != 0 && note.ticket == load->ticket;
    if (!is_current || retry_after <= 0) {
        if (is_current) {
            kb_abandon_load(cache, shard, noted);
        } else {
            count_failure(shard, noted, false);
            remove_if_spent(cache, shard, noted);
        }
        return;
    }
    note.note.count--;
    note.retry_at = kb_time_after(shard->store.now, retry_after);
    if (remember(cache, shard, load->key, note, reason)) {
        shard->loads.failed++;
    } else {
        const kb_noted unchanged = kb_find_own_load(shard, load);
        KAPASITE_ASSERT(unchanged.note != NULL);
        count_failure(shard, unchanged, true);
        remove_if_spent(cache, shard, unchanged);
    }
    const kb_lifetime lifetime = {shard->store.now, note.retry_at, note.retry_at};
    kb_pin *pin = kb_has_waiters(cache, load->key.hash, note.generation)
                      ? kb_pin_copy(cache, 0, lifetime, reason)
                      : NULL;
    kb_answer_waiters(cache, shard, note, KAPASITE_NOT_APPLIED, pin);
    kb_pin_release(pin);
}

void kb_overtake_prefix(kb_cache *cache, kb_shard *shard, kb_bytes prefix) {
    kb_slab_cursor cursor = {0};
    for (kb_noted noted; (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        if (noted.note->kind == KB_NOTE_LOAD && noted.key.size >= prefix.size &&
            memcmp(noted.key.data, prefix.data, prefix.size) == 0) {
            kb_overtake_noted(cache, shard, noted);
        }
    }
}

void kb_expire_notes(kb_cache *cache, kb_shard *shard) {
    kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    for (uint64_t left = kapasite_min(shard->notes, NOTES_EXPIRED_AT_ONCE); left > 0; left--) {
        kb_slabs *slabs = &ledger->table.slabs;
        remove_if_spent(cache, shard,
                        kb_noted_at(ledger, kb_slabs_walk_ring(slabs, &slabs->lookahead)));
    }
    kb_compact_ledger(cache, shard);
}

static kb_key name_writes(const kb_cache *cache, kb_note_name *name, uint32_t home) {
    return kb_name_note(cache, name, KB_NOTE_WRITES, 0, home);
}

static size_t writes_note_size(const kb_cache *cache) {
    const uint64_t share = cache->config.max_bytes / kb_home_count(cache) / 128;
    return sizeof(writes_note) + (size_t)(kb_is_shared(cache)
                                              ? kapasite_min(share, MOST_FILTER_BYTES)
                                              : MOST_FILTER_BYTES);
}

static writes_note *find_writes(kb_cache *cache, kb_shard *shard, uint32_t home) {
    kb_note_name name;
    kb_note *note =
        kb_find_note(cache, shard, name_writes(cache, &name, home), KB_NOTE_WRITES).note;
    return note != NULL && note->count == atomic_load(&cache->state->restore_round) ? (void *)note
                                                                                    : NULL;
}

/* Without the memory to remember a write, the restores must add nothing more. */
static writes_note *make_writes(kb_cache *cache, kb_shard *shard, uint32_t home) {
    const size_t size = writes_note_size(cache);
    writes_note *writes = find_writes(cache, shard, home);
    writes_note *empty = writes == NULL ? kapasite_allocate(&cache->allocator, size) : NULL;
    if (empty != NULL) {
        kb_note_name name;
        memset(empty, 0, size);
        empty->note = (kb_note){KB_NOTE_WRITES, 0, (uint64_t)home << KB_HOME_SHIFT,
                                atomic_load(&cache->state->restore_round)};
        writes = (void *)kb_put_note(cache, shard, name_writes(cache, &name, home),
                                     kb_bytes_from(empty, size), true);
        kapasite_release(&cache->allocator, empty, size);
    }
    if (writes == NULL) {
        atomic_fetch_add(&cache->state->purges, 1);
    }
    return writes;
}

static size_t filter_bit(const kb_cache *cache, uint64_t hash, uint32_t probe) {
    const uint64_t bits = (writes_note_size(cache) - sizeof(writes_note)) * UINT64_C(8);
    return (size_t)kapasite_multiply_high(kapasite_derive_seed(hash, probe), bits);
}

void kb_note_write_slowly(kb_cache *cache, kb_shard *shard, kb_key key) {
    if (atomic_load(&cache->state->restores) != 0) {
        writes_note *writes = make_writes(cache, shard, kb_home_of(cache, key.hash));
        for (uint32_t probe = 0; writes != NULL && probe < FILTER_PROBES; probe++) {
            const size_t bit = filter_bit(cache, key.hash, probe);
            writes->filter[bit / 8] |= (unsigned char)(1 << bit % 8);
        }
    }
    if (kb_is_shared(cache) && shard->notes != 0) {
        shard->overtaking = key.hash;
        KAPASITE_IN_ORDER();
    }
}

void kb_overtake_key(kb_cache *cache, kb_shard *shard, kb_key key, bool was_written) {
    const kb_noted noted =
        was_written ? kb_find_note(cache, shard, key, KB_NOTE_LOAD) : (kb_noted){0};
    if (noted.note != NULL) {
        kb_overtake_noted(cache, shard, noted);
    }
    if (kb_is_shared(cache)) {
        KAPASITE_IN_ORDER();
        shard->overtaking = 0;
    }
}

/* A shorter prefix bars more keys, which is safe. */
void kb_bar_prefix_from_restores(kb_cache *cache, kb_shard *shard, kb_bytes prefix) {
    const size_t size = (size_t)kapasite_min(prefix.size, UINT8_MAX);
    for (uint32_t home = 0; home <= cache->home_mask && atomic_load(&cache->state->restores) != 0;
         home++) {
        writes_note *writes =
            kb_route(cache, home) == shard ? make_writes(cache, shard, home) : NULL;
        if (writes != NULL && writes->prefix_bytes + 1 + size > PREFIX_BYTES) {
            atomic_fetch_add(&cache->state->purges, 1);
        } else if (writes != NULL) {
            writes->prefixes[writes->prefix_bytes] = (unsigned char)size;
            memcpy(writes->prefixes + writes->prefix_bytes + 1, prefix.data, size);
            KAPASITE_IN_ORDER();
            writes->prefix_bytes += 1 + size;
        }
    }
}

bool kb_is_newer_than_restore(kb_cache *cache, kb_shard *shard, kb_key key) {
    if (shard->notes == 0) {
        return false;
    }
    const kb_noted load = kb_find_note(cache, shard, key, KB_NOTE_LOAD);
    const writes_note *writes = find_writes(cache, shard, kb_home_of(cache, key.hash));
    if (writes == NULL || (load.note != NULL && load.note->count != 0)) {
        return load.note != NULL && load.note->count != 0;
    }
    for (size_t at = 0; at < writes->prefix_bytes; at += 1u + writes->prefixes[at]) {
        if (key.bytes.size >= writes->prefixes[at] &&
            memcmp(key.bytes.data, writes->prefixes + at + 1, writes->prefixes[at]) == 0) {
            return true;
        }
    }
    bool is_in_filter = true;
    for (uint32_t probe = 0; probe < FILTER_PROBES; probe++) {
        const size_t bit = filter_bit(cache, key.hash, probe);
        is_in_filter &= writes->filter[bit / 8] >> bit % 8 & 1;
    }
    return is_in_filter;
}

void kb_forget_writes(kb_cache *cache, kb_shard *shard) {
    for (uint32_t home = 0; home <= cache->home_mask && shard->member_notes != 0; home++) {
        if (atomic_load(&cache->state->restores) != 0) {
            return;
        }
        kb_note_name name;
        const kb_noted noted =
            kb_find_note(cache, shard, name_writes(cache, &name, home), KB_NOTE_WRITES);
        if (noted.note != NULL) {
            kb_remove_note(cache, shard, noted);
        }
    }
}

bool kb_count_restore(kb_cache *cache, kb_shard *shard, int change) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard) && shard->number == 0);
    kb_cache_state *state = cache->state;
    if (!kb_count_for_member(cache, shard, KB_NOTE_RESTORES, kapasite_thread_pointer(), change)) {
        return false;
    }
    const uint32_t restores = atomic_load(&state->restores);
    if (restores == 0) {
        atomic_fetch_add(&state->restore_round, 1);
    }
    atomic_store(&state->restores, change < 0 && restores == 0 ? 0 : restores + (uint32_t)change);
    return true;
}

void kb_count_restores_again(kb_cache *cache, kb_shard *shard) {
    uint32_t restores = 0;
    kb_slab_cursor cursor = {0};
    for (kb_noted noted;
         shard->member_notes != 0 && (noted = kb_next_note(cache, shard, &cursor)).note != NULL;) {
        restores += noted.note->kind == KB_NOTE_RESTORES ? (uint32_t)noted.note->count : 0;
    }
    if (restores != atomic_load(&cache->state->restores)) {
        atomic_store(&cache->state->restores, restores);
    }
}
