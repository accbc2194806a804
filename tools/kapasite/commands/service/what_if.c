#include "commands/service/what_if.h"

#include <math.h>
#include <stdlib.h>

static char *fix_in_words(const kk_service_what_if *tried, const char *part, double value) {
    switch (tried->fix) {
    case KK_FIX_NONE:
        return formatted("as it is");
    case KK_FIX_WORKERS:
    case KK_FIX_CORES:
        return formatted("%s in %s",
                         show_counted(value, tried->fix == KK_FIX_CORES ? "core" : "worker").text,
                         part);
    case KK_FIX_RATE:
        return formatted("a rate of %s in %s", show(AS_RATE, value).text, part);
    case KK_FIX_NO_LIMITS:
        return formatted("no limits in %s", part ? part : "any pool");
    case KK_FIX_NONBLOCKING:
        return formatted("non-blocking calls in %s", part);
    case KK_FIX_NO_RETRIES:
        return formatted("no retries");
    case KK_FIX_RETRY_BUDGET:
        return formatted("a retry budget of %s", show(AS_SHARE, value).text);
    case KK_FIX_SINGLE_FLIGHT:
        return formatted("single flight in %s", part);
    case KK_FIX_NO_INCIDENTS:
        return formatted("no outage, slow spell or flush");
    default:
        return formatted("%s times the traffic", show(AS_NUMBER, value).text);
    }
}

/* Where --set can make the fix, the key is its setting. */
static char *key_of(const kk_service_what_if *tried, const char *part, double value) {
    switch (tried->fix) {
    case KK_FIX_NONE:
        return formatted("as_is");
    case KK_FIX_WORKERS:
    case KK_FIX_CORES:
        return formatted("%s.%s=%.0f", part, tried->fix == KK_FIX_CORES ? "cores" : "workers",
                         value);
    case KK_FIX_RATE:
        return formatted("%s.rate=%g/s", part, value);
    case KK_FIX_NONBLOCKING:
        return formatted("%s.nonblocking=on", part);
    case KK_FIX_SINGLE_FLIGHT:
        return formatted("%s.single-flight=on", part);
    default:
        return formatted("%s%s%s", part ? part : "", part ? "." : "",
                         kk_service_fix_name(tried->fix));
    }
}

/* What is served before a deadlock only tells how soon that came. */
static void record_figures(json_t *record, const kk_service_what_if *tried, double second,
                           bool has_baseline) {
    bool is_steady = tried->flags & KK_REPORT_STEADY;
    bool deadlocks = tried->flags & KK_REPORT_DEADLOCK;
    double milliseconds = is_steady && tried->goodput > 0 ? 1000 / second : (double)NAN;
    record_set(record, "steady", json_boolean(is_steady));
    record_set(record, "deadlocks", json_boolean(deadlocks));
    record_set_real(record, "goodput_per_s", deadlocks ? (double)NAN : tried->goodput * second);
    record_set_real(record, "gain", deadlocks || !has_baseline ? (double)NAN : tried->gain);
    record_set_real(record, "failed_share", deadlocks ? (double)NAN : tried->failed_share);
    record_set_real(record, "latency_ms.mean", tried->latency_mean * milliseconds);
    record_set_real(record, "latency_ms.p99", tried->latency_p99 * milliseconds);
}

json_t *what_if_records(const service_plan *plan, const kk_service_report *result) {
    double second = plan->chosen.turns_per_second;
    json_t *by_key = json_object();
    kk_service_what_if tried;
    for (uint64_t i = 0; kk_service_report_what_if(result, i, &tried, sizeof tried) == KAPASITE_OK;
         i++) {
        enum kk_part kind = tried.fix == KK_FIX_SINGLE_FLIGHT ? KK_PART_CACHE : KK_PART_POOL;
        const char *part = tried.id ? kk_service_name(plan->service, kind, tried.id) : NULL;
        double value = tried.fix == KK_FIX_RATE ? tried.value * second : tried.value;
        char *words = fix_in_words(&tried, part, value);
        char *key = key_of(&tried, part, value);
        json_t *record = json_pack("{ssssss?}", "name", words, "fix",
                                   kk_service_fix_name(tried.fix), words_for[kind].noun, part);
        record_set_real(record, "value", value > 0 ? value : (double)NAN);
        record_figures(record, &tried, second, !(findings_of(result).flags & KK_REPORT_DEADLOCK));
        json_object_set_new(by_key, key, record);
        free(key);
        free(words);
    }
    return by_key;
}
