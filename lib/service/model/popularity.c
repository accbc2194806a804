#include "service/model/popularity.h"

#include "core/elementary.h"
#include "sim/times.h"

#include <math.h>

enum {
    MOST_KEY_REJECTIONS = 64, /* so that no generator can make a draw loop */
    BAND_FINENESS = 16,
    IDLE_TIME_HALVINGS = 24
};

static double bounded_exp(double x) {
    return kapasite_exp(fmax(fmin(x, 600), -600));
}

static double weight_of_key(double exponent, double key) {
    return bounded_exp(-exponent * kapasite_log(key));
}

static bool is_harmonic(double exponent) {
    return fabs(1 - exponent) < 1e-7;
}

/* The integral of the weight, from 1. */
static double area_up_to(double exponent, double key) {
    const double rise = 1 - exponent;
    return is_harmonic(exponent) ? kapasite_log(key)
                                 : (bounded_exp(rise * kapasite_log(key)) - 1) / rise;
}

static double key_at_area(double exponent, double area) {
    const double rise = 1 - exponent;
    return bounded_exp(
        is_harmonic(exponent) ? area : kapasite_log(fmax(1 + area * rise, 0x1p-1000)) / rise);
}

static double least_area_of(double exponent, double key) {
    return area_up_to(exponent, key + 0.5) - weight_of_key(exponent, key);
}

kk_popularity kk_popularity_of(const kk_service_cache *cache) {
    const double exponent = cache->zipf;
    return (kk_popularity){cache->keys, exponent, least_area_of(exponent, 1),
                           area_up_to(exponent, (double)cache->keys + 0.5),
                           2 - key_at_area(exponent, least_area_of(exponent, 2))};
}

uint64_t kk_draw_key(const kk_popularity *popularity, kapasite_random *random) {
    if (popularity->exponent == 0) {
        return 1 + kapasite_random_below(random, popularity->keys);
    }
    const double span = popularity->last_area - popularity->first_area;
    for (uint32_t rejections = 0; rejections < MOST_KEY_REJECTIONS; rejections++) {
        const double area = popularity->first_area + span * kapasite_random_unit(random);
        const double point = key_at_area(popularity->exponent, area);
        const double key = fmax(fmin(floor(point + 0.5), (double)popularity->keys), 1);
        if (key - point <= popularity->sure_gap ||
            area >= least_area_of(popularity->exponent, key)) {
            return (uint64_t)key;
        }
    }
    return 1;
}

/* 1 - e^-x, also for a tiny x. */
static double saturation(double x) {
    return x < 1e-6 ? x : 1 - bounded_exp(-x);
}

static double presence_at(const kk_occupancy *occupancy, double rate) {
    double reads = rate * occupancy->ttl; /* in one stay */
    if (occupancy->idle_time != 0) {
        const double idle_reads = fmin(rate * occupancy->idle_time, 100);
        const double until_evicted = saturation(idle_reads) * bounded_exp(idle_reads);
        reads = occupancy->ttl != 0 ? until_evicted * saturation(kk_ratio(reads, until_evicted))
                                    : until_evicted;
    } else if (occupancy->ttl == 0) {
        return rate > 0;
    }
    return reads / (1 + reads);
}

bool kk_next_band(const kk_occupancy *occupancy, kk_key_band *band) {
    const kk_popularity *popularity = &occupancy->popularity;
    band->first = kapasite_max(band->first + band->count, 1);
    if (band->first > popularity->keys) {
        return false;
    }
    const uint64_t left = popularity->keys - band->first + 1;
    band->count = popularity->exponent == 0
                      ? left
                      : kapasite_min(kapasite_max(band->first / BAND_FINENESS, 1), left);
    const double middle = (double)band->first + (double)(band->count - 1) / 2;
    band->rate = occupancy->top_rate * weight_of_key(popularity->exponent, middle);
    band->presence = presence_at(occupancy, band->rate);
    return true;
}

double kk_expected_entries(const kk_occupancy *occupancy) {
    double entries = 0;
    for (kk_key_band band = {0}; kk_next_band(occupancy, &band);) {
        entries += (double)band.count * band.presence;
    }
    return entries;
}

static kk_occupancy occupancy_without_limit(const kk_service_cache *cache, double get_rate) {
    kk_occupancy occupancy = {kk_popularity_of(cache), 1,
                              (double)cache->ttl * (1 - cache->ttl_jitter / 2), 0};
    double weights = 0;
    for (kk_key_band band = {0}; kk_next_band(&occupancy, &band);) {
        weights += (double)band.count * band.rate;
    }
    occupancy.top_rate = get_rate / weights;
    return occupancy;
}

kk_occupancy kk_occupancy_of(const kk_service_cache *cache, double get_rate) {
    kk_occupancy occupancy = occupancy_without_limit(cache, get_rate);
    const double limit = (double)cache->max_entries;
    if (limit == 0 || kk_expected_entries(&occupancy) <= limit) {
        return occupancy;
    }
    double low = -50, high = 400; /* logarithms of the idle time */
    for (uint32_t i = 0; i < IDLE_TIME_HALVINGS; i++) {
        const double middle = (low + high) / 2;
        occupancy.idle_time = kapasite_exp(middle);
        *(kk_expected_entries(&occupancy) > limit ? &high : &low) = middle;
    }
    return occupancy;
}

/* The best policy spends its room on the keys that are read most. */
double kk_least_miss_share(const kk_service_cache *cache, double get_rate) {
    const kk_occupancy occupancy = occupancy_without_limit(cache, get_rate);
    double room = (double)(cache->max_entries != 0 ? cache->max_entries : cache->keys), hits = 0;
    for (kk_key_band band = {0}; kk_next_band(&occupancy, &band);) {
        const double entries = fmin((double)band.count * band.presence, room);
        hits += entries * band.rate;
        room -= entries;
    }
    const double misses = 1 - kk_ratio(hits, get_rate);
    return misses > 1e-12 ? misses : 0;
}
