#include "ttl/settings.h"

#include <math.h>
#include <stdio.h>

enum {
    USUAL_SAMPLE = 20,
    MOST_SAMPLE = 1 << 20,
    MOST_OVERHEAD = 1 << 30
};

static bool read_policy(span text, policy *read, problem *why) {
    span kind;
    span size;
    bool has_size = span_split(span_trimmed(text), ":", &kind, &size);
    optional_count sample = {.value = USUAL_SAMPLE};
    if (span_is(kind, "sampled")) {
        if (has_size && !read_count_within(size, 1, MOST_SAMPLE, &sample, why)) {
            return FAIL_AT(why, "the sample");
        }
        *read = (policy){.expiry = KB_EXPIRY_SAMPLED, .sample_size = sample.value};
        snprintf(read->name, sizeof read->name, has_size ? "sampled:%u" : "sampled",
                 (unsigned)sample.value);
        return true;
    }
    *read = span_is(kind, "lazy") ? (policy){"lazy", KB_EXPIRY_LAZY, 0}
                                  : (policy){"ordered", KB_EXPIRY_ORDERED, 0};
    return (!has_size && span_is(kind, read->name)) ||
           MISUSE(why, "'%.*s' is not one of lazy, sampled, sampled:N and ordered", EXCERPT(text));
}

static bool read_policies(span value, void *field, problem *why) {
    policy_list *list = field;
    for (bool more = true; more;) {
        span item;
        more = span_split(value, ",", &item, &value);
        if (list->count == MOST_POLICIES) {
            return MISUSE(why, "past the limit of %d policies", MOST_POLICIES);
        }
        if (!read_policy(item, &list->items[list->count++], why)) {
            return false;
        }
    }
    return true;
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

const option_spec cache_options[] = {
    {"expiry", "LIST", read_policies, offsetof(cache_settings, policies),
     "the policies to compare, from lazy, sampled:N and ordered (default: "
     "lazy,sampled:20,ordered)"},
    {"sweep-every", "TIME", read_ticks, offsetof(cache_settings, sweep_every),
     "the time between sweeps (default: 1s)"},
    {"max-memory", "SIZE", read_memory_limit, offsetof(cache_settings, max_memory),
     "evict to keep the charged bytes under this, as in 64MiB"},
    {"max-entries", "N", read_positive_count, offsetof(cache_settings, max_entries),
     "evict to keep the entries under this"},
    {"entry-overhead", "SIZE", read_overhead, offsetof(cache_settings, entry_overhead),
     "charge each entry this much beyond its key and value (default: 0)"},
    {"seed", "N", read_count, offsetof(cache_settings, seed),
     "seeds every random choice (default: 0)"},
    {0},
};

policy_list policies_of(const cache_settings *settings) {
    static const policy_list usual = {{{"lazy", KB_EXPIRY_LAZY, 0},
                                       {"sampled:20", KB_EXPIRY_SAMPLED, USUAL_SAMPLE},
                                       {"ordered", KB_EXPIRY_ORDERED, 0}},
                                      3};
    return settings->policies.count ? settings->policies : usual;
}

int64_t ticks_of(double seconds) {
    return isinf(seconds) ? KB_TTL_FOREVER : seconds < 0.001 ? 1 : llround(seconds * 1000);
}
