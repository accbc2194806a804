#include "ttl/databases.h"

#include "ttl/checked.h"

#include <stdlib.h>

static kb_ttl_store **keys_beside(databases *all, span key) {
    return &all->keys[(unsigned char)key.data[0] << 8 | (unsigned char)key.data[1]];
}

void databases_add(databases *all, span key) {
    kb_ttl_store **keys = keys_beside(all, key);
    *keys = *keys ? *keys : new_store((kb_ttl_config){0});
    checked(kb_ttl_store_put(*keys, key.data, key.size, NULL, 0, KB_TTL_FOREVER));
}

void databases_remove(databases *all, span key) {
    kb_ttl_store *keys = *keys_beside(all, key);
    if (keys) {
        kb_ttl_store_remove(keys, key.data, key.size);
    }
}

void databases_flush(databases *all, span key, kb_ttl_store *store) {
    kb_ttl_store *keys = *keys_beside(all, key);
    if (!keys) {
        return;
    }
    /* Taken out first, so that the cache's listener leaves the borrowed keys alone. */
    *keys_beside(all, key) = NULL;
    kb_entry_iter *walk = NULL;
    checked(kb_entry_iter_create(keys, &walk));
    for (kb_entry entry; kb_entry_iter_next(walk, &entry, sizeof entry) == KAPASITE_OK;) {
        kb_ttl_store_remove(store, entry.key, entry.key_size);
    }
    kb_entry_iter_destroy(walk);
    kb_ttl_store_destroy(keys);
}

void databases_free(databases *all) {
    for (size_t i = 0; all && i < MOST_DATABASES; i++) {
        kb_ttl_store_destroy(all->keys[i]);
    }
    free(all);
}
