/* How often each key of a cache is read, and what follows for its contents. Keys count from 1. */
#ifndef KAPASITE_SIM_SERVICE_POPULARITY_H
#define KAPASITE_SIM_SERVICE_POPULARITY_H

#include "core/list.h"
#include "sim/service/parts/weighted_choice.h"

#include <kapasite/service_parts.h>

#include <stdbool.h>

/* Zipf's law. A draw picks a band of keys as if all were as popular as its first, and then a key
 * in it, which is rejected by as much as it is less so. */
typedef struct kk_popularity {
    double exponent;
    double sure_share; /* below which a draw is never rejected */
    uint32_t bands, capacity;
    kk_choice *choices;
    uint64_t *firsts; /* of each band, and then the one after the last key */
} kk_popularity;

/* Starts from zeros, or from an earlier fit, which it leaves as it is if the arena fails. */
void kk_popularity_fit(kk_popularity *popularity, const kk_service_cache *cache,
                       kapasite_arena *arena);

uint64_t kk_draw_key(const kk_popularity *popularity, kapasite_random *random);

/* One store in its steady state, if misses are loaded at once. A key that is read at rate r, and
 * stays for a time S after each put, is there rS / (1 + rS) of the time. A limit favours the keys
 * that are read at least once in some `idle_time`, which is set so that the store is full. */
typedef struct kk_occupancy {
    const kk_service_cache *cache;
    double get_rate, top_rate; /* of all keys, and of key 1 */
    double ttl;                /* the mean; 0 for none */
    double idle_time;          /* 0 if the limit is never reached */
} kk_occupancy;

kk_occupancy kk_occupancy_of(const kk_service_cache *cache, double get_rate);

double kk_rate_of_key(const kk_occupancy *occupancy, double key);

/* The chance that a key which is read at this rate is there, and is not evicted in the next `age`
 * turns. */
double kk_presence_after(const kk_occupancy *occupancy, double rate, double age);

/* Neighbouring keys, which are read about as often as each other. */
typedef struct kk_key_band {
    uint64_t first, count;
    double rate, presence; /* of each */
} kk_key_band;

/* Steps from a band of zeros to the first, and so on. False after the last. */
bool kk_next_band(const kk_occupancy *occupancy, kk_key_band *band);

/* Likewise, over all keys. */
double kk_entries_after(const kk_occupancy *occupancy, double age);

static inline double kk_expected_entries(const kk_occupancy *occupancy) {
    return kk_entries_after(occupancy, 0);
}

/* About how long an empty store takes to come to this state. */
double kk_time_to_fill(const kk_occupancy *occupancy);

/* No policy of eviction misses less often than this. Unless `age` is 0, the store was empty so many
 * turns ago. */
double kk_least_miss_share(const kk_service_cache *cache, double get_rate, double age);

#endif
