/* A store's limits, which may change while it runs. */
#ifndef KAPASITE_TTL_LIMITS_H
#define KAPASITE_TTL_LIMITS_H

#include "ttl/config.h"
#include "ttl/store.h"

void kb_set_limits(kb_ttl_store *store, kb_amounts limits);

/* Lowers each cap to its limit, or as near as what is held allows, so that a put has only to make
 * room for itself. A store that never evicts takes the limits at once. */
void kb_tighten_caps(kb_ttl_store *store);

/* Entries may have left since the caps were last tightened. */
static inline void kb_review_caps(kb_ttl_store *store) {
    if (KAPASITE_UNLIKELY(store->is_over_limit)) {
        kb_tighten_caps(store);
    }
}

/* Works towards lowered limits, and takes what it spends from `budget`. False if that ran out.
 * `just_put`, unless it is NULL, is the hash of a live entry that must stay. */
bool kb_approach_limits(kb_ttl_store *store, uint64_t *budget, const uint64_t *just_put);

#endif
