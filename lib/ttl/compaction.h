/* Gives sparse memory back: empties slabs, drops spare pages, merges the index.
 * It moves records, so it waits while an entry iterator is open. */
#ifndef KAPASITE_TTL_COMPACTION_H
#define KAPASITE_TTL_COMPACTION_H

#include "ttl/store.h"

/* The pages that compaction leaves to a nearly empty store. */
enum {
    KB_LEAST_PAGES = 2
};

bool kb_compaction_is_due(const kb_ttl_store *store);

/* Takes what it spends from `budget`. False if that ran out first. */
bool kb_compact(kb_ttl_store *store, uint64_t *budget);

/* One step, for a put at max_bytes. Returns the work spent: 0 if there is none to do. */
uint64_t kb_compact_for_room(kb_ttl_store *store);

#endif
