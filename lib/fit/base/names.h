/* Numbers distinct keys from 0, in the order in which they first come. A key is a tag and some
 * text, either of which may be left out. */
#ifndef KAPASITE_FIT_NAMES_H
#define KAPASITE_FIT_NAMES_H

#include "fit/base/arena.h"

#include <kapasite/fit_model.h>

#define KK_NO_ID UINT32_MAX
#define KK_NO_TEXT ((kk_text){"", 0})

typedef struct kk_name {
    uint64_t tag, hash;
    size_t offset, size;
} kk_name;

/* All zeros is an empty table. */
typedef struct kk_names {
    KK_LIST(kk_name) keys;
    KK_LIST(char) bytes;
    uint32_t *slots; /* each an id + 1, or 0 */
    size_t slot_count;
} kk_names;

/* The key's id, or KK_NO_ID if memory runs out. `text` is not one of the table's own. */
uint32_t kk_names_add(kk_arena *arena, kk_names *names, uint64_t tag, kk_text text);

/* KK_NO_ID if it was never added. */
uint32_t kk_names_find(const kk_names *names, uint64_t tag, kk_text text);

void kk_names_free(kk_arena *arena, kk_names *names);

/* It has a terminator, and lasts until the next key is added. */
static inline kk_text kk_names_text(const kk_names *names, size_t id) {
    return (kk_text){names->bytes.items + names->keys.items[id].offset, names->keys.items[id].size};
}

static inline uint64_t kk_pair_tag(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

uint64_t kk_hash_step(uint64_t hash, uint64_t next);

#endif
