/* A store's figures. */
#ifndef KAPASITE_TTL_STATS_PRIVATE_H
#define KAPASITE_TTL_STATS_PRIVATE_H

#include "ttl/store.h"

#include <kapasite/ttl_stats.h>

kb_ttl_stats kb_stats(const kb_ttl_store *store);
kb_ttl_census kb_census(const kb_ttl_store *store, int64_t ahead);

#endif
