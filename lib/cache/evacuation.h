/* Makes a free run in an arena whose free memory is scattered.
 *
 * It picks the window that has the least in it, and moves each block in that to a hole elsewhere.
 * As the window's units come free it claims them as fillers, so that no other call takes them. If
 * its process dies, the rebuild of its shard frees those. */
#ifndef KAPASITE_CACHE_EVACUATION_H
#define KAPASITE_CACHE_EVACUATION_H

#include "cache/state.h"

/* A kb_sharing's clear_run. It evicts nothing. */
bool kb_clear_run(kb_cache *cache, kb_shard *home, size_t size);

#endif
