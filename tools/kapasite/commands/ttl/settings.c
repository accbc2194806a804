#include "commands/ttl/settings.h"

#include "base/memory.h"
#include "base/show.h"

#include <math.h>
#include <stdio.h>

enum {
    USUAL_SAMPLE = 20,
    MOST_SAMPLE = 1 << 20,
    MOST_OVERHEAD = 1 << 30
};

const char *const eviction_names[] = {"store", "lru"};
const char *const footprint_names[] = {"plain", "store", "redis", "memcached"};

static const char *const expiry_names[] = {[KB_EXPIRY_ORDERED] = "ordered",
                                           [KB_EXPIRY_SAMPLED] = "sampled",
                                           [KB_EXPIRY_LAZY] = "lazy",
                                           [KB_EXPIRY_REDIS] = "redis"};

static optional_count index_of(span word, const char *const *names, size_t count) {
    size_t index = 0;
    while (index < count && !span_is(word, names[index])) {
        index++;
    }
    return (optional_count){index < count, index};
}

static bool add_policy(span text, policy_list *list, problem *why) {
    span kind;
    span size;
    bool has_size = span_split(span_trimmed(text), ":", &kind, &size);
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

static bool read_policies(span value, void *field, problem *why) {
    policy_list *list = field;
    for (bool more = true; more;) {
        span item;
        more = span_split(value, ",", &item, &value);
        if (list->count == KB_MAX_REPLAY_POLICIES) {
            return MISUSE(why, "past the limit of %d policies", KB_MAX_REPLAY_POLICIES);
        }
        if (!add_policy(item, list, why)) {
            return false;
        }
    }
    return true;
}

static bool read_eviction(span value, void *field, problem *why) {
    optional_count *choice = field;
    *choice = index_of(value, eviction_names, COUNT_OF(eviction_names));
    return choice->given || MISUSE(why, "'%.*s' is neither store nor lru", EXCERPT(value));
}

static bool read_footprint(span value, void *field, problem *why) {
    optional_count *choice = field;
    *choice = index_of(value, footprint_names, COUNT_OF(footprint_names));
    return choice->given ||
           MISUSE(why, "'%.*s' is not one of plain, store, redis and memcached", EXCERPT(value));
}

static bool read_ticks(span value, void *field, problem *why) {
    return read_time(value, field, why) &&
           (((optional_real *)field)->value >= 0.001 || MISUSE(why, "must be at least 1ms"));
}

bool read_ttl_option(span value, void *field, problem *why) {
    if (span_is(span_trimmed(value), "never")) {
        *(optional_real *)field = (optional_real){true, (double)INFINITY};
        return true;
    }
    return read_ticks(value, field, why);
}

static bool read_memory_limit(span value, void *field, problem *why) {
    return read_size(value, field, why) &&
           (((optional_count *)field)->value || MISUSE(why, "must be above 0"));
}

static bool read_overhead(span value, void *field, problem *why) {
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
     "charge an entry the memory that it takes in redis, memcached or this store, or its plain key "
     "and value (default: with lru, the trace's server; else store when sizing, and plain "
     "otherwise)"},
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

policy_list policies_of(const cache_settings *settings) {
    static const policy_list usual = {{{.expiry = KB_EXPIRY_LAZY},
                                       {.expiry = KB_EXPIRY_SAMPLED, .sample_size = USUAL_SAMPLE},
                                       {.expiry = KB_EXPIRY_ORDERED}},
                                      {"lazy", "sampled:20", "ordered"},
                                      3};
    return settings->policies.count ? settings->policies : usual;
}

kb_replay_config config_of(const cache_settings *settings, uint32_t lru_footprint,
                           uint32_t store_footprint) {
    uint32_t usual = settings->entry_overhead.given                ? KB_FOOTPRINT_PLAIN
                     : settings->eviction.value == KB_EVICTION_LRU ? lru_footprint
                                                                   : store_footprint;
    return (kb_replay_config){
        .struct_size = sizeof(kb_replay_config),
        .eviction = (uint32_t)settings->eviction.value,
        .footprint = (uint32_t)count_or(settings->footprint, usual),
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
    static const char *const charges[] = {"its key and value", "what it takes in this store",
                                          "what it takes in Redis 7", "what it takes in memcached"};
    uint64_t fixed = kb_footprint_fixed_bytes(config->footprint);
    append(line, "an entry is charged %s", charges[config->footprint]);
    if (config->entry_overhead) {
        append(line, ", plus %s", show(AS_BYTES, (double)config->entry_overhead).text);
    }
    if (fixed) {
        append(line, ", where %s of a limit goes on fixed costs",
               show(AS_BYTES, (double)fixed).text);
    }
}

char *describe_config(const kb_replay_config *config, const cache_settings *settings) {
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
    return line;
}

int64_t ticks_of(double seconds) {
    return isinf(seconds) ? KB_TTL_FOREVER : seconds < 0.001 ? 1 : llround(seconds * 1000);
}

bool has_redis_policy(const policy_list *policies) {
    for (size_t i = 0; i < policies->count; i++) {
        if (policies->items[i].expiry == KB_EXPIRY_REDIS) {
            return true;
        }
    }
    return false;
}
