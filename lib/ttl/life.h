/* A store's start and end, in memory that its owner provides. */
#ifndef KAPASITE_TTL_LIFE_H
#define KAPASITE_TTL_LIFE_H

#include "ttl/store.h"

/* These take a config that kb_config_read() has passed. */

/* The bytes of the handle, with its policy's state after it. */
size_t kb_store_size(const kb_ttl_config *config);

/* False if the operating system has no random bytes. */
bool kb_choose_secret(const kb_ttl_config *config, kb_secret *secret);

void kb_store_start(kb_ttl_store *store, const kb_ttl_config *config, const kb_secret *secret);

/* Whether kb_remove_all() would give back memory, even with no entry held. */
static inline bool kb_store_has_tables(const kb_ttl_store *store) {
    return store->slabs.table_size != 0 || store->index.segments != 0;
}

#endif
