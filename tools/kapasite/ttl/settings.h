/* The options that `ttl replay` and `ttl simulate` share. */
#ifndef COMMAND_TTL_SETTINGS_H
#define COMMAND_TTL_SETTINGS_H

#include "cli/values.h"

#include <kapasite/ttl_config.h>

enum {
    MOST_POLICIES = 16
};

typedef struct policy {
    char name[24];
    enum kb_expiry expiry;
    uint64_t sample_size;
} policy;

typedef struct policy_list {
    policy items[MOST_POLICIES];
    size_t count;
} policy_list;

typedef struct cache_settings {
    policy_list policies;
    optional_real sweep_every;
    optional_count max_memory, max_entries, entry_overhead, seed;
    /* The what-ifs of a replay. */
    optional_real ttl, max_ttl;
    bool refill;
} cache_settings;

extern const option_spec cache_options[];

/* Those chosen, or the default ones. */
policy_list policies_of(const cache_settings *settings);

/* A TTL option, into an optional_real: a time, or "never" for infinity. */
bool read_ttl_option(span value, void *field, problem *why);

/* Whole milliseconds, at least 1; KB_TTL_FOREVER for infinity. */
int64_t ticks_of(double seconds);

#endif
