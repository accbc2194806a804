/* Counts the misses and the missed bytes beside GDSF's, where values differ in size: get each key
 * of a trace, and put it on a miss with its size as its charge, with room for 2%, 10% and 30% of
 * the distinct keys' bytes.
 *
 *   sizes [FILE...]
 *
 * files.h has the formats. A trace with no sizes of its own is given each kind in turn. Without a
 * file, the traces are generated. */
#include "files.h"
#include "sized.h"

#include <kapasite/cache.h>
#include <kapasite/ttl.h>

enum {
    GENERATED_LENGTH = 300000,
    COLUMNS = 6
};

typedef struct summary {
    double log_sums[COLUMNS], worst[COLUMNS];
    int rows;
} summary;

static losses run(sized_trace sized, uint64_t room, uint32_t flags, bool is_cache) {
    const kb_ttl_config config = {sizeof config,
                                  .flags = KB_TTL_FIXED_HASH | KB_TTL_MANUAL_CLOCK | flags,
                                  .max_charged_bytes = room};
    kb_ttl_store *store = NULL;
    kb_cache *cache = NULL;
    if ((is_cache ? kb_cache_create(&(kb_cache_config){sizeof(kb_cache_config), .store = &config},
                                    &cache)
                  : kb_ttl_store_create(&config, &store)) != KAPASITE_OK) {
        abort();
    }
    losses lost = {0};
    for (uint32_t i = 0; i < sized.requests.length; i++) {
        const uint64_t key = sized.requests.keys[i];
        if ((is_cache ? kb_cache_get(cache, &key, sizeof key, NULL, 0, NULL)
                      : kb_ttl_store_get(store, &key, sizeof key, NULL, NULL)) == KAPASITE_OK) {
            continue;
        }
        const kb_put_options options = {sizeof options, KB_PUT_CHARGE, .ttl = KB_TTL_FOREVER,
                                        .charge = sized.sizes[key]};
        const kapasite_status status =
            is_cache ? kb_cache_put_with(cache, &key, sizeof key, NULL, 0, &options)
                     : kb_ttl_store_put_with(store, &key, sizeof key, NULL, 0, &options);
        if (status != KAPASITE_OK && options.charge <= room) {
            abort();
        }
        lost = (losses){lost.misses + 1, lost.bytes + options.charge};
    }
    kb_ttl_store_destroy(store);
    kb_cache_destroy(cache);
    return lost;
}

static void compare(const char *name, const char *sizes_name, sized_trace sized, summary *total) {
    static const uint64_t percents[] = {2, 10, 30};
    for (size_t i = 0; i < sizeof percents / sizeof *percents; i++) {
        const uint64_t room = distinct_bytes(sized) * percents[i] / 100 + 1;
        const losses best = gdsf_losses(sized, room);
        const losses ours[] = {run(sized, room, 0, false), run(sized, room, 0, true),
                               run(sized, room, KB_TTL_IGNORE_SIZE, false)};
        printf("%-16.16s %-9s %3d%% %7.3f", name, sizes_name, (int)percents[i],
               (double)best.misses / sized.requests.length);
        for (int column = 0; column < COLUMNS; column++) {
            const losses lost = ours[column / 2];
            const double ratio = column % 2 == 0 ? (double)lost.misses / (double)best.misses
                                                 : (double)lost.bytes / (double)best.bytes;
            total->log_sums[column] += log(ratio);
            total->worst[column] = fmax(total->worst[column], ratio);
            printf(" %7.3f", ratio);
        }
        total->rows++;
        putchar('\n');
    }
    free(sized.sizes);
}

static void compare_each_kind(const char *name, sized_trace given, summary *total) {
    if (given.sizes != NULL) {
        compare(name, "its own", given, total);
    }
    for (size_t i = 0; given.sizes == NULL && i < sizeof size_kinds / sizeof *size_kinds; i++) {
        compare(name, size_kinds[i].name, with_sizes(given.requests, &size_kinds[i]), total);
    }
    free(given.requests.keys);
}

int main(int count, char **arguments) {
    summary total = {0};
    printf("%39s %15s %15s %15s\n", "GDSF's", "Store", "kb_cache", "Ignoring size");
    printf("%-16s %-9s %4s %7s %15s %15s %15s\n", "Trace", "Sizes", "Room", "misses",
           "misses, bytes", "misses, bytes", "misses, bytes");
    for (int i = 1; i < count; i++) {
        sized_trace given;
        if (!read_trace(arguments[i], &given.requests, &given.sizes)) {
            return EXIT_FAILURE;
        }
        compare_each_kind(name_of_file(arguments[i]), given, &total);
    }
    for (size_t i = 0; count <= 1 && i < sizeof traffic_kinds / sizeof *traffic_kinds; i++) {
        compare_each_kind(traffic_kinds[i].name,
                          (sized_trace){generate_trace(&traffic_kinds[i], GENERATED_LENGTH), NULL},
                          &total);
    }
    printf("%-39s", "Geometric mean, over GDSF's");
    for (int column = 0; column < COLUMNS; column++) {
        printf(" %7.3f", exp(total.log_sums[column] / total.rows));
    }
    printf("\n%-39s", "Worst");
    for (int column = 0; column < COLUMNS; column++) {
        printf(" %7.3f", total.worst[column]);
    }
    putchar('\n');
    return EXIT_SUCCESS;
}
