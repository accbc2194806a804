/* Reads a caller's cache config, and shares out its limits. */
#ifndef KAPASITE_CACHE_SETTINGS_H
#define KAPASITE_CACHE_SETTINGS_H

#include "ttl/config.h"

#include <kapasite/cache_calls.h>

enum {
    KB_LEAST_SHARD_BYTES = 32 << 10 /* that a lowered limit may leave to each */
};

typedef struct kb_cache_settings {
    kb_ttl_config store; /* with its defaults filled in */
    uint32_t shards;     /* a power of two */
} kb_cache_settings;

/* `given` may be NULL. */
kapasite_fault kb_cache_settings_read(kb_cache_settings *settings, const kb_cache_config *given);

/* One shard's even share, by which it sizes its slabs and tables. */
kb_amounts kb_share_of(kb_amounts limits, uint32_t shards);

#endif
