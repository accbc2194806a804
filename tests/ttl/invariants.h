/* Checks a store's structures against each other, from the inside. */
#ifndef KAPASITE_TESTS_TTL_INVARIANTS_H
#define KAPASITE_TESTS_TTL_INVARIANTS_H

#include <kapasite/ttl_store.h>

void check_invariants(const kb_ttl_store *store);

#endif
