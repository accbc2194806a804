/* Finds caches that are read aside: a read of a key and, on a miss, some calls and a write of that
 * key. */
#ifndef KAPASITE_FIT_SPANS_CACHES_H
#define KAPASITE_FIT_SPANS_CACHES_H

#include "fit/spans/keys.h"
#include "fit/spans/visits.h"

enum {
    KK_MOST_FITTED_CACHES = 64
};

typedef KAPASITE_LIST(kk_found_cache) kk_found_caches;

/* Gives each read of a modelled cache a stretch, with another inside it for a miss. */
bool kk_find_caches(kk_visits *visits, bool is_sample, kk_found_caches *caches);

/* Once the visits have their operations: by visit, a miss for each lookup. A hit gets that of a
 * request which is as slow in its other parts. 0 where there is none; NULL if memory runs out. */
uint32_t *kk_find_misses(const kk_visits *visits, size_t operations);

#endif
