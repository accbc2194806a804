/* A million entries, each a 16-byte key and a 24-byte value, in handles with their defaults. A
 * shared machine's speed drifts, so each round times every step, and a figure is the median. */
#define _GNU_SOURCE
#include <kapasite/kapasite.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    ENTRIES = 1000000,
    ROUNDS = 9,
    KEY_SIZE = 16,
    VALUE_SIZE = 24
};

typedef enum step {
    PUT,
    SAVE_TO_NOTHING,
    SAVE,
    BARE_WRITE,
    RESTORE,
    STEPS
} step;

static const char *const step_names[STEPS] = {
    "put", "save, to a callback", "save, to a synced file", "  the disk's part: write and sync",
    "restore, from the file"};

/* One of the two is NULL. */
typedef struct handle {
    kb_ttl_store *store;
    kb_cache *cache;
} handle;

#define CALL(it, function, ...)                                                                    \
    check((it).store != NULL ? kb_ttl_store_##function((it).store, __VA_ARGS__)                    \
                             : kb_cache_##function((it).cache, __VA_ARGS__))

static void check(kapasite_status status) {
    if (status != KAPASITE_OK) {
        fprintf(stderr, "a call failed: %s\n", kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
}

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The time since the last lap. */
static double lap(double *since) {
    const double start = *since;
    *since = now_ms();
    return *since - start;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double figures[ROUNDS]) {
    qsort(figures, ROUNDS, sizeof *figures, ascending);
    return figures[ROUNDS / 2];
}

static handle create(bool is_cache) {
    handle it = {0};
    check(is_cache ? kb_cache_create(NULL, &it.cache) : kb_ttl_store_create(NULL, &it.store));
    return it;
}

static void destroy_when_full(handle it) {
    kb_ttl_stats stats;
    CALL(it, stats, &stats, sizeof stats);
    check(stats.held_entries == ENTRIES ? KAPASITE_OK : KAPASITE_NOT_FOUND);
    kb_ttl_store_destroy(it.store);
    kb_cache_destroy(it.cache);
}

static void put_numbered(handle it, uint64_t number) {
    const uint64_t words[] = {number * UINT64_C(0xd6e8feb86659fd93), ~number, number, 0, number};
    CALL(it, put, words, KEY_SIZE, words + 2, VALUE_SIZE, 1800000 + (int64_t)(number % 60000));
}

static void fill(handle it) {
    for (uint64_t number = 0; number < ENTRIES; number++) {
        put_numbered(it, number);
    }
}

static kapasite_status count_bytes(void *total, const void *bytes, size_t size) {
    (void)bytes;
    *(size_t *)total += size;
    return KAPASITE_OK;
}

/* What any program would pay to put that many bytes on the disk. */
static void write_bare(const char *path, size_t size) {
    static const char block[65536] = {1};
    FILE *file = fopen(path, "wbx");
    bool fine = file != NULL;
    for (size_t done = 0; fine && done < size; done += sizeof block) {
        fine = write(fileno(file), block, sizeof block) == sizeof block;
    }
    check(fine && fsync(fileno(file)) == 0 && fclose(file) == 0 ? KAPASITE_OK : KAPASITE_ERR_IO);
}

/* Returns the snapshot's size. */
static size_t time_steps(bool is_cache, const char *path, double ms[STEPS]) {
    const handle saved = create(is_cache), restored = create(is_cache);
    size_t size = 0;
    double since = now_ms();
    fill(saved);
    ms[PUT] = lap(&since);
    CALL(saved, save_to, count_bytes, &size);
    ms[SAVE_TO_NOTHING] = lap(&since);
    CALL(saved, save, path);
    ms[SAVE] = lap(&since);
    destroy_when_full(saved);

    lap(&since);
    CALL(restored, restore, path, NULL);
    ms[RESTORE] = lap(&since);
    destroy_when_full(restored);
    remove(path);

    lap(&since);
    write_bare(path, size);
    ms[BARE_WRITE] = lap(&since);
    remove(path);
    return size;
}

static void report_steps(bool is_cache, const char *path) {
    double ms[STEPS][ROUNDS], ratios[STEPS][ROUNDS];
    size_t size = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double taken[STEPS];
        size = time_steps(is_cache, path, taken);
        for (step i = PUT; i < STEPS; i++) {
            ms[i][round] = taken[i];
            ratios[i][round] = taken[i] / taken[PUT];
        }
    }
    printf("%s, %.1f bytes an entry in the file\n", is_cache ? "kb_cache" : "kb_ttl_store",
           (double)size / ENTRIES);
    for (step i = PUT; i < STEPS; i++) {
        const double ratio = median(ratios[i]);
        printf("  %-34s %5.0f ms  %.2f of the puts' time (%.2f to %.2f)\n", step_names[i],
               median(ms[i]), ratio, ratios[i][0], ratios[i][ROUNDS - 1]);
    }
}

typedef struct bystander {
    handle it;
    atomic_bool stop;
    double slowest_ms;
} bystander;

static void *keep_calling(void *context) {
    bystander *self = context;
    double since = now_ms();
    for (uint64_t call = 0; !atomic_load(&self->stop); call++) {
        put_numbered(self->it, call * 7919 % ENTRIES);
        const double taken = lap(&since);
        self->slowest_ms = taken > self->slowest_ms ? taken : self->slowest_ms;
    }
    return NULL;
}

static double slowest_call_while_saving(handle called, handle saved, const char *path) {
    bystander other = {.it = called};
    pthread_t thread;
    check(pthread_create(&thread, NULL, keep_calling, &other) == 0 ? KAPASITE_OK
                                                                   : KAPASITE_ERR_LIMIT);
    CALL(saved, save, path);
    atomic_store(&other.stop, true);
    pthread_join(thread, NULL);
    return other.slowest_ms;
}

/* Saving another cache shows how much of the slowest call is the machine's own doing. */
static void report_slowest_call(const char *path) {
    const handle called = create(true), another = create(true);
    fill(called);
    fill(another);
    double same[ROUNDS], apart[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        same[round] = slowest_call_while_saving(called, called, path);
        apart[round] = slowest_call_while_saving(called, another, path);
    }
    const double typical = median(same), floor = median(apart);
    printf("The slowest put on another thread during a save: %.2f ms (%.2f to %.2f)\n", typical,
           same[0], same[ROUNDS - 1]);
    printf("  while another cache is saved instead: %.2f ms (%.2f to %.2f)\n", floor, apart[0],
           apart[ROUNDS - 1]);
    destroy_when_full(called);
    destroy_when_full(another);
    remove(path);
}

int main(int count, char **words) {
    if (count != 2) {
        fputs("usage: measure SCRATCH_FILE\n", stderr);
        return 2;
    }
    report_steps(false, words[1]);
    report_steps(true, words[1]);
    report_slowest_call(words[1]);
    return 0;
}
