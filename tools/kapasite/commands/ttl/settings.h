/* The options that describe a cache, which the commands of `kapasite ttl` share. */
#ifndef COMMAND_COMMANDS_TTL_SETTINGS_H
#define COMMAND_COMMANDS_TTL_SETTINGS_H

#include "cli/values.h"
#include "report/report.h"

#include <kapasite/replay.h>

typedef struct policy_list {
    kb_replay_policy items[KB_MAX_REPLAY_POLICIES];
    char names[KB_MAX_REPLAY_POLICIES][24];
    size_t count;
} policy_list;

bool has_redis_policy(const policy_list *policies);

typedef struct footprint_choice {
    bool given, has_version;
    uint32_t footprint;
} footprint_choice;

typedef struct cache_settings {
    policy_list policies;
    optional_real sweep_every;
    optional_count max_memory, max_entries;
    optional_count eviction, entry_overhead, seed;
    footprint_choice footprint;
    optional_real ttl, max_ttl;
    bool refill, no_refill, warm, no_warm, absent, evicting;
} cache_settings;

/* Each reads its own part of cache_settings. */
extern const option_spec expiry_options[], cache_options[], what_if_options[], inference_options[];

bool check_inference_options(const cache_settings *settings, problem *why);

/* Those chosen, or the default ones. */
policy_list policies_of(const cache_settings *settings);

/* All but the flags and the policies. Unless the settings say how to charge an entry, that is as
 * `server` does under LRU, and by `store_footprint` otherwise. */
kb_replay_config config_of(const cache_settings *settings, uint32_t server,
                           uint32_t store_footprint);

/* Adds how it charges entries, its limits, and its TTLs, after the `opening` words. */
void describe_config(report *found, const char *opening, const kb_replay_config *config,
                     const cache_settings *settings);

/* Says which version of Redis the memory is for, unless the user named it. */
void conclude_on_server(report *found, const kb_replay_config *config,
                        const cache_settings *settings);

/* A TTL option, into an optional_real: a time, or "never" for infinity. */
bool read_ttl_option(slice value, void *field, problem *why);

/* Whole milliseconds, at least 1; KB_TTL_FOREVER for infinity. */
int64_t ticks_of(double seconds);

#endif
