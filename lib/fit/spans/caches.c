#include "fit/spans/caches.h"

#include "core/elementary.h"
#include "fit/result/fitted.h"

#include <math.h>

enum {
    FURTHEST_WRITE = 256, /* calls after its read */
    THINNINGS = 8,
    MOST_FITTED_KEYS = 10000000
};

#define FEWEST_READS 50
#define FEWEST_EXPIRIES 5
#define TOLERATED_SHARE 0.02

/* A read or a write of one key. */
typedef struct key_use {
    double time;
    uint32_t key;
    uint8_t cache;
    bool is_write, is_miss;
} key_use;

typedef struct cache_finder {
    kk_visits *visits;
    kk_found_caches *caches;
    KAPASITE_LIST(key_use) uses;
    kk_keyed_list calls;
} cache_finder;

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

static bool follow_keys(const cache_finder *finder, uint8_t cache, key_history *history) {
    kapasite_arena *arena = finder->visits->arena;
    for (const key_use *use = finder->uses.items; use < finder->uses.items + finder->uses.count;
         use++) {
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
    if (fewest_wrong > TOLERATED_SHARE * history->aged_misses && oldest_hit > youngest_miss) {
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

static void fit_keys(const key_history *history, kk_service_cache *settings) {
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

static bool fit_cache(const cache_finder *finder, uint8_t number) {
    kapasite_arena *arena = finder->visits->arena;
    kk_found_cache *cache = &finder->caches->items[number - 1];
    if (cache->has_hidden_key || cache->reads < FEWEST_READS ||
        cache->tangles > TOLERATED_SHARE * cache->misses) {
        return true;
    }
    key_history history = {.hits = 0};
    const bool good = follow_keys(finder, number, &history);
    cache->is_modelled = good && fit_ttl(&history, &cache->settings);
    if (cache->is_modelled) {
        fit_keys(&history, &cache->settings);
        cache->began_empty = history.ageless_hits <= history.hits / 500;
    }
    kapasite_names_free(arena, &history.keys);
    kapasite_arena_give_back(arena, history.states.items);
    kapasite_arena_give_back(arena, history.ages.items);
    return good;
}

/* ---- Reads and misses ---- */

static kk_visit *call_at(const cache_finder *finder, size_t place) {
    return kk_visit_at(finder->visits, finder->calls.items[place].id);
}

/* The number of the cache that the call reads or writes, as `use` says; else 0. */
static uint8_t cache_used_by(cache_finder *finder, size_t place, uint16_t use) {
    const kk_visit *call = call_at(finder, place);
    const kk_held_span *span = kk_span_of(finder->visits, call);
    if ((span->flags & use) == 0 || call->kind != KK_VISIT_OPAQUE || call->pool == KAPASITE_NO_ID) {
        return 0;
    }
    kk_found_caches *caches = finder->caches;
    for (size_t i = 0; i < caches->count; i++) {
        if (caches->items[i].pool == call->pool && caches->items[i].label == span->detail) {
            return (uint8_t)(i + 1);
        }
    }
    const kk_found_cache found = {
        .pool = call->pool, .label = span->detail, .example = finder->calls.items[place].id};
    return caches->count < KK_MOST_FITTED_CACHES &&
                   KAPASITE_APPEND(finder->visits->arena, *caches, found)
               ? (uint8_t)caches->count
               : 0;
}

/* The place of the write that fills the key that is read at `read`; `read` itself for a hit. */
static size_t find_write(cache_finder *finder, size_t read, uint8_t cache, bool *is_tangled) {
    const uint32_t key = kk_span_of(finder->visits, call_at(finder, read))->key;
    bool has_other_read = false;
    for (size_t at = read + 1; at < finder->calls.count && at <= read + FURTHEST_WRITE; at++) {
        const bool has_key = kk_span_of(finder->visits, call_at(finder, at))->key == key;
        if (cache_used_by(finder, at, KK_FIT_INPUT_CACHE_WRITE) == cache && has_key) {
            *is_tangled = has_other_read;
            return at;
        }
        if (cache_used_by(finder, at, KK_FIT_INPUT_CACHE_READ) == cache) {
            if (has_key) {
                break;
            }
            has_other_read = true;
        }
    }
    return read;
}

/* With no key and no write to go by, a read that another call follows may still be a miss. */
static bool note_uses(cache_finder *finder) {
    for (size_t at = 0; at < finder->calls.count; at++) {
        const uint8_t number =
            cache_used_by(finder, at, KK_FIT_INPUT_CACHE_READ | KK_FIT_INPUT_CACHE_WRITE);
        if (number == 0) {
            continue;
        }
        const kk_held_span *span = kk_span_of(finder->visits, call_at(finder, at));
        key_use use = {span->start, span->key, number,
                       (span->flags & KK_FIT_INPUT_CACHE_WRITE) != 0, false};
        bool is_tangled = false;
        use.is_miss = !use.is_write && find_write(finder, at, number, &is_tangled) != at;
        kk_found_cache *cache = &finder->caches->items[number - 1];
        cache->reads += !use.is_write;
        cache->misses += use.is_miss;
        cache->followed += !use.is_write && at + 1 < finder->calls.count &&
                           call_at(finder, at + 1)->pool != cache->pool;
        cache->tangles += is_tangled;
        cache->has_hidden_key |= span->key == 0;
        if (!KAPASITE_APPEND(finder->visits->arena, finder->uses, use)) {
            return false;
        }
    }
    return true;
}

static bool make_miss(cache_finder *finder, size_t read, size_t write, uint32_t lookup) {
    kk_visits *visits = finder->visits;
    const uint32_t caller = kk_visit_at(visits, lookup)->cause;
    const double end = kk_call_end(call_at(finder, write));
    const uint32_t id = kk_add_stretch(visits, KK_VISIT_MISS, finder->calls.items[write].id, end);
    if (id == KAPASITE_NO_ID) {
        return false;
    }
    kk_visit *miss = kk_visit_at(visits, id);
    miss->span = call_at(finder, read)->span;
    miss->cache = kk_visit_at(visits, lookup)->cache;
    miss->called_at = kk_call_end(call_at(finder, read));
    miss->duration = miss->call_time = fmax(0, end - miss->called_at);
    for (size_t at = read + 1; at <= write; at++) {
        const kk_visit *call = call_at(finder, at);
        if (call->cause == caller && kk_call_end(call) <= end + kk_step_of_calls(visits, miss)) {
            kk_move_into_stretch(visits, finder->calls.items[at].id, id);
        }
    }
    miss->cause = lookup;
    kk_visit_at(visits, lookup)->depth = miss->depth + 1;
    return true;
}

/* From the last call back, so that a cache that is read during another's miss goes inside that. */
static bool make_lookups(cache_finder *finder) {
    kk_visits *visits = finder->visits;
    for (size_t at = finder->calls.count; at-- > 0;) {
        const uint8_t number = cache_used_by(finder, at, KK_FIT_INPUT_CACHE_READ);
        if (number == 0 || !finder->caches->items[number - 1].is_modelled) {
            continue;
        }
        bool is_tangled = false;
        size_t write = find_write(finder, at, number, &is_tangled);
        write = call_at(finder, write)->cause == call_at(finder, at)->cause ? write : at;
        const uint32_t lookup = kk_add_stretch(visits, KK_VISIT_LOOKUP, finder->calls.items[at].id,
                                               kk_call_end(call_at(finder, write)));
        if (lookup == KAPASITE_NO_ID) {
            return false;
        }
        kk_visit_at(visits, lookup)->cache = number;
        if (write != at && !make_miss(finder, at, write, lookup)) {
            return false;
        }
        call_at(finder, at)->cause = lookup;
        finder->calls.items[at].id = lookup;
    }
    return true;
}

static bool search_visits(cache_finder *finder, bool (*search)(cache_finder *finder)) {
    kk_visits *visits = finder->visits;
    for (uint32_t id = 0, count = (uint32_t)visits->list.count; id < count; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        if (visit->first_call != KAPASITE_NO_ID &&
            (kk_entry_flags(visits, visit) & KK_VISIT_EXCLUDED) == 0 &&
            (!kk_list_calls(visits, id, &finder->calls) || !search(finder))) {
            return false;
        }
    }
    return true;
}

bool kk_find_caches(kk_visits *visits, bool is_sample, kk_found_caches *caches) {
    if ((visits->set->flags & KK_FIT_INPUT_CACHE_READ) == 0) {
        return true;
    }
    cache_finder finder = {.visits = visits, .caches = caches};
    bool good = search_visits(&finder, note_uses) && KK_SORT_LIST(visits->arena, finder.uses);
    for (size_t number = 1; good && !is_sample && number <= caches->count; number++) {
        good = fit_cache(&finder, (uint8_t)number);
    }
    kapasite_arena_give_back(visits->arena, finder.uses.items);
    good = good && search_visits(&finder, make_lookups);
    kk_link_visits(visits);
    return good;
}

/* ---- What a hit would have cost ---- */

/* One operation's lookups, by the time that their requests took outside the miss. */
typedef struct lookup_outcomes {
    kk_keyed_list hits, misses;
} lookup_outcomes;

static uint32_t miss_of(const kk_visits *visits, const kk_visit *lookup) {
    uint32_t id = lookup->first_call;
    while (id != KAPASITE_NO_ID && kk_visit_at(visits, id)->kind != KK_VISIT_MISS) {
        id = kk_visit_at(visits, id)->next_call;
    }
    return id != KAPASITE_NO_ID ? id : 0;
}

uint32_t *kk_find_misses(const kk_visits *visits, size_t operations) {
    kapasite_arena *arena = visits->arena;
    uint32_t *found = kapasite_arena_take(arena, visits->list.count, sizeof *found);
    lookup_outcomes *outcomes = kapasite_arena_take(arena, operations + 1, sizeof *outcomes);
    if (found == NULL || outcomes == NULL) {
        return NULL;
    }
    for (uint32_t id = (uint32_t)visits->of_spans; id < visits->list.count; id++) {
        const kk_visit *lookup = kk_visit_at(visits, id);
        if (lookup->kind != KK_VISIT_LOOKUP || lookup->operation == 0) {
            continue;
        }
        kk_keyed outside = {kk_visit_at(visits, lookup->entry)->unqueued, id};
        kk_keyed_list *list = &outcomes[lookup->operation].hits;
        found[id] = miss_of(visits, lookup);
        if (found[id] != 0) {
            outside.key -= kk_visit_at(visits, found[id])->unqueued;
            list = &outcomes[lookup->operation].misses;
        }
        (void)KAPASITE_APPEND(arena, *list, outside);
    }
    for (lookup_outcomes *each = outcomes; each <= outcomes + operations; each++) {
        const bool has_misses = each->misses.count > 0 && KK_SORT_LIST(arena, each->misses) &&
                                KK_SORT_LIST(arena, each->hits);
        for (uint64_t i = 0; has_misses && i < each->hits.count; i++) {
            const uint64_t rank =
                (2 * i + 1) * each->misses.count / (2 * (uint64_t)each->hits.count);
            found[each->hits.items[i].id] = found[each->misses.items[rank].id];
        }
        kapasite_arena_give_back(arena, each->hits.items);
        kapasite_arena_give_back(arena, each->misses.items);
    }
    return kapasite_arena_ok(arena) ? found : NULL;
}
