#include "sim/service/popularity.h"

#include "core/elementary.h"
#include "sim/figures.h"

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

/* 0 past the last key. */
static uint64_t keys_in_band(const kk_service_cache *cache, uint64_t first) {
    const uint64_t left = cache->keys + 1 - first;
    return cache->zipf == 0 ? left : kapasite_min(kapasite_max(first / BAND_FINENESS, 1), left);
}

void kk_popularity_fit(kk_popularity *popularity, const kk_service_cache *cache,
                       kapasite_arena *arena) {
    kk_popularity fit = *popularity;
    fit.bands = 0;
    for (uint64_t first = 1; first <= cache->keys; first += keys_in_band(cache, first)) {
        fit.bands++;
    }
    if (fit.bands > fit.capacity) {
        fit.capacity = fit.bands;
        fit.choices = kapasite_arena_take(arena, fit.capacity, sizeof *fit.choices);
        fit.firsts = kapasite_arena_take(arena, (size_t)fit.capacity + 1, sizeof *fit.firsts);
    }
    if (fit.firsts == NULL) {
        return;
    }
    fit.exponent = cache->zipf;
    fit.sure_share = weight_of_key(cache->zipf, 1 + 1.0 / BAND_FINENESS);
    fit.firsts[0] = 1;
    for (uint32_t band = 0; band < fit.bands; band++) {
        const uint64_t first = fit.firsts[band], count = keys_in_band(cache, first);
        fit.choices[band].end = (double)count * weight_of_key(cache->zipf, (double)first);
        fit.firsts[band + 1] = first + count;
    }
    kk_choices_arrange(fit.choices, fit.bands);
    *popularity = fit;
}

uint64_t kk_draw_key(const kk_popularity *popularity, kapasite_random *random) {
    for (uint32_t rejections = 0;; rejections++) {
        const uint64_t *band =
            popularity->firsts + kk_draw_choice(popularity->choices, popularity->bands, random);
        const uint64_t key = band[0] + kapasite_random_below(random, band[1] - band[0]);
        const double share = kapasite_random_unit(random);
        if (share < popularity->sure_share || rejections == MOST_KEY_REJECTIONS ||
            share < weight_of_key(popularity->exponent, (double)key / (double)band[0])) {
            return key;
        }
    }
}

double kk_rate_of_key(const kk_occupancy *occupancy, double key) {
    return occupancy->top_rate * weight_of_key(occupancy->cache->zipf, key);
}

/* The key's stay is counted in reads. Under a limit, the store's policy keeps a key that is read x
 * times in `idle_time` for about x^3 reads, and mostly lets one with an x under 1 go at once. That
 * shape was measured on the store, from a skew of 0 to 1.2, and gives its misses to about 5%. */
double kk_presence_after(const kk_occupancy *occupancy, double rate, double age) {
    const double until_expiry = rate * occupancy->ttl;
    if (occupancy->idle_time == 0) {
        return occupancy->ttl != 0 ? until_expiry / (1 + until_expiry) : rate > 0;
    }
    const double x = fmax(fmin(rate * occupancy->idle_time, 1e30), 1e-30);
    const double until_evicted = x * x * x;
    const double stay = 1 / (1 / until_evicted + kk_ratio(1 + 1 / (x * x), until_expiry));
    return stay / (1 + stay) * (age > 0 ? bounded_exp(-rate * age / until_evicted) : 1);
}

bool kk_next_band(const kk_occupancy *occupancy, kk_key_band *band) {
    band->first = kapasite_max(band->first + band->count, 1);
    band->count = keys_in_band(occupancy->cache, band->first);
    if (band->count == 0) {
        return false;
    }
    const double middle = (double)band->first + (double)(band->count - 1) / 2;
    band->rate = kk_rate_of_key(occupancy, middle);
    band->presence = kk_presence_after(occupancy, band->rate, 0);
    return true;
}

double kk_entries_after(const kk_occupancy *occupancy, double age) {
    double entries = 0;
    for (kk_key_band band = {0}; kk_next_band(occupancy, &band);) {
        entries += (double)band.count *
                   (age > 0 ? kk_presence_after(occupancy, band.rate, age) : band.presence);
    }
    return entries;
}

double kk_time_to_fill(const kk_occupancy *occupancy) {
    const double to_read_all = 3 * kk_ratio((double)occupancy->cache->keys, occupancy->get_rate);
    const double filling = occupancy->idle_time != 0 ? 2 * occupancy->idle_time : to_read_all;
    return occupancy->cache->ttl != 0 ? fmin(filling, (double)occupancy->cache->ttl) : filling;
}

static kk_occupancy occupancy_without_limit(const kk_service_cache *cache, double get_rate) {
    kk_occupancy occupancy = {cache, get_rate, 1, (double)cache->ttl * (1 - cache->ttl_jitter / 2),
                              0};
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
double kk_least_miss_share(const kk_service_cache *cache, double get_rate, double age) {
    const kk_occupancy occupancy = occupancy_without_limit(cache, get_rate);
    double room = (double)(cache->max_entries != 0 ? cache->max_entries : cache->keys), hits = 0;
    for (kk_key_band band = {0}; kk_next_band(&occupancy, &band);) {
        const double read_since = age > 0 ? 1 - bounded_exp(-band.rate * age) : 1;
        const double entries = fmin((double)band.count * fmin(band.presence, read_since), room);
        hits += entries * band.rate;
        room -= entries;
    }
    const double misses = 1 - kk_ratio(hits, get_rate);
    return misses > 1e-12 ? misses : 0;
}
