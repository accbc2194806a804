/* Traces whose keys have sizes, and the policy to beat on them. */
#ifndef KAPASITE_TESTS_BENCH_EVICTION_SIZED_H
#define KAPASITE_TESTS_BENCH_EVICTION_SIZED_H

#include "traces.h"

#include <stdbool.h>

typedef struct sized_trace {
    trace requests;
    uint32_t *sizes; /* by key */
} sized_trace;

typedef struct losses {
    uint64_t misses, bytes;
} losses;

static inline uint32_t lognormal_size(traffic *t, double median, double sigma) {
    const double radius = sqrt(-2 * log(1 - draw_unit(t)));
    return (uint32_t)fmin(16 + median * exp(sigma * radius * cos(6.283185307 * draw_unit(t))), 1e8);
}

static inline uint32_t narrow_sizes(traffic *t) {
    return lognormal_size(t, 1000, 0.5);
}

static inline uint32_t usual_sizes(traffic *t) {
    return lognormal_size(t, 1000, 1);
}

static inline uint32_t wide_sizes(traffic *t) {
    return lognormal_size(t, 1000, 2);
}

static inline uint32_t few_large_sizes(traffic *t) {
    return draw_unit(t) < 0.98 ? 200 : 200000;
}

static const struct size_kind {
    const char *name;
    uint32_t (*next_size)(traffic *t);
} size_kinds[] = {
    {"sigma 0.5", narrow_sizes},
    {"sigma 1", usual_sizes},
    {"sigma 2", wide_sizes},
    {"2% large", few_large_sizes},
};

static inline sized_trace with_sizes(trace requests, const struct size_kind *kind) {
    const sized_trace made = {requests, zeroed(requests.distinct, sizeof(uint32_t))};
    traffic t = {.random = 7};
    for (uint32_t key = 0; key < requests.distinct; key++) {
        made.sizes[key] = kind->next_size(&t);
    }
    return made;
}

static inline uint64_t distinct_bytes(sized_trace sized) {
    uint64_t bytes = 0;
    for (uint32_t key = 0; key < sized.requests.distinct; key++) {
        bytes += sized.sizes[key];
    }
    return bytes;
}

/* A binary heap of keys, from place 1, with the lowest rank first. */
typedef struct ranking {
    struct ranked {
        double rank;
        uint32_t uses, place; /* 0 while it is not held */
    } * of_key;
    uint32_t *keys, count;
} ranking;

static inline double rank_at(const ranking *all, uint32_t place) {
    return all->of_key[all->keys[place]].rank;
}

static inline void put_at(ranking *all, uint32_t place, uint32_t key) {
    all->keys[place] = key;
    all->of_key[key].place = place;
}

static inline void sift(ranking *all, uint32_t place, uint32_t key) {
    const double rank = all->of_key[key].rank;
    for (; place > 1 && rank_at(all, place / 2) > rank; place /= 2) {
        put_at(all, place, all->keys[place / 2]);
    }
    for (uint32_t child; (child = 2 * place) <= all->count; place = child) {
        child += child < all->count && rank_at(all, child + 1) < rank_at(all, child);
        if (rank_at(all, child) >= rank) {
            break;
        }
        put_at(all, place, all->keys[child]);
    }
    put_at(all, place, key);
}

/* GDSF (Cherkasova, 1998) ranks by uses over size, plus the rank of the last victim. */
static inline losses gdsf_losses(sized_trace sized, uint64_t room) {
    const trace requests = sized.requests;
    ranking all = {zeroed(requests.distinct, sizeof *all.of_key),
                   zeroed(requests.distinct, sizeof *all.keys), 0};
    losses lost = {0};
    uint64_t held = 0;
    double floor_rank = 0;
    for (uint32_t i = 0; i < requests.length; i++) {
        const uint32_t key = requests.keys[i], size = sized.sizes[key];
        struct ranked *entry = &all.of_key[key];
        if (entry->place == 0) {
            lost = (losses){lost.misses + 1, lost.bytes + size};
            if (size > room) {
                continue;
            }
            for (held += size; held > room;) {
                const uint32_t victim = all.keys[1];
                floor_rank = all.of_key[victim].rank;
                held -= sized.sizes[victim];
                sift(&all, 1, all.keys[all.count--]);
                all.of_key[victim] = (struct ranked){0};
            }
            entry->place = ++all.count;
        }
        entry->rank = floor_rank + (double)++entry->uses / size;
        sift(&all, entry->place, key);
    }
    free(all.of_key);
    free(all.keys);
    return lost;
}

#endif
