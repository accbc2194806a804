#include "commands/pool/schedule.h"

#include "cli/values.h"

#include <kapasite/pool_config.h>

bool lifts_limit(slice value) {
    return slice_is_any(value, "unlimited none");
}

static bool add_change(schedule *planned, const change *added, problem *why) {
    if (planned->count == MOST_CHANGES) {
        return MISUSE(why, "past the limit of %d changes", MOST_CHANGES);
    }
    planned->changes[planned->count++] = *added;
    return true;
}

bool read_outage(slice value, void *field, problem *why) {
    change outage = {.text = value, .kind = KK_CHANGE_OUTAGE};
    double end = 0;
    if (!parse_time_range(value, &outage.at, &end, why)) {
        return false;
    }
    outage.value = end - outage.at;
    return (outage.value > 0 || MISUSE(why, "'%.*s' takes no time", EXCERPT(value))) &&
           add_change(field, &outage, why);
}

static bool read_new_count(slice text, enum kk_change_kind kind, change *read, problem *why) {
    optional_count count = {0};
    bool good = read_count_within(text, 1, KK_MAX_COUNT, &count, why);
    read->kind = kind;
    read->value = (double)count.value;
    return good;
}

static bool read_new_rate(slice text, bool is_arrivals, change *read, problem *why) {
    if (!parse_rate(text, &read->value, why)) {
        return false;
    }
    read->kind = !is_arrivals      ? KK_CHANGE_DEPENDENCY_RATE
                 : read->value > 0 ? KK_CHANGE_ARRIVAL_RATE
                                   : KK_CHANGE_NO_ARRIVALS;
    return is_arrivals || read->value > 0 ||
           MISUSE(why, "a dependency that takes no calls is an --outage");
}

static bool read_setting(slice name, slice text, change *read, problem *why) {
    if (slice_is_any(name, "slots dependency-rate") && lifts_limit(text)) {
        read->kind = slice_is(name, "slots") ? KK_CHANGE_UNLIMITED_SLOTS : KK_CHANGE_UNLIMITED_RATE;
        return true;
    }
    if (slice_is_any(name, "rate dependency-rate")) {
        return read_new_rate(text, slice_is(name, "rate"), read, why);
    }
    if (slice_is_any(name, "workers slots")) {
        return read_new_count(
            text, slice_is(name, "workers") ? KK_CHANGE_WORKERS : KK_CHANGE_DEPENDENCY_SLOTS, read,
            why);
    }
    read->kind = KK_CHANGE_CALL;
    return slice_is(name, "call")
               ? read_distribution(text, &read->call, why)
               : MISUSE(why, "'%.*s' is not one of rate, workers, slots, dependency-rate and call",
                        EXCERPT(name));
}

bool read_change(slice value, void *field, problem *why) {
    change read = {.text = value};
    slice time;
    slice name;
    slice setting;
    if (!slice_split(value, ":", &time, &setting) || !slice_split(setting, "=", &name, &setting)) {
        return MISUSE(why, "'%.*s' is not TIME:NAME=VALUE, as in 60s:rate=600/s", EXCERPT(value));
    }
    return parse_seconds(time, &read.at, why) && read_setting(name, setting, &read, why) &&
           add_change(field, &read, why);
}
