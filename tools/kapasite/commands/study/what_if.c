#include "commands/study/what_if.h"

#include "commands/study/goal.h"

#include <math.h>
#include <stdlib.h>

static enum kk_part kind_fixed_by(const kk_service_what_if *tried) {
    return tried->fix == KK_FIX_SINGLE_FLIGHT ? KK_PART_CACHE : KK_PART_POOL;
}

/* NULL if it is about no one part. */
static const char *name_fixed_by(const scenario *one, const kk_service_what_if *tried) {
    return tried->id ? one->parts[kind_fixed_by(tried)][tried->id].name : NULL;
}

static double value_of_fix(const scenario *one, const kk_service_what_if *tried) {
    return tried->fix == KK_FIX_RATE ? tried->value * one->chosen.turns_per_second : tried->value;
}

static char *change_of_fix(const kk_service_what_if *tried, double value, const char *worker,
                           bool counts_queue) {
    switch (tried->fix) {
    case KK_FIX_NONE:
        return formatted("as it is");
    case KK_FIX_WORKERS:
        return formatted("%s", show_counted(value, worker).text);
    case KK_FIX_CORES:
        return formatted("%s", show_counted(value, "core").text);
    case KK_FIX_REPLICAS:
        return formatted("%s", show_counted(value, "replica").text);
    case KK_FIX_AUTOSCALE_MIN:
        return formatted("a minimum of %s", show_counted(value, "replica").text);
    case KK_FIX_AUTOSCALE_TARGET:
        return formatted("an autoscaler's target of %s",
                         show(counts_queue ? AS_NUMBER : AS_SHARE, value).text);
    case KK_FIX_CPU_LIMIT:
        return formatted("a CPU limit of %s", show(AS_NUMBER, value).text);
    case KK_FIX_RATE:
        return formatted("a rate of %s", show(AS_RATE, value).text);
    case KK_FIX_NO_LIMITS:
        return formatted("no limits");
    case KK_FIX_NONBLOCKING:
        return formatted("non-blocking calls");
    case KK_FIX_NO_RETRIES:
        return formatted("no retries");
    case KK_FIX_RETRY_BUDGET:
        return formatted("a retry budget of %s", show(AS_SHARE, value).text);
    case KK_FIX_SINGLE_FLIGHT:
        return formatted("single flight");
    case KK_FIX_NO_INCIDENTS:
        return formatted("no incidents");
    default:
        return formatted("%s times the traffic", show(AS_NUMBER, value).text);
    }
}

/* A pool's first part is itself, and its second is its dependency, whose workers are slots. */
char *fix_in_words(const study *running, const kk_service_what_if *tried) {
    const scenario *one = running->scenarios;
    bool is_named = running->kind->names_its_parts;
    bool counts_queue = tried->fix == KK_FIX_AUTOSCALE_TARGET &&
                        one->parts[KK_PART_POOL][tried->id].scales_by_queue;
    char *words = change_of_fix(tried, value_of_fix(one, tried),
                                is_named || tried->id == 1 ? "worker" : "slot", counts_queue);
    if (tried->id && (is_named || tried->id != 1 || tried->fix == KK_FIX_NO_LIMITS)) {
        append(&words, " in %s%s", is_named ? "" : "the ", name_fixed_by(one, tried));
    } else if (tried->fix == KK_FIX_NO_LIMITS) {
        append(&words, " %s", is_named ? "in any pool" : "at all");
    }
    return words;
}

char *key_of_fix(const scenario *one, const kk_service_what_if *tried) {
    const char *name = name_fixed_by(one, tried);
    const char *fix = kk_service_fix_name(tried->fix);
    switch (tried->fix) {
    case KK_FIX_NONE:
        return formatted("as_is");
    case KK_FIX_RATE:
        return formatted("%s.rate=%g/s", name, value_of_fix(one, tried));
    case KK_FIX_NONBLOCKING:
        return formatted("%s.nonblocking=on", name);
    case KK_FIX_SINGLE_FLIGHT:
        return formatted("%s.single-flight=on", name);
    default:
        if (name && tried->value > 0) {
            return formatted("%s.%s=%.10g", name, fix, tried->value);
        }
        return formatted("%s%s%s", name ? name : "", name ? "." : "", fix);
    }
}

/* What is served before a deadlock only tells how soon that came. */
json_t *what_if_record(const study *running, const kk_service_what_if *tried) {
    const scenario *one = running->scenarios;
    bool deadlocks = tried->flags & KK_REPORT_DEADLOCK;
    double known = deadlocks ? (double)NAN : 1;
    double milliseconds = tried->flags & KK_REPORT_STEADY && tried->goodput > 0
                              ? 1000 * seconds_in(one, 1)
                              : (double)NAN;
    char *words = fix_in_words(running, tried);
    json_t *record = json_pack("{ssssss?}", "name", words, "fix", kk_service_fix_name(tried->fix),
                               words_for[kind_fixed_by(tried)].noun, name_fixed_by(one, tried));
    record_set_real(record, "value", tried->value > 0 ? value_of_fix(one, tried) : (double)NAN);
    record_set(record, "steady", json_boolean(tried->flags & KK_REPORT_STEADY));
    record_set(record, "deadlocks", json_boolean(deadlocks));
    record_set_real(record, "goodput_per_s", known * tried->goodput * one->chosen.turns_per_second);
    record_set_real(record, "gain",
                    has_flag(one, KK_REPORT_DEADLOCK) ? (double)NAN : known * tried->gain);
    record_set_real(record, "failed_share", known * tried->failed_share);
    record_set_real(record, "latency_ms.mean", tried->latency_mean * milliseconds);
    record_set_real(record, "latency_ms.p99", tried->latency_p99 * milliseconds);
    if (running->posed->asked == KK_QUESTION_DIAGNOSE) {
        record_set_real(record, "in_flight.mean", known * tried->mean_in_flight);
        record_set_real(record, "in_flight.peak", known * tried->peak_in_flight);
    }
    free(words);
    return record;
}

json_t *miss_record(const study *running, const kk_service_what_if *tried) {
    const goal_settings *goal = &running->settings->goal;
    json_t *record = what_if_record(running, tried);
    char *miss = miss_in_words(goal, running->scenarios, tried);
    record_set(record, "misses", safe_string(slice_of(miss)));
    record_set(record, "too_close_to_tell", json_boolean(tried->flags & KK_REPORT_UNSURE));
    record_set(record, "target", safe_string(goal->targets[tried->target].text));
    record_set_real(record, "achieved_ms",
                    tried->flags & KK_REPORT_STEADY
                        ? 1000 * seconds_in(running->scenarios, tried->achieved.mean)
                        : (double)NAN);
    free(miss);
    return record;
}

kk_service_what_if what_if_for(const scenario *one, enum kk_service_fix fix, uint32_t id) {
    kk_service_what_if tried;
    for (size_t i = 0; what_if_at(one, i, &tried); i++) {
        if (tried.fix == fix && tried.id == id) {
            return tried;
        }
    }
    what_if_at(one, 0, &tried);
    return tried;
}
