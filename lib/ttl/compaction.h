/* Gives sparse memory back: empties slabs, drops spare pages, merges the index, and moves blocks to
 * close the heap's gaps. It moves records, so it waits while an entry iterator is open. */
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

typedef enum kb_pressure {
    KB_AT_LEISURE,
    KB_FOR_LOWERED_LIMIT,
    KB_FOR_PUT, /* which is waiting, and so starts nothing that frees memory only after many steps
                 */
} kb_pressure;

/* One step, at max_bytes. Returns the work spent: 0 if there is none to do. */
uint64_t kb_compact_for_room(kb_ttl_store *store, kb_pressure pressure);

/* Moves one of the store's blocks to wherever its memory puts a new one. False if there is no such
 * place, or if the block is a spill that is held or belongs to no entry. */
bool kb_move_block(kb_ttl_store *store, kb_block *block);

/* Keeps resident memory near the bytes in use, after a call that has written or freed about `size`
 * bytes. Its work is in proportion. A shard's pages are purged by its cache, outside the lock. */
void kb_tidy_heap(kb_ttl_store *store, uint64_t size);

#endif
