/* Times one build of the store over another's. Both are loaded into this process and take turns in
 * short slices, since a shared machine's speed drifts within seconds.
 *
 *   speed LIBRARY BASELINE_LIBRARY */
#include "traces.h"

#include <kapasite/ttl.h>

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>

enum {
    SIDES = 2,
    ROUNDS = 5,
    CALLS = 500000,
    SLICE = 25000,
    ENTRY_BYTES = 72, /* about, to turn a limit on entries into one on bytes */
};

typedef struct library {
    __typeof__(kb_ttl_store_create) *create;
    __typeof__(kb_ttl_store_destroy) *destroy;
    __typeof__(kb_ttl_store_get) *get;
    __typeof__(kb_ttl_store_put) *put;
} library;

typedef enum key_order {
    NEW_KEYS,
    HELD_KEYS,
    SKEWED_KEYS
} key_order;

typedef enum limit {
    NO_LIMIT,
    ON_ENTRIES,
    ON_BYTES
} limit;

/* A job that gets and puts makes the put only after a miss. */
static const struct job {
    const char *name;
    limit limit;
    key_order order;
    bool gets, puts;
} jobs[] = {
    {"At max_entries: get, and put on a miss", ON_ENTRIES, SKEWED_KEYS, true, true},
    {"At max_bytes: get, and put on a miss", ON_BYTES, SKEWED_KEYS, true, true},
    {"At max_entries: put new keys", ON_ENTRIES, NEW_KEYS, false, true},
    {"At max_bytes: put new keys", ON_BYTES, NEW_KEYS, false, true},
    {"At max_entries: hit", ON_ENTRIES, HELD_KEYS, true, false},
    {"At max_entries: miss", ON_ENTRIES, NEW_KEYS, true, false},
    {"No limit: insert", NO_LIMIT, NEW_KEYS, false, true},
    {"No limit: hit", NO_LIMIT, HELD_KEYS, true, false},
    {"No limit: miss", NO_LIMIT, NEW_KEYS, true, false},
    {"No limit: overwrite", NO_LIMIT, HELD_KEYS, false, true},
};

static library load(const char *path) {
    void *handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (handle == NULL) {
        (void)fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return (library){dlsym(handle, "kb_ttl_store_create"), dlsym(handle, "kb_ttl_store_destroy"),
                     dlsym(handle, "kb_ttl_store_get"), dlsym(handle, "kb_ttl_store_put")};
}

static double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void put_key(const library *side, kb_ttl_store *store, uint64_t number) {
    const uint64_t key[2] = {number}, value[3] = {number};
    if (side->put(store, key, sizeof key, value, sizeof value, 60000 + (int64_t)(number % 6000)) !=
        KAPASITE_OK) {
        abort();
    }
}

/* The keys below `entries` are put last, after enough others to have a limited store evicting. */
static kb_ttl_store *filled_store(const library *side, limit kind, uint32_t entries) {
    const kb_ttl_config config = {sizeof config, .flags = KB_TTL_MANUAL_CLOCK,
                                  .max_entries = kind == ON_ENTRIES ? entries : 0,
                                  .max_bytes = kind == ON_BYTES ? entries * ENTRY_BYTES : 0};
    kb_ttl_store *store = NULL;
    if (side->create(&config, &store) != KAPASITE_OK) {
        abort();
    }
    for (uint32_t left = kind == NO_LIMIT ? entries : 2 * entries; left > 0; left--) {
        put_key(side, store, left - 1);
    }
    return store;
}

static double time_slice(const library *side, kb_ttl_store *store, const struct job *job,
                         const uint32_t *numbers) {
    const double start = cpu_seconds();
    for (size_t i = 0; i < SLICE; i++) {
        const uint64_t key[2] = {numbers[i]};
        const bool hits = job->gets && side->get(store, key, sizeof key, NULL, NULL) == KAPASITE_OK;
        if (job->puts && !hits) {
            put_key(side, store, numbers[i]);
        }
    }
    return cpu_seconds() - start;
}

static double time_round(const library *sides, const struct job *job, uint32_t entries,
                         const uint32_t *numbers) {
    kb_ttl_store *stores[SIDES];
    double seconds[SIDES] = {0};
    for (size_t side = 0; side < SIDES; side++) {
        stores[side] = filled_store(&sides[side], job->limit, entries);
    }
    for (size_t turn = 0; turn < SIDES * CALLS / SLICE; turn++) {
        const size_t slice = turn / SIDES, side = (turn + slice) % SIDES;
        seconds[side] += time_slice(&sides[side], stores[side], job, numbers + slice * SLICE);
    }
    for (size_t side = 0; side < SIDES; side++) {
        sides[side].destroy(stores[side]);
    }
    return seconds[0] / seconds[1];
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void print_ratio(const library *sides, const struct job *job, uint32_t entries) {
    static uint32_t numbers[CALLS];
    traffic draws = {.random = 1};
    for (size_t i = 0; i < CALLS; i++) {
        numbers[i] = job->order == NEW_KEYS    ? fresh_key(&draws)
                     : job->order == HELD_KEYS ? (uint32_t)(draw_unit(&draws) * entries)
                                               : draw_rank(&draws, 10 * entries, 0.95);
    }
    double ratios[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        ratios[round] = time_round(sides, job, entries, numbers);
    }
    qsort(ratios, ROUNDS, sizeof *ratios, compare_doubles);
    printf("  %.2f (%.2f to %.2f)", ratios[ROUNDS / 2], ratios[0], ratios[ROUNDS - 1]);
}

int main(int count, char **arguments) {
    if (count != 1 + SIDES) {
        (void)fputs("usage: speed LIBRARY BASELINE_LIBRARY\n", stderr);
        return EXIT_FAILURE;
    }
    const library sides[SIDES] = {load(arguments[1]), load(arguments[2])};
    printf("%-40s  %-19s  %-19s  %s\n", "Time over the baseline's", "10,000 entries", "500,000",
           "Target");
    for (const struct job *job = jobs; job < jobs + sizeof jobs / sizeof *jobs; job++) {
        printf("%-40s", job->name);
        print_ratio(sides, job, 10000);
        print_ratio(sides, job, 500000);
        printf("  %.2f\n", job->limit == NO_LIMIT ? 1 : 1.15);
    }
    return EXIT_SUCCESS;
}
