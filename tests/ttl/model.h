/* Runs a store beside a plain array of what it should hold, and compares them after every call. */
#ifndef KAPASITE_TESTS_TTL_MODEL_H
#define KAPASITE_TESTS_TTL_MODEL_H

#include <kapasite/ttl_stats.h>

#include <stdbool.h>

/* Where a run's decisions come from: a seeded generator, or a fuzzer's bytes. */
typedef struct choices {
    uint64_t (*below)(void *context, uint64_t bound);
    bool (*more)(void *context);
    void *context;
} choices;

/* Chooses the limits and the clock, makes calls while there are more, and returns the counters. */
kb_ttl_stats run_against_model(choices from, uint32_t policy);

#endif
