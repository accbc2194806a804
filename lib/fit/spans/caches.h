/* Finds caches that are read aside: a read of a key and, on a miss, some calls and a write of that
 * key. From the keys and their ages it works out how many there are, their skew and their TTL, so
 * that the model's share of misses can change with the load. */
#ifndef KAPASITE_FIT_SPANS_CACHES_H
#define KAPASITE_FIT_SPANS_CACHES_H

#include "fit/spans/visits.h"

enum {
    KK_MOST_FITTED_CACHES = 64
};

/* The reads and writes of one pool that have one detail. */
typedef struct kk_found_cache {
    uint32_t pool, label; /* of the spans' texts */
    uint32_t example;     /* one of its reads */
    double reads, misses;
    double followed; /* reads that a call to another pool came after */
    double tangles;  /* misses with another of its reads in the middle */
    bool has_hidden_key;
    bool is_modelled; /* else its misses stay a fixed share */
    bool began_empty;
    kk_service_cache settings;
} kk_found_cache;

typedef KAPASITE_LIST(kk_found_cache) kk_found_caches;

/* Gives each read of a modelled cache a stretch, with another inside it for a miss. */
bool kk_find_caches(kk_visits *visits, bool is_sample, kk_found_caches *caches);

/* Once the visits have their operations: by visit, a miss for each lookup. A hit gets that of a
 * request which is as slow in its other parts. 0 where there is none; NULL if memory runs out. */
uint32_t *kk_find_misses(const kk_visits *visits, size_t operations);

#endif
