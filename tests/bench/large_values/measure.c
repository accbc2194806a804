/* Puts new keys into a full cache of 128 MiB, beside a ring of as many bytes that frees its oldest
 * blocks and calls malloc and memcpy. Each contender has a process of its own. A time is CPU time,
 * the median over rounds, and resident memory is the most that the process ever had. */
#include <kapasite/cache.h>
#include <kapasite/ttl.h>

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    CAP = 128 << 20,
    LARGEST = 8000000,
    RING_PLACES = 1 << 14,
    ROUNDS = 5,
    EMPTY_CACHES = 10000,
};

typedef struct size_range {
    double least, most; /* drawn flat on a logarithmic scale */
} size_range;

typedef enum side {
    MALLOC,
    STORE,
    PRIVATE,
    SHARED,
    SIDES
} side;

typedef struct contender {
    kb_ttl_store *store;
    kb_cache *cache;
    uint64_t puts, oldest, held_bytes;
    void *blocks[RING_PLACES];
    size_t sizes[RING_PLACES];
} contender;

typedef struct outcome {
    double ns_a_kilobyte, resident_over_cap;
} outcome;

static unsigned char value[LARGEST];

static void insist(bool holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed to %s\n", what);
        _exit(EXIT_FAILURE);
    }
}

static double peak_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

static void put_in_ring(contender *it, size_t size) {
    for (it->held_bytes += size; it->held_bytes > CAP; it->oldest++) {
        it->held_bytes -= it->sizes[it->oldest % RING_PLACES];
        free(it->blocks[it->oldest % RING_PLACES]);
    }
    void *block = malloc(size);
    insist(block != NULL, "allocate");
    it->blocks[it->puts % RING_PLACES] = memcpy(block, value, size);
    it->sizes[it->puts % RING_PLACES] = size;
}

static void put(contender *it, size_t size) {
    if (it->store != NULL) {
        insist(kb_ttl_store_put(it->store, &it->puts, 8, value, size, 600000) == KAPASITE_OK,
               "put");
    } else if (it->cache != NULL) {
        insist(kb_cache_put(it->cache, &it->puts, 8, value, size, 600000) == KAPASITE_OK, "put");
    } else {
        put_in_ring(it, size);
    }
    it->puts++;
}

/* Returns the nanoseconds for each 1,000 bytes. */
static double put_four_caps(contender *it, size_range sizes) {
    const clock_t start = clock();
    double bytes = 0;
    while (bytes < 4.0 * CAP) {
        const size_t size = (size_t)(sizes.least * pow(sizes.most / sizes.least, drand48()));
        put(it, size);
        bytes += (double)size;
    }
    return (double)(clock() - start) / CLOCKS_PER_SEC * 1e12 / bytes;
}

static int by_size(const void *one, const void *other) {
    const double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

static outcome measure(side which, size_range sizes) {
    static contender it;
    const kb_ttl_config limits = {sizeof limits, .max_bytes = CAP};
    const kb_cache_config config = {sizeof config, .store = &limits};
    const double before = peak_resident_bytes();
    insist(which != STORE || kb_ttl_store_create(&limits, &it.store) == KAPASITE_OK,
           "create a store");
    insist(which != PRIVATE || kb_cache_create(&config, &it.cache) == KAPASITE_OK,
           "create a cache");
    insist(which != SHARED || kb_cache_open(NULL, &config, &it.cache) == KAPASITE_OK,
           "open a cache");
    put_four_caps(&it, sizes);
    double times[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        times[round] = put_four_caps(&it, sizes);
    }
    qsort(times, ROUNDS, sizeof *times, by_size);
    return (outcome){times[ROUNDS / 2], (peak_resident_bytes() - before) / CAP};
}

static outcome measure_in_child(side which, size_range sizes) {
    int ends[2], status = 0;
    outcome result = {0};
    insist(pipe(ends) == 0, "make a pipe");
    if (fork() == 0) {
        result = measure(which, sizes);
        _exit(write(ends[1], &result, sizeof result) != sizeof result);
    }
    insist(wait(&status) > 0 && status == 0 &&
               read(ends[0], &result, sizeof result) == sizeof result,
           "run a child");
    close(ends[0]);
    close(ends[1]);
    return result;
}

static void print_row(size_range sizes) {
    outcome of[SIDES];
    for (side which = MALLOC; which < SIDES; which++) {
        of[which] = measure_in_child(which, sizes);
    }
    printf("%5.0f to %4.0f %12.0f", sizes.least / 1000, sizes.most / 1000,
           of[MALLOC].ns_a_kilobyte);
    for (side which = STORE; which < SIDES; which++) {
        printf("%9.2f", of[which].ns_a_kilobyte / of[MALLOC].ns_a_kilobyte);
    }
    for (side which = MALLOC; which < SIDES; which++) {
        printf("%9.2f", of[which].resident_over_cap);
    }
    putchar('\n');
}

static void print_empty_cache(void) {
    static kb_cache *caches[EMPTY_CACHES];
    const double before = peak_resident_bytes();
    for (size_t i = 0; i < EMPTY_CACHES; i++) {
        insist(kb_cache_create(NULL, &caches[i]) == KAPASITE_OK, "create a cache");
    }
    printf("An empty cache keeps %.1f KiB resident.\n",
           (peak_resident_bytes() - before) / EMPTY_CACHES / 1024);
}

int main(void) {
    static const size_range rows[] = {{1e5, 1e5}, {1e5, 1.25e5}, {4e5, 5e5}, {1e6, 2e6},
                                      {6e6, 8e6}, {8e6, 8e6},    {1e5, 8e6}};
    memset(value, 7, sizeof value);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%26s%27s%36s\n", "malloc's", "Time over malloc's", "Resident memory over the cap");
    printf("%-14s%12s%9s%9s%9s%9s%9s%9s%9s\n", "Values, KB", "ns a KB", "store", "private",
           "shared", "malloc", "store", "private", "shared");
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        print_row(rows[i]);
    }
    print_empty_cache();
    return EXIT_SUCCESS;
}
