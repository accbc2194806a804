/* Finds the entry to give up, by the rules in eviction.h. */
#ifndef KAPASITE_TTL_VICTIMS_H
#define KAPASITE_TTL_VICTIMS_H

#include "ttl/eviction/eviction.h"

/* The entry that the store will now remove, and its hash. The store holds one besides `spared`,
 * which may be KB_NONE. */
kb_slot kb_eviction_choose(kb_eviction *eviction, kb_ref spared, int64_t now, uint64_t *hash);

/* A dead entry among the next few of a round of them all or, with `is_last_look`, among the next
 * many; or KB_NO_SLOT. The store holds an entry. */
kb_slot kb_eviction_find_dead(kb_eviction *eviction, int64_t now, bool is_last_look);

#endif
