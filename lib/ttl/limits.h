/* A store's limits, which may change while it runs. */
#ifndef KAPASITE_TTL_LIMITS_H
#define KAPASITE_TTL_LIMITS_H

#include "ttl/config.h"
#include "ttl/store.h"

void kb_set_limits(kb_ttl_store *store, kb_amounts limits);

/* Works towards lowered limits, and takes what it spends from `budget`. False if that ran out. */
bool kb_approach_limits(kb_ttl_store *store, uint64_t *budget);

#endif
