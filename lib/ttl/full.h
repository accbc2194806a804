/* The long way in, for a write that has met one of the store's limits. */
#ifndef KAPASITE_TTL_FULL_H
#define KAPASITE_TTL_FULL_H

#include "ttl/write.h"

/* Takes over a write whose claim gave `status`. On KB_NO_ROOM it makes room and commits, or
 * refuses before it has evicted anything. On failure it gives back what was claimed. */
kapasite_status kb_write_at_limit(kb_ttl_store *store, kb_write *write, kapasite_status status);

#endif
