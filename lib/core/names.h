/* Numbers distinct keys from 0, in the order in which they first come. A key is a tag and some
 * text, either of which may be left out. */
#ifndef KAPASITE_CORE_NAMES_H
#define KAPASITE_CORE_NAMES_H

#include "core/list.h"

#include <kapasite/text.h>

#define KAPASITE_NO_ID UINT32_MAX
#define KAPASITE_NO_TEXT ((kk_text){"", 0})

typedef struct kapasite_name {
    uint64_t tag, hash;
    size_t offset, size;
} kapasite_name;

/* All zeros is an empty table. */
typedef struct kapasite_names {
    KAPASITE_LIST(kapasite_name) keys;
    KAPASITE_LIST(char) bytes;
    uint32_t *slots; /* each an id + 1, or 0 */
    size_t slot_count;
} kapasite_names;

/* The key's id, or KAPASITE_NO_ID if memory runs out. `text` is not one of the table's own. */
uint32_t kapasite_names_add(kapasite_arena *arena, kapasite_names *names, uint64_t tag,
                            kk_text text);

/* KAPASITE_NO_ID if it was never added. */
uint32_t kapasite_names_find(const kapasite_names *names, uint64_t tag, kk_text text);

void kapasite_names_free(kapasite_arena *arena, kapasite_names *names);

/* It has a terminator, and lasts until the next key is added. */
static inline kk_text kapasite_names_text(const kapasite_names *names, size_t id) {
    return (kk_text){names->bytes.items + names->keys.items[id].offset, names->keys.items[id].size};
}

static inline uint64_t kapasite_pair_tag(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

uint64_t kapasite_hash_step(uint64_t hash, uint64_t next);

#endif
