#include "fit/spans/keys.h"

#include "core/elementary.h"
#include "fit/result/fitted.h"
#include "sim/service/popularity.h"

#include <math.h>

enum {
    THINNINGS = 8,
    MOST_FITTED_KEYS = 10000000
};

#define FEWEST_READS 50
#define FEWEST_EXPIRIES 5
#define LONGEST_UNSEEN_TTL 100 /* times the traces' length */
#define TOLERATED_OVERLAP 0.02

/* ---- The TTL ---- */

typedef struct key_state {
    double written_at, reads;
    bool is_written;
} key_state;

/* What one cache's uses show. An age is from a key's last write to a read; its id is 1 for a miss.
 */
typedef struct key_history {
    kapasite_names keys;
    KAPASITE_LIST(key_state) states;
    kk_keyed_list ages;
    double hits, ageless_hits, aged_misses;
} key_history;

static bool follow_keys(kapasite_arena *arena, const kk_key_uses *uses, uint8_t cache,
                        key_history *history) {
    for (const kk_key_use *use = uses->items; use < uses->items + uses->count; use++) {
        if (use->cache != cache) {
            continue;
        }
        const uint32_t id = kapasite_names_add(arena, &history->keys, use->key, KAPASITE_NO_TEXT);
        if (id == KAPASITE_NO_ID || !KAPASITE_RESERVE(arena, history->states, (size_t)id + 1)) {
            return false;
        }
        key_state *state = &history->states.items[id];
        if (use->is_write) {
            state->written_at = use->time;
            state->is_written = true;
            continue;
        }
        state->reads++;
        history->hits += !use->is_miss;
        history->ageless_hits += !use->is_miss && !state->is_written;
        history->aged_misses += use->is_miss && state->is_written;
        const kk_keyed age = {use->time - state->written_at, use->is_miss};
        if (state->is_written && !KAPASITE_APPEND(arena, history->ages, age)) {
            return false;
        }
    }
    return KK_SORT_LIST(arena, history->ages);
}

/* The TTL is the age that best parts hits from misses. Where they overlap it has a jitter, and runs
 * from the youngest misses to the oldest hits. Misses at any age are evictions or deletions, which
 * say nothing of a TTL. */
static bool fit_ttl(const key_history *history, kk_service_cache *settings) {
    const kk_keyed *ages = history->ages.items;
    const double aged_hits = (double)history->ages.count - history->aged_misses;
    if (history->aged_misses < FEWEST_EXPIRIES || aged_hits < FEWEST_EXPIRIES) {
        return false;
    }
    double hits = 0, misses = 0; /* of those so far */
    double fewest_wrong = (double)INFINITY;
    double ttl = 0, youngest_miss = 0, oldest_hit = 0;
    for (size_t i = 0; i + 1 < history->ages.count; i++) {
        const double between = (ages[i].key + ages[i + 1].key) / 2;
        *(ages[i].id != 0 ? &misses : &hits) += 1;
        if (misses + aged_hits - hits < fewest_wrong) {
            fewest_wrong = misses + aged_hits - hits;
            ttl = between;
        }
        youngest_miss = misses <= floor(history->aged_misses / 200) ? between : youngest_miss;
        oldest_hit = ages[i].id == 0 && hits <= ceil(aged_hits * 0.999) ? between : oldest_hit;
    }
    if (fewest_wrong > TOLERATED_OVERLAP * history->aged_misses && oldest_hit > youngest_miss) {
        ttl = oldest_hit;
        settings->ttl_jitter = round(100 * (1 - youngest_miss / oldest_hit)) / 100;
    }
    settings->ttl =
        (uint64_t)fmin(round(ttl * 1000) * KK_FITTED_SECOND / 1000, (double)KK_MAX_TURNS);
    return settings->ttl > 0 && settings->ttl_jitter <= 0.75;
}

/* ---- The keys ----
 *
 * A cache's misses go by how many different keys a number of reads comes upon. So the keys and the
 * skew are those that give the right number, both for all the reads and for random parts of them.
 */

typedef struct distinct_keys {
    double reads[THINNINGS], found[THINNINGS];
} distinct_keys;

/* The chance that at least one of `tries` succeeds. */
static double chance_of_any(double chance, double tries) {
    if (chance >= 1) {
        return 1;
    }
    const double exponent = tries * (chance < 1e-7 ? chance : -kapasite_log(1 - chance));
    return exponent < 1e-7 ? exponent : 1 - kapasite_exp(-fmin(exponent, 600));
}

/* Under Zipf's law. Neighbouring keys are taken together. */
static double expected_distinct(double keys, double zipf, double reads) {
    double total = 0;
    double distinct = 0;
    for (int has_total = 0; has_total < 2; has_total++) {
        for (uint64_t first = 1, count = 1; (double)first <= keys;
             first += count, count = first / 8 + 1) {
            const double band = fmin((double)count, keys + 1 - (double)first);
            const double weight =
                kapasite_exp(-zipf * kapasite_log((double)first + (band - 1) / 2));
            if (has_total) {
                distinct += band * chance_of_any(weight / total, reads);
            } else {
                total += band * weight;
            }
        }
    }
    return distinct;
}

/* Finds the keys for this skew, and returns how badly the two fit. */
static double try_skew(const distinct_keys *seen, double zipf, double *keys) {
    double low = seen->found[0];
    double high = fmax(MOST_FITTED_KEYS, low);
    while (high > low * 1.001) {
        const double middle = sqrt(low * high);
        *(expected_distinct(middle, zipf, seen->reads[0]) < seen->found[0] ? &low : &high) = middle;
    }
    *keys = round(low);
    double misfit = 0;
    for (size_t i = 0; i < THINNINGS && seen->reads[i] >= 4; i++) {
        const double error = expected_distinct(*keys, zipf, seen->reads[i]) / seen->found[i] - 1;
        misfit += error * error;
    }
    return misfit;
}

static void fit_popularity(const key_history *history, kk_service_cache *settings) {
    distinct_keys seen = {.reads = {0}};
    for (size_t id = 0; id < history->keys.keys.count; id++) {
        const double reads = history->states.items[id].reads;
        for (size_t i = 0; i < THINNINGS && reads > 0; i++) {
            seen.reads[i] += ldexp(reads, -(int)i);
            seen.found[i] += chance_of_any(ldexp(1, -(int)i), reads);
        }
    }
    double least_misfit = (double)INFINITY;
    int best = 0; /* in hundredths: first in tens, and then around the best of those */
    for (int step = 10, from = 0, until = 300; step > 0;
         step /= 10, from = best - 9, until = best + 9) {
        for (int skew = from > 0 ? from : 0; skew <= until; skew += step) {
            double keys = 0;
            const double misfit = try_skew(&seen, skew / 100.0, &keys);
            if (misfit < least_misfit) {
                least_misfit = misfit;
                best = skew;
                settings->keys = (uint64_t)keys;
                settings->zipf = skew / 100.0;
            }
        }
    }
}

/* A TTL that is longer than the traces still shows in the keys that were there when they began: it
 * is the one that gives the measured share of misses. */
static bool estimate_ttl(const kk_key_uses *uses, kk_found_cache *cache) {
    const double length = uses->items[uses->count - 1].time - uses->items[0].time;
    if (length <= 0) {
        return false;
    }
    const double gets = cache->reads / (length * KK_FITTED_SECOND);
    double low = length / 2;
    double high = LONGEST_UNSEEN_TTL * length;
    while (high > low * 1.002) {
        const double middle = sqrt(low * high);
        cache->settings.ttl = (uint64_t)fmin(middle * KK_FITTED_SECOND + 1, (double)KK_MAX_TURNS);
        const bool is_too_short =
            kk_least_miss_share(&cache->settings, gets, 0) > cache->misses / cache->reads;
        *(is_too_short ? &low : &high) = middle;
    }
    return low > length / 2 && high < LONGEST_UNSEEN_TTL * length;
}

bool kk_fit_keys(kapasite_arena *arena, const kk_key_uses *uses, uint8_t number,
                 kk_found_cache *cache) {
    if (cache->reads < FEWEST_READS) {
        return true;
    }
    key_history history = {.hits = 0};
    const bool good = follow_keys(arena, uses, number, &history);
    cache->began_empty = history.ageless_hits <= history.hits / 500;
    cache->has_unseen_ttl = history.aged_misses < FEWEST_EXPIRIES && !cache->began_empty &&
                            cache->misses >= FEWEST_READS;
    if (good && (cache->has_unseen_ttl || fit_ttl(&history, &cache->settings))) {
        fit_popularity(&history, &cache->settings);
        cache->is_modelled = !cache->has_unseen_ttl || estimate_ttl(uses, cache);
    }
    kapasite_names_free(arena, &history.keys);
    kapasite_arena_give_back(arena, history.states.items);
    kapasite_arena_give_back(arena, history.ages.items);
    return good;
}
