#include "commands/ttl/settings.h"

#include "base/memory.h"
#include "base/show.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    USUAL_SAMPLE = 20,
    MOST_SAMPLE = 1 << 20,
    MOST_OVERHEAD = 1 << 30
};

static const char *const eviction_names[] = {"store", "lru"};

/* For each server, its versions rise. `since` is the first that the figures are used for. */
static const struct known_footprint {
    const char *name;
    uint32_t footprint;
    int since; /* ten times the version */
    const char *version, *words;
} footprints[] = {
    {"plain", KB_FOOTPRINT_PLAIN, 0, NULL, "its key and value"},
    {"store", KB_FOOTPRINT_STORE, 0, NULL, "what it takes in this store"},
    {"memcached", KB_FOOTPRINT_MEMCACHED, 10, "1.6", "memcached 1.6"},
    {"redis", KB_FOOTPRINT_REDIS, 60, "7.0", "Redis 7.0"},
    {"redis", KB_FOOTPRINT_REDIS_7_2, 72, "7.2", "Redis 7.2 or 7.4"},
    {"redis", KB_FOOTPRINT_REDIS_8, 82, "8.8", "Redis 8.6 or 8.8"},
    {"valkey", KB_FOOTPRINT_VALKEY_9, 81, "9.1", "Valkey 9.0 or 9.1"},
};

static const struct known_footprint *footprint_facts(uint32_t footprint) {
    const struct known_footprint *known = footprints;
    while (known->footprint != footprint) {
        known++;
    }
    return known;
}

static const char *const expiry_names[] = {[KB_EXPIRY_ORDERED] = "ordered",
                                           [KB_EXPIRY_SAMPLED] = "sampled",
                                           [KB_EXPIRY_LAZY] = "lazy",
                                           [KB_EXPIRY_REDIS] = "redis"};

static optional_count index_of(slice word, const char *const *names, size_t count) {
    size_t index = 0;
    while (index < count && !slice_is(word, names[index])) {
        index++;
    }
    return (optional_count){index < count, index};
}

static bool add_policy(slice text, policy_list *list, problem *why) {
    slice kind;
    slice size;
    bool has_size = slice_split(slice_trimmed(text), ":", &kind, &size);
    optional_count expiry = index_of(kind, expiry_names, COUNT_OF(expiry_names));
    optional_count sample = {0};
    if (!expiry.given || (has_size && expiry.value != KB_EXPIRY_SAMPLED)) {
        return MISUSE(why, "'%.*s' is not one of lazy, sampled, sampled:N, redis and ordered",
                      EXCERPT(text));
    }
    if (has_size && !read_count_within(size, 1, MOST_SAMPLE, &sample, why)) {
        return FAIL_AT(why, "the sample");
    }
    snprintf(list->names[list->count], sizeof list->names[0], has_size ? "%s:%u" : "%s",
             expiry_names[expiry.value], (unsigned)sample.value);
    list->items[list->count++] =
        (kb_replay_policy){.expiry = (uint32_t)expiry.value, .sample_size = sample.value};
    return true;
}

static bool read_policies(slice value, void *field, problem *why) {
    policy_list *list = field;
    for (bool more = true; more;) {
        slice item;
        more = slice_split(value, ",", &item, &value);
        if (list->count == KB_MAX_REPLAY_POLICIES) {
            return MISUSE(why, "past the limit of %d policies", KB_MAX_REPLAY_POLICIES);
        }
        if (!add_policy(item, list, why)) {
            return false;
        }
    }
    return true;
}

static bool read_eviction(slice value, void *field, problem *why) {
    optional_count *choice = field;
    *choice = index_of(value, eviction_names, COUNT_OF(eviction_names));
    return choice->given || MISUSE(why, "'%.*s' is neither store nor lru", EXCERPT(value));
}

/* A name and perhaps a version, as in redis, redis8, redis-7.2 or valkey:9.0.3. A major version
 * alone stands for its latest release. */
static bool read_footprint(slice value, void *field, problem *why) {
    footprint_choice *choice = field;
    *choice = (footprint_choice){0};
    for (size_t i = 0; i < COUNT_OF(footprints); i++) {
        slice rest = value;
        int major = 0;
        int minor = 9;
        if (!slice_skip(&rest, footprints[i].name)) {
            continue;
        }
        if (rest.size == 0) {
            *choice = (footprint_choice){true, false, footprints[i].footprint};
            break;
        }
        rest = slice_after(rest, strchr("-:_@= ", rest.data[0]) != NULL);
        if (take_digits(&rest, 2, &major) && footprints[i].version &&
            (rest.size == 0 || (slice_skip(&rest, ".") && take_digits(&rest, 1, &minor))) &&
            10 * major + minor >= footprints[i].since) {
            *choice = (footprint_choice){true, true, footprints[i].footprint};
        }
    }
    return choice->given || MISUSE(why,
                                   "'%.*s' is not one of plain, store, memcached, redis-7.0, "
                                   "redis-7.2, redis-8 and valkey-9",
                                   EXCERPT(value));
}

static bool read_ticks(slice value, void *field, problem *why) {
    return read_time(value, field, why) &&
           (((optional_real *)field)->value >= 0.001 || MISUSE(why, "must be at least 1ms"));
}

bool read_ttl_option(slice value, void *field, problem *why) {
    if (slice_is(slice_trimmed(value), "never")) {
        *(optional_real *)field = (optional_real){true, (double)INFINITY};
        return true;
    }
    return read_ticks(value, field, why);
}

static bool read_memory_limit(slice value, void *field, problem *why) {
    return read_size(value, field, why) &&
           (((optional_count *)field)->value || MISUSE(why, "must be above 0"));
}

static bool read_overhead(slice value, void *field, problem *why) {
    return read_size(value, field, why) && (((optional_count *)field)->value <= MOST_OVERHEAD ||
                                            MISUSE(why, "is past the limit of 1GiB"));
}

const option_spec expiry_options[] = {
    {"expiry", "LIST", read_policies, offsetof(cache_settings, policies),
     "the policies to compare, from lazy, sampled:N, redis and ordered; repeatable (default: "
     "lazy,sampled:20,ordered)"},
    {"sweep-every", "TIME", read_ticks, offsetof(cache_settings, sweep_every),
     "the time between sweeps; redis keeps to 100ms (default: 1s)"},
    {"max-memory", "SIZE", read_memory_limit, offsetof(cache_settings, max_memory),
     "evict to keep the charged bytes under this, as in 64MiB"},
    {"max-entries", "N", read_positive_count, offsetof(cache_settings, max_entries),
     "evict to keep the entries under this"},
    {0},
};

const option_spec cache_options[] = {
    {"eviction", "RULE", read_eviction, offsetof(cache_settings, eviction),
     "store for this library's, or lru for Redis's and memcached's (default: store)"},
    {"count-as", "CACHE", read_footprint, offsetof(cache_settings, footprint),
     "charge an entry what it takes in redis-7.0, redis-7.2, redis-8, valkey-9, memcached or this "
     "store, or its plain key and value (default: with lru, the server that the trace suggests; "
     "else store when sizing, and plain otherwise)"},
    {"entry-overhead", "SIZE", read_overhead, offsetof(cache_settings, entry_overhead),
     "charge each entry this much beyond its key and value (default: 0)"},
    {"seed", "N", read_count, offsetof(cache_settings, seed),
     "seeds every random choice (default: 0)"},
    {0},
};

const option_spec what_if_options[] = {
    {"ttl", "TIME", read_ttl_option, offsetof(cache_settings, ttl),
     "give every entry this TTL, or never, in place of its own"},
    {"max-ttl", "TIME", read_ttl_option, offsetof(cache_settings, max_ttl),
     "cut longer TTLs, and endless ones, to this"},
    {0},
};

const option_spec inference_options[] = {
    {"refill", NULL, read_switch, offsetof(cache_settings, refill),
     "when a limit or a shorter TTL causes a miss, store the entry again (default: for the "
     "kinds of key that the service stores when it misses)"},
    {"no-refill", NULL, read_switch, offsetof(cache_settings, no_refill),
     "store only what the trace writes"},
    {"warm", NULL, read_switch, offsetof(cache_settings, warm),
     "take every key that is read with no write following to have been there before the trace "
     "began (default: unless the trace shows that such keys do not exist)"},
    {"no-warm", NULL, read_switch, offsetof(cache_settings, no_warm),
     "take the cache to have been empty when the trace began"},
    {"absent", NULL, read_switch, offsetof(cache_settings, absent),
     "keys that are never written do not exist, if they outlast every TTL or no key of their kind "
     "is written"},
    {"evicting", NULL, read_switch, offsetof(cache_settings, evicting),
     "the traced cache was full, even if the trace is too short to show it"},
    {0},
};

bool check_inference_options(const cache_settings *settings, problem *why) {
    if (settings->refill && settings->no_refill) {
        return MISUSE(why, "give --refill or --no-refill, not both");
    }
    if (settings->absent && settings->warm) {
        return MISUSE(why, "give --absent or --warm, not both");
    }
    return !(settings->warm && settings->no_warm) ||
           MISUSE(why, "give --warm or --no-warm, not both");
}

policy_list policies_of(const cache_settings *settings) {
    static const policy_list usual = {{{.expiry = KB_EXPIRY_LAZY},
                                       {.expiry = KB_EXPIRY_SAMPLED, .sample_size = USUAL_SAMPLE},
                                       {.expiry = KB_EXPIRY_ORDERED}},
                                      {"lazy", "sampled:20", "ordered"},
                                      3};
    return settings->policies.count ? settings->policies : usual;
}

static uint32_t chosen_footprint(const cache_settings *settings, uint32_t server,
                                 uint32_t store_footprint) {
    footprint_choice choice = settings->footprint;
    if (choice.given) {
        bool is_any_redis = choice.footprint == KB_FOOTPRINT_REDIS && !choice.has_version;
        return is_any_redis && server != KB_FOOTPRINT_MEMCACHED ? server : choice.footprint;
    }
    if (settings->entry_overhead.given) {
        return KB_FOOTPRINT_PLAIN;
    }
    return settings->eviction.value == KB_EVICTION_LRU ? server : store_footprint;
}

kb_replay_config config_of(const cache_settings *settings, uint32_t server,
                           uint32_t store_footprint) {
    return (kb_replay_config){
        .struct_size = sizeof(kb_replay_config),
        .eviction = (uint32_t)settings->eviction.value,
        .footprint = chosen_footprint(settings, server, store_footprint),
        .entry_overhead = settings->entry_overhead.value,
        .max_entries = settings->max_entries.value,
        .max_bytes = settings->max_memory.value,
        .fixed_ttl = settings->ttl.given ? ticks_of(settings->ttl.value) : 0,
        .max_ttl = settings->max_ttl.given ? ticks_of(settings->max_ttl.value) : 0,
        .sweep_period = ticks_of(real_or(settings->sweep_every, 1)),
        .seed = settings->seed.value,
    };
}

static void describe_charges(char **line, const kb_replay_config *config) {
    const struct known_footprint *known = footprint_facts(config->footprint);
    uint64_t fixed = kb_footprint_fixed_bytes(config->footprint);
    append(line, "an entry is charged %s%s", known->version ? "what it takes in " : "",
           known->words);
    if (config->entry_overhead) {
        append(line, ", plus %s", show(AS_BYTES, (double)config->entry_overhead).text);
    }
    if (fixed) {
        append(line, ", where %s of a limit goes on fixed costs",
               show(AS_BYTES, (double)fixed).text);
    }
}

void describe_config(report *found, const char *opening, const kb_replay_config *config,
                     const cache_settings *settings) {
    char *line = NULL;
    describe_charges(&line, config);
    if (config->max_bytes) {
        append(&line, "; at most %s", show(AS_BYTES, (double)config->max_bytes).text);
    }
    if (config->max_entries) {
        append(&line, "; at most %s", show_counted((double)config->max_entries, "key").text);
    }
    if (config->eviction == KB_EVICTION_LRU) {
        append(&line, "; the least recently used is evicted");
    }
    if (settings->ttl.given) {
        append(&line, "; every TTL is %s",
               isinf(settings->ttl.value) ? "endless" : show(AS_SECONDS, settings->ttl.value).text);
    }
    if (settings->max_ttl.given && !isinf(settings->max_ttl.value)) {
        append(&line, "; no TTL is over %s", show(AS_SECONDS, settings->max_ttl.value).text);
    }
    report_fact(found, "Cache", "%s%s", opening, line);
    free(line);
    const struct known_footprint *known = footprint_facts(config->footprint);
    record_set(found->document, "eviction", json_string(eviction_names[config->eviction]));
    record_set(found->document, "counted_as", json_string(known->name));
    record_set(found->document, "server_version",
               known->version ? json_string(known->version) : json_null());
}

void conclude_on_server(report *found, const kb_replay_config *config,
                        const cache_settings *settings) {
    const struct known_footprint *known = footprint_facts(config->footprint);
    if (slice_is(slice_of(known->name), "redis") && !settings->footprint.has_version) {
        report_say(found,
                   " Memory is counted as in %s. Versions differ, so name your server with "
                   "--count-as redis-7.0, redis-7.2, redis-8 or valkey-9.",
                   known->words);
    }
}

int64_t ticks_of(double seconds) {
    return isinf(seconds) ? KB_TTL_FOREVER : llround(fmax(seconds * 1000, 1));
}

bool has_redis_policy(const policy_list *policies) {
    for (size_t i = 0; i < policies->count; i++) {
        if (policies->items[i].expiry == KB_EXPIRY_REDIS) {
            return true;
        }
    }
    return false;
}
