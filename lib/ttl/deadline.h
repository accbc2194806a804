/* Changes to a live entry's deadline. */
#ifndef KAPASITE_TTL_DEADLINE_H
#define KAPASITE_TTL_DEADLINE_H

#include "ttl/store.h"

kapasite_status kb_check_conditions(uint32_t conditions);

/* A TTL of 0 or less removes the entry. */
kapasite_status kb_set_ttl(kb_ttl_store *store, kb_key key, int64_t ttl, uint32_t conditions);

/* The live entry, made to last at least `ttl` more ticks, but no later than `latest`. */
kb_slot kb_slide(kb_ttl_store *store, kb_key key, int64_t ttl, int64_t latest);

#endif
