/* The work that waits for a sweep: expiry, lowered limits and compaction, in that order. */
#ifndef KAPASITE_TTL_SWEEP_H
#define KAPASITE_TTL_SWEEP_H

#include "ttl/store.h"

/* Takes what it spends from `budget`, which is not 0. */
kapasite_status kb_sweep(kb_ttl_store *store, uint64_t *budget);

int64_t kb_next_sweep(const kb_ttl_store *store);

#endif
