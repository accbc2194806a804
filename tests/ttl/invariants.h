/* Checks a store's structures against each other, from the inside. */
#ifndef KAPASITE_TESTS_TTL_INVARIANTS_H
#define KAPASITE_TESTS_TTL_INVARIANTS_H

#include <kapasite/ttl_store.h>

/* Also of a cache's shard, which is locked or at rest. Returns the bytes of its blocks. */
uint64_t check_structures(const kb_ttl_store *store);

void check_invariants(const kb_ttl_store *store);

#endif
