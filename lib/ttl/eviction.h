/* Chooses the entry to give up at a limit, by generalised CLOCK.
 *
 * A hand goes round the slabs in order of age. Each use of an entry earns it a credit, up to
 * three; each pass of the hand takes one, and an entry with none goes. A new entry has none, so
 * keys that are never read do not push out those that are. */
#ifndef KAPASITE_TTL_EVICTION_H
#define KAPASITE_TTL_EVICTION_H

#include "ttl/store.h"

/* Removes one entry. The store must hold one that is not pinned. */
void kb_evict(kb_ttl_store *store);

/* Removes a dead entry near the hand, if there is one. The store must hold an entry. */
bool kb_evict_dead(kb_ttl_store *store);

#endif
