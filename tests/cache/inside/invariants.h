/* Checks a cache's structures against each other, from the inside. */
#ifndef KAPASITE_TESTS_CACHE_INSIDE_INVARIANTS_H
#define KAPASITE_TESTS_CACHE_INSIDE_INVARIANTS_H

#include <kapasite/cache.h>

#include <stdbool.h>

/* No call is under way. Unless `has_lent`, there is no pin or load either, and so every byte must
 * belong to an entry or a table. */
void check_cache(kb_cache *cache, bool has_lent);

#endif
