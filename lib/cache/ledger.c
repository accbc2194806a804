#include "cache/ledger.h"

#include "cache/arena.h"
#include "ttl/compaction.h"
#include "ttl/put.h"

enum {
    FAILURE_OVERHEAD = 72, /* what a note's record and its place in the index take, at most */
    LEDGER_UPKEEP = 256,
};

kb_key kb_name_note(const kb_cache *cache, kb_note_name *name, kb_note_kind kind, uint32_t member,
                    uint64_t id) {
    *name = (kb_note_name){.id = id, .kind = kind, .member = member};
    memcpy(name->secret, cache->secret.bytes + KB_SECRET_SIZE - sizeof name->secret,
           sizeof name->secret);
    return kb_cache_key(cache, name, sizeof *name);
}

void kb_start_ledger(const kb_cache *cache, const kb_shard *shard, kb_ttl_store *ledger) {
    /* A cap that is never enforced keeps its slabs and segments to 4 KiB. */
    const kb_ttl_config config = {
        .flags = KB_TTL_MANUAL_CLOCK, .expiry = KB_EXPIRY_LAZY, .max_bytes = 512 << 10};
    kb_store_start(ledger, &config, &cache->secret);
    kb_memory *memory = &ledger->table.memory;
    memory->is_ledger = true;
    memory->shard = (uint8_t)shard->number;
    if (kb_is_shared(cache)) {
        memory->grain = KB_UNIT;
    } else {
        memory->allocator = cache->allocator;
    }
}

kb_ttl_store *kb_ledger_of(kb_cache *cache, kb_shard *shard) {
    KAPASITE_ASSERT(kb_is_locked(cache, shard));
    kb_ttl_store *ledger = shard->ledger != 0 ? kb_follow(shard, shard->ledger) : NULL;
    if (ledger != NULL && kb_is_shared(cache)) {
        ledger->table.memory.host = &cache->host;
    }
    return ledger;
}

kb_noted kb_noted_at(const kb_ttl_store *ledger, kb_slot slot) {
    if (slot.record == NULL) {
        return (kb_noted){0};
    }
    const kb_pair pair = kb_pair_of(ledger, slot.record);
    return (kb_noted){(void *)pair.value, pair.value_size, slot, {pair.key, pair.key_size}};
}

kb_noted kb_find_note(kb_cache *cache, kb_shard *shard, kb_key key, kb_note_kind kind) {
    if (shard->notes == 0) {
        return (kb_noted){0};
    }
    const kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    const kb_noted found = kb_noted_at(ledger, kb_find(ledger, key));
    return found.note != NULL && found.note->kind == kind ? found : (kb_noted){0};
}

kb_noted kb_next_note(kb_cache *cache, kb_shard *shard, kb_slab_cursor *cursor) {
    const kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    return ledger != NULL ? kb_noted_at(ledger, kb_slabs_walk(&ledger->table.slabs, cursor))
                          : (kb_noted){0};
}

void kb_account_for(kb_shard *shard, kb_noted noted, int sign) {
    const uint64_t one = (uint64_t)sign;
    const kb_note *note = noted.note;
    shard->notes += one;
    if (note->kind != KB_NOTE_LOAD) {
        shard->member_notes += one;
        shard->loads.waiting += note->kind == KB_NOTE_WAITERS ? one * note->count : 0;
        return;
    }
    shard->loads.running += one * note->count;
    if (note->member == 0) {
        shard->failure_bytes += one * (FAILURE_OVERHEAD + noted.key.size + noted.size);
        shard->loads.remembered += ((const kb_load_note *)note)->retry_at != INT64_MIN ? one : 0;
    }
}

static kb_ttl_store *make_ledger(kb_cache *cache, kb_shard *shard) {
    if (shard->ledger == 0) {
        kb_ttl_store *ledger = kapasite_allocate(&cache->allocator, sizeof *ledger);
        if (ledger != NULL) {
            kb_start_ledger(cache, shard, ledger);
            shard->ledger = kb_link_to(shard, ledger);
        }
    }
    return kb_ledger_of(cache, shard);
}

kb_note *kb_put_note(kb_cache *cache, kb_shard *shard, kb_key key, kb_bytes note, bool may_evict) {
    static const kb_put_options lasting = {.ttl = KB_TTL_FOREVER};
    kb_ttl_store *ledger = make_ledger(cache, shard);
    if (ledger == NULL) {
        return NULL;
    }
    kb_noted noted = kb_noted_at(ledger, kb_find(ledger, key));
    if (noted.note != NULL) {
        kb_account_for(shard, noted, -1);
    }
    kapasite_status status = KAPASITE_OK;
    do {
        status = kb_put(ledger, key, note, &lasting, NULL);
    } while (status == KB_NO_ROOM && may_evict &&
             cache->sharing->make_run(cache, shard, ledger->table.memory.wanted_run));
    noted = kb_noted_at(ledger, kb_find(ledger, key));
    if (noted.note != NULL) {
        kb_account_for(shard, noted, 1);
    }
    return status == KAPASITE_OK ? noted.note : NULL;
}

void kb_remove_note(kb_cache *cache, kb_shard *shard, kb_noted noted) {
    kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    KAPASITE_ASSERT(ledger != NULL);
    kb_account_for(shard, noted, -1);
    kb_remove(ledger, noted.slot, kb_hash_of(ledger, noted.slot.record), KB_EXIT_REMOVED);
}

bool kb_count_for_member(kb_cache *cache, kb_shard *shard, kb_note_kind kind, uint64_t subject,
                         int change) {
    kb_note_name name;
    const kb_key key = kb_name_note(cache, &name, kind, cache->member, subject);
    const kb_noted noted = kb_find_note(cache, shard, key, kind);
    if (noted.note == NULL) {
        const kb_note first = {kind, cache->member, subject, 1};
        return change > 0 &&
               kb_put_note(cache, shard, key, kb_bytes_from(&first, sizeof first), true) != NULL;
    }
    if (noted.note->count + (uint64_t)change == 0) {
        kb_remove_note(cache, shard, noted);
    } else {
        kb_account_for(shard, noted, -1);
        noted.note->count += (uint64_t)change;
        kb_account_for(shard, noted, 1);
    }
    return true;
}

void kb_compact_ledger(kb_cache *cache, kb_shard *shard) {
    kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    uint64_t budget = LEDGER_UPKEEP;
    if (ledger != NULL && shard->notes == 0) {
        kb_remove_all(ledger);
    } else if (ledger != NULL) {
        kb_compact(ledger, &budget);
    }
}

void kb_drop_ledger(kb_cache *cache, kb_shard *shard) {
    kb_ttl_store *ledger = kb_ledger_of(cache, shard);
    if (ledger != NULL) {
        kb_remove_all(ledger);
        kapasite_release(&cache->allocator, ledger, sizeof *ledger);
        shard->ledger = 0;
        shard->notes = shard->member_notes = 0;
    }
}
