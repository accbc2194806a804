/* Generated traces: each is one kind of traffic that caches meet. */
#ifndef KAPASITE_TESTS_BENCH_EVICTION_TRACES_H
#define KAPASITE_TESTS_BENCH_EVICTION_TRACES_H

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* Keys are numbered from 0, in order of their first request. */
typedef struct trace {
    uint32_t *keys;
    uint32_t length, distinct;
} trace;

typedef struct traffic {
    uint64_t random;
    uint32_t at, length;
    const uint32_t *past; /* the keys so far */
    uint32_t fresh;       /* keys never asked for before */
    uint32_t run_key, run_left;
} traffic;

enum {
    FRESH_KEYS = 1 << 30,
    CATALOGUE = 100000
};

static inline void *zeroed(size_t count, size_t size) {
    void *block = calloc(count + 1, size);
    if (block == NULL) {
        abort();
    }
    return block;
}

static inline double draw_unit(traffic *t) {
    t->random = t->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (double)(t->random >> 11) * 0x1p-53;
}

/* A rank below `count`, by inverting the continuous form of Zipf's law. `skew` is not 1. */
static inline uint32_t draw_rank(traffic *t, uint32_t count, double skew) {
    const double top = pow(count + 1.0, 1 - skew);
    return (uint32_t)(pow(1 + draw_unit(t) * (top - 1), 1 / (1 - skew)) - 1);
}

static inline uint32_t fresh_key(traffic *t) {
    return FRESH_KEYS + t->fresh++;
}

/* The key of an earlier request, from at most `reach` back, and likelier the nearer it is. */
static inline uint32_t recent_key(traffic *t, uint32_t reach, double skew) {
    const uint32_t back = 1 + draw_rank(t, reach, skew);
    return back <= t->at ? t->past[t->at - back] : fresh_key(t);
}

static inline uint32_t mild_zipf(traffic *t) {
    return draw_rank(t, CATALOGUE, 0.7);
}

static inline uint32_t usual_zipf(traffic *t) {
    return draw_rank(t, CATALOGUE, 0.95);
}

static inline uint32_t steep_zipf(traffic *t) {
    return draw_rank(t, CATALOGUE, 1.2);
}

/* A fifth of the time goes to scans of keys that are never read again. */
static inline uint32_t zipf_with_scans(traffic *t) {
    return t->at % 50000 >= 40000 ? fresh_key(t) : draw_rank(t, CATALOGUE / 2, 0.95);
}

/* Three loops of different lengths take turns, as nested joins do. */
static inline uint32_t loops(traffic *t) {
    const uint32_t lengths[] = {700, 4000, 20000}, loop = t->at % 3;
    return loop * CATALOGUE + t->at / 3 % lengths[loop];
}

/* Five times over, all that was popular is forgotten. */
static inline uint32_t shifting(traffic *t) {
    return t->at / (t->length / 6) * CATALOGUE + draw_rank(t, CATALOGUE / 5, 0.9);
}

/* New items keep coming, and each is less read as it ages. */
static inline uint32_t news(traffic *t) {
    return t->at / 10 + CATALOGUE - draw_rank(t, CATALOGUE / 2, 0.8);
}

/* A quarter are read once only; the rest are a lasting catalogue, and what is in fashion. */
static inline uint32_t cdn(traffic *t) {
    const double kind = draw_unit(t);
    return kind < 0.25  ? fresh_key(t)
           : kind < 0.8 ? draw_rank(t, CATALOGUE, 0.9)
                        : recent_key(t, 200000, 0.7);
}

/* Visitors browse a catalogue, and often go back to what they have just seen. */
static inline uint32_t shop(traffic *t) {
    return draw_unit(t) < 0.35 ? recent_key(t, 20000, 0.9) : draw_rank(t, 4 * CATALOGUE, 0.85);
}

/* Runs of blocks from files of skewed popularity, with rewrites of blocks just read. */
static inline uint32_t blocks(traffic *t) {
    if (draw_unit(t) < 0.25) {
        return recent_key(t, 300, 0.5);
    }
    if (t->run_left == 0) {
        const uint32_t file = draw_rank(t, 8000, 0.9);
        t->run_key = file * 256;
        t->run_left = 1 + (file * 2654435761U >> 24 >> file % 8);
    }
    t->run_left--;
    return t->run_key++;
}

/* Each key is used about five times within a short life, and then never: LRU's best case. */
static inline uint32_t sessions(traffic *t) {
    const uint32_t age = (uint32_t)(-1500 * log(1 - draw_unit(t)));
    return t->at / 5 + CATALOGUE - age;
}

/* An evenly used set, three quarters of which is replaced every 25,000 requests. */
static inline uint32_t working_sets(traffic *t) {
    return t->at / 25000 * 3000 + (uint32_t)(draw_unit(t) * 4000);
}

/* A key is asked for again after a lognormal number of requests, whatever its past. */
static inline uint32_t recency(traffic *t) {
    const double radius = sqrt(-2 * log(1 - draw_unit(t)));
    const double back = 1 + exp(6 + 1.1 * radius * cos(6.283185307 * draw_unit(t)));
    return back <= t->at && draw_unit(t) > 0.05 ? t->past[t->at - (uint32_t)back] : fresh_key(t);
}

static const struct traffic_kind {
    const char *name;
    uint32_t (*next_key)(traffic *t);
} traffic_kinds[] = {
    {"Zipf 0.7", mild_zipf},  {"Zipf 0.95", usual_zipf},
    {"Zipf 1.2", steep_zipf}, {"scans", zipf_with_scans},
    {"loops", loops},         {"shifting", shifting},
    {"news", news},           {"CDN", cdn},
    {"shop", shop},           {"blocks", blocks},
    {"sessions", sessions},   {"working sets", working_sets},
    {"recency", recency},
};

/* Takes over `keys`, and renumbers them. */
static inline trace trace_from(uint32_t *keys, uint32_t length) {
    const size_t size = (size_t)length * 2 + 1;
    struct {
        uint32_t key, place;
    } *seen = zeroed(size, sizeof *seen);
    trace made = {keys, length, 0};
    for (uint32_t i = 0; i < length; i++) {
        size_t at = (size_t)((keys[i] * UINT64_C(0x9e3779b97f4a7c15) >> 32) % size);
        while (seen[at].place != 0 && seen[at].key != keys[i]) {
            at = (at + 1) % size;
        }
        if (seen[at].place == 0) {
            seen[at].key = keys[i];
            seen[at].place = ++made.distinct;
        }
        keys[i] = seen[at].place - 1;
    }
    free(seen);
    return made;
}

static inline trace generate_trace(const struct traffic_kind *kind, uint32_t length) {
    uint32_t *keys = zeroed(length, sizeof *keys);
    for (traffic t = {.random = 1, .length = length, .past = keys}; t.at < length; t.at++) {
        keys[t.at] = kind->next_key(&t);
    }
    return trace_from(keys, length);
}

#endif
