/* The command gives its stores only valid arguments, so they fail only for lack of memory. */
#ifndef COMMAND_TTL_CHECKED_H
#define COMMAND_TTL_CHECKED_H

#include "base/memory.h"

#include <kapasite/ttl_store.h>

static inline kapasite_status checked(kapasite_status status) {
    if (status == KAPASITE_ERR_NO_MEMORY) {
        out_of_memory();
    }
    return status;
}

/* A store on a manual clock, which gives the same results every time. */
static inline kb_ttl_store *new_store(kb_ttl_config config) {
    kb_ttl_store *store = NULL;
    config.struct_size = sizeof config;
    config.flags = KB_TTL_MANUAL_CLOCK | KB_TTL_FIXED_HASH;
    kb_ttl_store_create(&config, &store);
    return or_exit(store);
}

#endif
