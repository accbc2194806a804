/* Counts the store's misses beside LRU's, ARC's and S3-FIFO's: get each key of a trace, and put it
 * on a miss, with room for 2%, 10% and 30% of the distinct keys.
 *
 *   misses [FILE...]
 *
 * files.h has the formats. Without a file, the traces are generated. */
#include "files.h"
#include "peers.h"

#include <kapasite/cache.h>
#include <kapasite/ttl.h>

enum {
    GENERATED_LENGTH = 400000,
    CONTENDERS = 3
};

typedef struct summary {
    double log_sums[CONTENDERS], worst[CONTENDERS];
    double least_cache_hits;
    int rows;
} summary;

static kb_ttl_stats run_store(trace requests, uint32_t room) {
    const kb_ttl_config config = {sizeof config, .flags = KB_TTL_FIXED_HASH, .max_entries = room};
    kb_ttl_store *store = NULL;
    kapasite_status status = kb_ttl_store_create(&config, &store);
    for (uint32_t i = 0; i < requests.length && status == KAPASITE_OK; i++) {
        const uint64_t key = requests.keys[i];
        if (kb_ttl_store_get(store, &key, sizeof key, NULL, NULL) != KAPASITE_OK) {
            status = kb_ttl_store_put(store, &key, sizeof key, NULL, 0, KB_TTL_FOREVER);
        }
    }
    kb_ttl_stats stats;
    if (status != KAPASITE_OK || kb_ttl_store_stats(store, &stats, sizeof stats) != KAPASITE_OK) {
        abort();
    }
    kb_ttl_store_destroy(store);
    return stats;
}

static uint64_t cache_hits(trace requests, uint32_t room) {
    const kb_ttl_config store = {sizeof store, .flags = KB_TTL_FIXED_HASH, .max_entries = room};
    const kb_cache_config config = {sizeof config, .store = &store};
    kb_cache *cache = NULL;
    kapasite_status status = kb_cache_create(&config, &cache);
    uint64_t hits = 0;
    for (uint32_t i = 0; i < requests.length && status == KAPASITE_OK; i++) {
        const uint64_t key = requests.keys[i];
        if (kb_cache_get(cache, &key, sizeof key, NULL, 0, NULL) == KAPASITE_OK) {
            hits++;
        } else {
            status = kb_cache_put(cache, &key, sizeof key, NULL, 0, KB_TTL_FOREVER);
        }
    }
    if (status != KAPASITE_OK) {
        abort();
    }
    kb_cache_destroy(cache);
    return hits;
}

static void compare_at(const char *name, trace requests, uint32_t room, summary *total) {
    const kb_ttl_stats stats = run_store(requests, room);
    const uint64_t lru = lru_misses(requests, room);
    const uint64_t misses[CONTENDERS] = {stats.misses, arc_misses(requests, room),
                                         s3fifo_misses(requests, room)};
    printf("%-16.16s %8u %9.0f", name, room, (double)lru);
    for (int i = 0; i < CONTENDERS; i++) {
        const double ratio = (double)misses[i] / (double)lru;
        total->log_sums[i] += log(ratio);
        total->worst[i] = fmax(total->worst[i], ratio);
        printf(" %8.3f", ratio);
    }
    total->rows++;
    const double sharded = ((double)cache_hits(requests, room) + 1) / ((double)stats.hits + 1);
    total->least_cache_hits = fmin(total->least_cache_hits, sharded);
    printf(" %11.0f %11.0f %16.3f\n", (double)stats.avoidable_misses,
           (double)stats.misses - (double)run_store(requests, 2 * room).misses, sharded);
}

static void compare(const char *name, trace requests, summary *total) {
    static const uint64_t percents[] = {2, 10, 30};
    for (size_t i = 0; i < sizeof percents / sizeof *percents; i++) {
        const uint32_t room = (uint32_t)(requests.distinct * percents[i] / 100);
        compare_at(name, requests, room > 0 ? room : 1, total);
    }
    free(requests.keys);
}

static void print_summary(const summary *total) {
    printf("%-35s", "Geometric mean");
    for (int i = 0; i < CONTENDERS; i++) {
        printf(" %8.3f", exp(total->log_sums[i] / total->rows));
    }
    printf("\n%-35s", "Worst");
    for (int i = 0; i < CONTENDERS; i++) {
        printf(" %8.3f", total->worst[i]);
    }
    printf(" %40.3f\n", total->least_cache_hits);
}

int main(int count, char **arguments) {
    summary total = {.least_cache_hits = INFINITY};
    printf("%35s %26s %23s %16s\n", "LRU's", "Misses over LRU's", "Saved at twice the size",
           "kb_cache's hits");
    printf("%-16s %8s %9s %8s %8s %8s %11s %11s %16s\n", "Trace", "Entries", "misses", "Store",
           "ARC", "S3-FIFO", "Estimate", "Real", "over the store's");
    for (int i = 1; i < count; i++) {
        trace requests;
        uint32_t *sizes = NULL;
        if (!read_trace(arguments[i], &requests, &sizes)) {
            return EXIT_FAILURE;
        }
        free(sizes);
        compare(name_of_file(arguments[i]), requests, &total);
    }
    for (size_t i = 0; count <= 1 && i < sizeof traffic_kinds / sizeof *traffic_kinds; i++) {
        compare(traffic_kinds[i].name, generate_trace(&traffic_kinds[i], GENERATED_LENGTH), &total);
    }
    print_summary(&total);
    return EXIT_SUCCESS;
}
