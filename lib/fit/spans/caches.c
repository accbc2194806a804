#include "fit/spans/caches.h"

#include <math.h>

enum {
    FURTHEST_WRITE = 256, /* calls after its read */
    NEAR_CALLS = 4,
    KINDS_OF_CALL = 512,
    FEWEST_FOR_A_HABIT = 5,
    ANY_CACHE_USE = KK_FIT_INPUT_CACHE_READ | KK_FIT_INPUT_CACHE_WRITE
};

#define TOLERATED_SHARE 0.02

/* How often one kind of call came near a cache's reads. A coarse clock hides the order of calls in
 * any one request, but these counts show it. */
typedef struct cache_pair {
    uint32_t beside_hit;
    uint32_t beside_miss; /* it began with the read, and went on during the miss */
} cache_pair;

typedef struct cache_finder {
    kk_visits *visits;
    kk_found_caches *caches;
    kk_key_uses uses;
    kk_keyed_list calls; /* a key is 1 + the place of the read whose miss has claimed it, or 0 */
    double clock_step;
    cache_pair *pairs; /* by cache, and then as from kind_of_call() */
} cache_finder;

/* ---- Reads and misses ---- */

static kk_visit *call_at(const cache_finder *finder, size_t place) {
    return kk_visit_at(finder->visits, finder->calls.items[place].id);
}

/* The number of the cache that the call reads or writes, as `use` says; else 0. */
static uint8_t cache_used_by(cache_finder *finder, size_t place, uint16_t use) {
    const kk_visit *call = call_at(finder, place);
    const kk_held_span *span = kk_span_of(finder->visits, call);
    const bool is_ignored_read = call->is_detached && (span->flags & KK_FIT_INPUT_CACHE_READ) != 0;
    if ((span->flags & use) == 0 || call->kind != KK_VISIT_OPAQUE || call->pool == KAPASITE_NO_ID ||
        is_ignored_read) {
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
static size_t find_write(cache_finder *finder, size_t read, uint8_t cache) {
    const uint32_t key = kk_span_of(finder->visits, call_at(finder, read))->key;
    for (size_t at = read + 1; at < finder->calls.count && at <= read + FURTHEST_WRITE; at++) {
        if (kk_span_of(finder->visits, call_at(finder, at))->key != key) {
            continue;
        }
        if (cache_used_by(finder, at, KK_FIT_INPUT_CACHE_WRITE) == cache) {
            return at;
        }
        if (cache_used_by(finder, at, KK_FIT_INPUT_CACHE_READ) == cache) {
            break;
        }
    }
    return read;
}

static bool uses_a_cache(const cache_finder *finder, size_t place) {
    return (kk_span_of(finder->visits, call_at(finder, place))->flags & ANY_CACHE_USE) != 0;
}

/* Several misses may be under way at once, so each claims the calls that led to its write: the one
 * that ended last before it, the one that ended last before that, and so on back to the read.
 * Returns how many those are. */
static size_t claim_calls(cache_finder *finder, size_t read, size_t write) {
    const double earliest = kk_call_end(call_at(finder, read)) - finder->clock_step;
    finder->calls.items[write].key = (double)(read + 1);
    for (size_t next = write, claimed = 0;; claimed++) {
        const double latest = call_at(finder, next)->called_at + finder->clock_step;
        size_t best = read;
        for (size_t at = read + 1; at < next; at++) {
            const kk_visit *call = call_at(finder, at);
            const bool fits = finder->calls.items[at].key == 0 && !uses_a_cache(finder, at) &&
                              !call->is_detached && call->called_at >= earliest &&
                              kk_call_end(call) <= latest;
            if (fits && (best == read || kk_call_end(call) > kk_call_end(call_at(finder, best)))) {
                best = at;
            }
        }
        if (best == read) {
            return claimed;
        }
        finder->calls.items[best].key = (double)(read + 1);
        next = best;
    }
}

/* Misses that share their calls, as when one query loads several keys, cost less than their sum. */
static bool shares_its_load(cache_finder *finder, size_t read, size_t write, uint8_t cache) {
    bool has_other_use = false;
    for (size_t at = read + 1; at < write; at++) {
        has_other_use |= cache_used_by(finder, at, ANY_CACHE_USE) == cache;
    }
    return claim_calls(finder, read, write) == 0 && has_other_use;
}

static cache_pair *pair_of(const cache_finder *finder, size_t cache, size_t kind) {
    return &finder->pairs[cache * KINDS_OF_CALL + kind];
}

static bool start_together(const cache_finder *finder, size_t one, size_t other) {
    return fabs(call_at(finder, one)->called_at - call_at(finder, other)->called_at) <
           finder->clock_step / 2;
}

/* The number of the cache that it reads, or else a hash above those. */
static size_t kind_of_call(cache_finder *finder, size_t place) {
    const kk_visit *call = call_at(finder, place);
    const uint8_t cache =
        call->cache != 0 ? call->cache : cache_used_by(finder, place, KK_FIT_INPUT_CACHE_READ);
    if (cache != 0) {
        return cache;
    }
    const kk_held_span *span = kk_span_of(finder->visits, call);
    const uint64_t hash =
        kapasite_hash_step(call->pool, kapasite_pair_tag(span->name, span->detail));
    return KINDS_OF_CALL - 1 - (size_t)(hash % (KINDS_OF_CALL - 1 - KK_MOST_FITTED_CACHES));
}

static size_t first_near(size_t place) {
    return place > NEAR_CALLS ? place - NEAR_CALLS : 0;
}

static bool is_near(const cache_finder *finder, size_t place, size_t read) {
    return place < finder->calls.count && place <= read + NEAR_CALLS;
}

/* Whether a call that began with a miss went on beside it. The miss has claimed its own calls. */
static bool overlaps_miss(cache_finder *finder, size_t place, size_t read) {
    const uint8_t cache = cache_used_by(finder, place, KK_FIT_INPUT_CACHE_READ);
    const size_t last = cache != 0 ? find_write(finder, place, cache) : place;
    return start_together(finder, place, read) && finder->calls.items[place].key == 0 &&
           kk_call_end(call_at(finder, last)) >
               kk_call_end(call_at(finder, read)) + finder->clock_step;
}

static void note_neighbours(cache_finder *finder, size_t read, uint8_t cache, bool is_miss) {
    for (size_t at = first_near(read); is_near(finder, at, read); at++) {
        cache_pair *pair = pair_of(finder, cache, kind_of_call(finder, at));
        pair->beside_hit += at != read && !is_miss;
        pair->beside_miss += at != read && is_miss && overlaps_miss(finder, at, read);
    }
}

static bool is_habit(uint32_t count, double chances) {
    return count >= FEWEST_FOR_A_HABIT && count > TOLERATED_SHARE * chances;
}

/* Whether a kind of call is made only during a cache's misses. */
static bool encloses(const cache_finder *finder, size_t cache, size_t kind) {
    const kk_found_cache *found = &finder->caches->items[cache - 1];
    return cache != kind &&
           !is_habit(pair_of(finder, cache, kind)->beside_hit, found->reads - found->misses);
}

/* Marks a new lookup, and the calls that begin with it, if such calls overlap its misses. */
static void mark_concurrent(cache_finder *finder, size_t lookup, uint8_t cache) {
    for (size_t at = first_near(lookup); is_near(finder, at, lookup); at++) {
        const size_t kind = kind_of_call(finder, at);
        const bool is_nested = encloses(finder, cache, kind) ||
                               (kind <= KK_MOST_FITTED_CACHES && encloses(finder, kind, cache));
        if (at != lookup && !is_nested &&
            is_habit(pair_of(finder, cache, kind)->beside_miss,
                     finder->caches->items[cache - 1].misses)) {
            call_at(finder, at)->is_concurrent = call_at(finder, lookup)->is_concurrent = true;
        }
    }
}

/* With no key and no write to go by, a read that another call follows may still be a miss. */
static bool note_uses(cache_finder *finder) {
    for (size_t at = 0; at < finder->calls.count; at++) {
        const uint8_t number = cache_used_by(finder, at, ANY_CACHE_USE);
        if (number == 0) {
            continue;
        }
        const kk_held_span *span = kk_span_of(finder->visits, call_at(finder, at));
        kk_key_use use = {span->start, span->key, number,
                          (span->flags & KK_FIT_INPUT_CACHE_WRITE) != 0, false};
        const size_t write = use.is_write ? at : find_write(finder, at, number);
        use.is_miss = write != at;
        const bool shares_load = use.is_miss && shares_its_load(finder, at, write, number);
        if (!use.is_write) {
            note_neighbours(finder, at, number, use.is_miss);
        }
        /* Those may have found more caches, and moved the list. */
        kk_found_cache *cache = &finder->caches->items[number - 1];
        cache->reads += !use.is_write;
        cache->misses += use.is_miss;
        cache->followed += !use.is_write && at + 1 < finder->calls.count &&
                           call_at(finder, at + 1)->pool != cache->pool;
        cache->shared_loads += shares_load;
        cache->has_hidden_key |= span->key == 0;
        if (!KAPASITE_APPEND(finder->visits->arena, finder->uses, use)) {
            return false;
        }
    }
    return true;
}

/* Beside the calls that it has claimed, a miss has those in its time that no other has. A call at
 * its very edge may as well lie outside it, and does if hits have such calls too. */
static bool belongs_to_miss(cache_finder *finder, size_t place, size_t read, size_t write,
                            uint8_t cache) {
    if (finder->calls.items[place].key != 0) {
        return finder->calls.items[place].key == (double)(read + 1);
    }
    const kk_visit *call = call_at(finder, place);
    const double start = kk_call_end(call_at(finder, read));
    const double step = finder->clock_step;
    const bool is_at_edge = call->called_at < start + step ||
                            call->called_at > call_at(finder, write)->called_at - step;
    const bool is_outsider = !encloses(finder, cache, kind_of_call(finder, place));
    return !(is_outsider && is_at_edge) && call->called_at >= start - step &&
           kk_call_end(call) <= kk_call_end(call_at(finder, write)) + step;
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
        if (call_at(finder, at)->cause == caller &&
            belongs_to_miss(finder, at, read, write, miss->cache)) {
            kk_move_into_stretch(visits, finder->calls.items[at].id, id);
        }
    }
    miss->cause = lookup;
    kk_visit_at(visits, lookup)->depth = miss->depth + 1;
    return true;
}

static uint8_t modelled_cache_read_by(cache_finder *finder, size_t place) {
    const uint8_t number = cache_used_by(finder, place, KK_FIT_INPUT_CACHE_READ);
    return number != 0 && finder->caches->items[number - 1].is_modelled ? number : 0;
}

static void put_outer_reads_first(cache_finder *finder) {
    for (size_t at = 1; at < finder->calls.count; at++) {
        const uint8_t first = modelled_cache_read_by(finder, at - 1);
        const uint8_t second = modelled_cache_read_by(finder, at);
        if (first != 0 && second != 0 && start_together(finder, at - 1, at) &&
            encloses(finder, second, first) && !encloses(finder, first, second)) {
            const kk_keyed inner = finder->calls.items[at - 1];
            finder->calls.items[at - 1] = finder->calls.items[at];
            finder->calls.items[at] = inner;
        }
    }
}

/* From the last call back, so that a cache that is read during another's miss goes inside that. */
static bool make_lookups(cache_finder *finder) {
    kk_visits *visits = finder->visits;
    put_outer_reads_first(finder);
    for (size_t at = finder->calls.count; at-- > 0;) {
        const uint8_t number = modelled_cache_read_by(finder, at);
        const size_t write = number != 0 ? find_write(finder, at, number) : at;
        if (write != at) {
            claim_calls(finder, at, write);
        }
    }
    for (size_t at = finder->calls.count; at-- > 0;) {
        const uint8_t number = modelled_cache_read_by(finder, at);
        if (number == 0) {
            continue;
        }
        size_t write = find_write(finder, at, number);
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
        mark_concurrent(finder, at, number);
    }
    return true;
}

static bool search_visits(cache_finder *finder, bool (*search)(cache_finder *finder)) {
    kk_visits *visits = finder->visits;
    for (uint32_t id = 0, count = (uint32_t)visits->list.count; id < count; id++) {
        const kk_visit *visit = kk_visit_at(visits, id);
        if (visit->first_call == KAPASITE_NO_ID ||
            (kk_entry_flags(visits, visit) & KK_VISIT_EXCLUDED) != 0) {
            continue;
        }
        if (!kk_list_calls(visits, id, &finder->calls)) {
            return false;
        }
        for (size_t at = 0; at < finder->calls.count; at++) {
            finder->calls.items[at].key = 0;
        }
        finder->clock_step = kk_step_of_calls(visits, visit);
        if (!search(finder)) {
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
    finder.pairs = kapasite_arena_take(visits->arena, KK_MOST_FITTED_CACHES + 1,
                                       KINDS_OF_CALL * sizeof(cache_pair));
    bool good = finder.pairs != NULL && search_visits(&finder, note_uses) &&
                KK_SORT_LIST(visits->arena, finder.uses);
    for (size_t number = 1; good && !is_sample && number <= caches->count; number++) {
        kk_found_cache *cache = &caches->items[number - 1];
        if (!cache->has_hidden_key && cache->shared_loads <= TOLERATED_SHARE * cache->misses) {
            good = kk_fit_keys(visits->arena, &finder.uses, (uint8_t)number, cache);
        }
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
