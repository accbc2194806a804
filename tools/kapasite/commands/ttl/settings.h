/* The options that describe a cache, which the commands of `kapasite ttl` share. */
#ifndef COMMAND_COMMANDS_TTL_SETTINGS_H
#define COMMAND_COMMANDS_TTL_SETTINGS_H

#include "cli/values.h"

#include <kapasite/replay.h>

typedef struct policy_list {
    kb_replay_policy items[KB_MAX_REPLAY_POLICIES];
    char names[KB_MAX_REPLAY_POLICIES][24];
    size_t count;
} policy_list;

bool has_redis_policy(const policy_list *policies);

typedef struct cache_settings {
    policy_list policies;
    optional_real sweep_every;
    optional_count max_memory, max_entries;
    optional_count eviction, footprint, entry_overhead, seed;
    optional_real ttl, max_ttl;
} cache_settings;

/* Each reads its own part of cache_settings. */
extern const option_spec expiry_options[], cache_options[], what_if_options[];

extern const char *const eviction_names[KB_EVICTION_LRU + 1];
extern const char *const footprint_names[KB_FOOTPRINT_MEMCACHED + 1];

/* Those chosen, or the default ones. */
policy_list policies_of(const cache_settings *settings);

/* All but the flags and the policies. Unless the settings say how to charge an entry, that is by
 * the footprint for their kind of eviction. */
kb_replay_config config_of(const cache_settings *settings, uint32_t lru_footprint,
                           uint32_t store_footprint);

/* How it charges entries, its limits, and its TTLs, in words. The caller frees them. */
char *describe_config(const kb_replay_config *config, const cache_settings *settings);

/* A TTL option, into an optional_real: a time, or "never" for infinity. */
bool read_ttl_option(span value, void *field, problem *why);

/* Whole milliseconds, at least 1; KB_TTL_FOREVER for infinity. */
int64_t ticks_of(double seconds);

#endif
