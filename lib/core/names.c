#include "core/names.h"

#include "core/arithmetic.h"

#include <string.h>

uint64_t kapasite_hash_step(uint64_t hash, uint64_t next) {
    return kapasite_multiply_folded(hash ^ next ^ UINT64_C(0x2545f4914f6cdd1d),
                                    UINT64_C(0x9e3779b97f4a7c15));
}

static uint64_t hash_of_key(uint64_t tag, kk_text text) {
    uint64_t hash = kapasite_hash_step(0, tag);
    for (size_t at = 0; at < text.size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text.data + at, (size_t)kapasite_min(sizeof word, text.size - at));
        hash = kapasite_hash_step(hash, word);
    }
    return hash;
}

/* The key's slot, or the empty one where it belongs. */
static uint32_t *slot_of_key(const kapasite_names *names, uint64_t tag, kk_text text,
                             uint64_t hash) {
    for (size_t at = (size_t)hash;; at++) {
        uint32_t *slot = &names->slots[at & (names->slot_count - 1)];
        const kapasite_name *key = *slot != 0 ? &names->keys.items[*slot - 1] : NULL;
        if (key == NULL || (key->hash == hash && key->tag == tag && key->size == text.size &&
                            memcmp(names->bytes.items + key->offset, text.data, text.size) == 0)) {
            return slot;
        }
    }
}

static bool double_slots(kapasite_arena *arena, kapasite_names *names) {
    kapasite_arena_give_back(arena, names->slots);
    names->slot_count = names->slot_count != 0 ? 2 * names->slot_count : 16;
    names->slots = kapasite_arena_take(arena, names->slot_count, sizeof *names->slots);
    for (uint32_t id = 0; names->slots != NULL && id < names->keys.count; id++) {
        const kapasite_name *key = &names->keys.items[id];
        *slot_of_key(names, key->tag, kapasite_names_text(names, id), key->hash) = id + 1;
    }
    return names->slots != NULL;
}

uint32_t kapasite_names_add(kapasite_arena *arena, kapasite_names *names, uint64_t tag,
                            kk_text text) {
    if (!kapasite_arena_ok(arena) ||
        (names->keys.count >= names->slot_count / 2 && !double_slots(arena, names))) {
        return KAPASITE_NO_ID;
    }
    const kapasite_name key = {tag, hash_of_key(tag, text), names->bytes.count, text.size};
    uint32_t *slot = slot_of_key(names, tag, text, key.hash);
    if (*slot == 0) {
        if (!KAPASITE_RESERVE(arena, names->bytes, key.offset + text.size + 1) ||
            !KAPASITE_APPEND(arena, names->keys, key)) {
            return KAPASITE_NO_ID;
        }
        memcpy(names->bytes.items + key.offset, text.data, text.size);
        names->bytes.count += text.size + 1;
        *slot = (uint32_t)names->keys.count;
    }
    return *slot - 1;
}

uint32_t kapasite_names_find(const kapasite_names *names, uint64_t tag, kk_text text) {
    return names->slots != NULL ? *slot_of_key(names, tag, text, hash_of_key(tag, text)) - 1
                                : KAPASITE_NO_ID;
}

void kapasite_names_free(kapasite_arena *arena, kapasite_names *names) {
    kapasite_arena_give_back(arena, names->keys.items);
    kapasite_arena_give_back(arena, names->bytes.items);
    kapasite_arena_give_back(arena, names->slots);
    *names = (kapasite_names){0};
}
