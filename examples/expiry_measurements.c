/* The published measurements of dead memory: an hour of traffic under each expiry policy. */
#include <kapasite/ttl.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SEED = 20260731,
    SECONDS = 3600
};
enum {
    LAZY,
    SAMPLED_5,
    SAMPLED_20,
    SAMPLED_100,
    ORDERED,
    POLICIES
};

typedef struct hour {
    const char *policy;
    uint64_t dead_entries, dead_bytes, peak_dead_bytes;
    kb_ttl_stats stats;
} hour;

/* The published generator. It has 32 bits, which go in the high half. */
static uint64_t mulberry32(void *context) {
    uint32_t *state = context;
    *state += 0x6d2b79f5;
    uint32_t bits = (*state ^ (*state >> 15)) * (*state | 1);
    bits ^= bits + (bits ^ (bits >> 7)) * (bits | 61);
    return (uint64_t)(bits ^ (bits >> 14)) << 32;
}

static void check(kapasite_status status) {
    if (status < KAPASITE_OK) {
        fprintf(stderr, "expiry_measurements: %s\n", kapasite_status_text(status));
        exit(EXIT_FAILURE);
    }
}

static void drive(kb_ttl_store *store, hour *result) {
    /* A key's length counts towards its charge, so these have the published lengths. */
    static const kb_key_class classes[] = {
        {.prefix = "lease:", .ttl = 60, .share = 0.3},
        {.prefix = "catalog:", .ttl = 300, .share = 0.5},
        {.prefix = "signin:", .ttl = 1800, .share = 0.2},
    };
    uint32_t generator = SEED;
    const kb_workload_config traffic = {
        .struct_size = sizeof traffic,
        .flags = KB_WORKLOAD_CENSUS,
        .turns = SECONDS,
        .puts_per_turn = 20,
        .gets_per_turn = 60,
        .key_digits = 6,
        .value_size = 24,
        .hot_window = 2000,
        .hot_share = 0.7,
        .rng = mulberry32,
        .rng_context = &generator,
        .classes = classes,
        .class_count = sizeof classes / sizeof *classes,
        .class_size = sizeof *classes,
    };
    kb_turn_iter *minutes;
    check(kb_turn_iter_create(store, &traffic, 60, &minutes));
    kb_turn_stats minute;
    kapasite_status status;
    while ((status = kb_turn_iter_next(minutes, &minute, sizeof minute)) == KAPASITE_OK) {
        result->dead_entries = minute.dead_entries;
        result->dead_bytes = minute.dead_bytes;
        if (minute.dead_bytes > result->peak_dead_bytes) {
            result->peak_dead_bytes = minute.dead_bytes;
        }
    }
    check(status);
    kb_turn_iter_destroy(minutes);
}

static hour measure(const char *policy, uint32_t expiry, uint64_t sample_size) {
    uint32_t generator = SEED + 7;
    const kb_ttl_config config = {
        .struct_size = sizeof config,
        .flags = KB_TTL_MANUAL_CLOCK,
        .expiry = expiry,
        .sample_size = sample_size,
        .entry_overhead = 48 + 16, /* metadata and a deadline */
        .rng = mulberry32,
        .rng_context = &generator,
    };
    kb_ttl_store *store;
    check(kb_ttl_store_create(&config, &store));
    hour result = {.policy = policy};
    drive(store, &result);
    check(kb_ttl_store_stats(store, &result.stats, sizeof result.stats));
    kb_ttl_store_destroy(store);
    return result;
}

static double ratio(uint64_t part, uint64_t whole) {
    return whole == 0 ? 0 : (double)part / (double)whole;
}

static void print_tables(const hour *hours) {
    puts("\npolicy        held entries  dead entries  dead bytes  dead share  peak dead bytes");
    for (const hour *h = hours; h < hours + POLICIES; h++) {
        printf("%-12s %13" PRIu64 " %13" PRIu64 " %11" PRIu64 " %10.1f%% %16" PRIu64 "\n",
               h->policy, h->stats.held_entries, h->dead_entries, h->dead_bytes,
               100 * ratio(h->dead_bytes, h->stats.held_bytes), h->peak_dead_bytes);
    }
    puts("\npolicy        expired on access  mean lag  worst lag  expired by sweep  examined");
    for (const hour *h = hours; h < hours + POLICIES; h++) {
        const kb_ttl_stats *s = &h->stats;
        printf("%-12s %18" PRIu64 " %7.1f s %8" PRIu64 " s %17" PRIu64 " %9" PRIu64 "\n", h->policy,
               s->expired_on_access, ratio(s->access_lag_sum, s->expired_on_access),
               s->access_lag_max, s->expired_by_sweep, s->sweep_examined);
    }
}

static void print_gain(const hour *from, const hour *to) {
    const uint64_t extra = to->stats.sweep_examined - from->stats.sweep_examined;
    printf("%s -> %s: %" PRIu64 " more samples take dead bytes from %" PRIu64 " to %" PRIu64
           ", %.1f a sample\n",
           from->policy, to->policy, extra, from->dead_bytes, to->dead_bytes,
           ratio(from->dead_bytes - to->dead_bytes, extra));
}

static void print_derived(const hour *hours) {
    const hour *lazy = &hours[LAZY], *sampled = &hours[SAMPLED_20];
    const uint64_t gets = lazy->stats.hits + lazy->stats.misses;
    const uint64_t saved = lazy->stats.held_bytes - sampled->stats.held_bytes;
    printf("\nentries examined for each get: lazy %.0f, %s %.3f, in %" PRIu64
           " rounds over %d s, %.1f a second\n",
           ratio(lazy->stats.sweep_examined, gets), sampled->policy,
           ratio(sampled->stats.sweep_examined, gets), sampled->stats.sweep_rounds, SECONDS,
           ratio(sampled->stats.sweep_rounds, SECONDS));
    printf("bytes held: lazy %" PRIu64 ", %s %" PRIu64 ", which saves %" PRIu64 " (%.1f%%)\n",
           lazy->stats.held_bytes, sampled->policy, sampled->stats.held_bytes, saved,
           100 * ratio(saved, lazy->stats.held_bytes));
    printf("%s takes back %.0f%% of lazy expiry's dead bytes\n", sampled->policy,
           100 * ratio(lazy->dead_bytes - sampled->dead_bytes, lazy->dead_bytes));
    print_gain(&hours[SAMPLED_5], sampled);
    print_gain(sampled, &hours[SAMPLED_100]);
    printf("ordered holds %" PRIu64 " bytes, with the same %" PRIu64 " hits\n",
           hours[ORDERED].stats.held_bytes, hours[ORDERED].stats.hits);
}

int main(void) {
    const hour hours[POLICIES] = {
        [LAZY] = measure("lazy", KB_EXPIRY_LAZY, 0),
        [SAMPLED_5] = measure("sampled 5", KB_EXPIRY_SAMPLED, 5),
        [SAMPLED_20] = measure("sampled 20", KB_EXPIRY_SAMPLED, 20),
        [SAMPLED_100] = measure("sampled 100", KB_EXPIRY_SAMPLED, 100),
        [ORDERED] = measure("ordered", KB_EXPIRY_ORDERED, 0),
    };
    const kb_ttl_stats *traffic = &hours[LAZY].stats;
    printf("Dead memory after an hour: %" PRIu64 " puts, %" PRIu64 " gets, seed %d\n",
           traffic->puts, traffic->hits + traffic->misses, SEED);
    print_tables(hours);
    print_derived(hours);
    return 0;
}
