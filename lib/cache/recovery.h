/* Clearing up after dead members. state.h has the design. */
#ifndef KAPASITE_CACHE_RECOVERY_H
#define KAPASITE_CACHE_RECOVERY_H

#include "cache/state.h"

extern const kb_sharing kb_shared_cache;

/* A kb_cache's reap. */
bool kb_reap_dead_members(kb_cache *cache, bool is_urgent);

/* Whether a cache that no process has open can be trusted once its shards are rebuilt. It writes
 * nothing. */
bool kb_cache_is_sound(kb_cache *cache);

/* Starts all but the entries and the counters of such a cache afresh. This process is its only
 * member. */
void kb_restart_cache(kb_cache *cache);

/* Gives up this member's readers. */
void kb_leave_readers(kb_cache *cache);

#endif
