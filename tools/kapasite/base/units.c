#include "base/units.h"

#include "base/memory.h"
#include "base/number.h"

#include <math.h>

static const unit time_units[] = {
    {"ns", "ns nsec nsecs nanos nanosecond nanoseconds", 1e-9},
    {"us", "us \xc2\xb5s \xce\xbcs usec usecs micros microsecond microseconds", 1e-6},
    {"ms", "ms msec msecs millis millisec millisecond milliseconds", 1e-3},
    {"s", "s sec secs second seconds", 1},
    {"min", "m min mins minute minutes", 60},
    {"h", "h hr hrs hour hours", 3600},
    {"d", "d day days", 86400},
};

static const unit byte_units[] = {
    {"B", "b byte bytes", 1}, {"kB", "k kb", 1e3},    {"MB", "m mb", 1e6},
    {"GB", "g gb", 1e9},      {"TB", "t tb", 1e12},   {"KiB", "kib", 0x1p10},
    {"MiB", "mib", 0x1p20},   {"GiB", "gib", 0x1p30}, {"TiB", "tib", 0x1p40},
};

static const unit *unit_named(slice word, const unit *units, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (slice_is_any(word, units[i].spellings)) {
            return &units[i];
        }
    }
    return NULL;
}

const unit *time_unit_named(slice word) {
    return unit_named(word, time_units, COUNT_OF(time_units));
}

const unit *byte_unit_named(slice word) {
    return unit_named(word, byte_units, COUNT_OF(byte_units));
}

static bool take_amount(slice *text, double *amount) {
    *text = slice_trimmed(*text);
    bool taken = take_number(text, MARK_UNKNOWN, amount) == NUMBER_OK;
    *text = slice_trimmed(*text);
    return taken;
}

/* An amount that may end in k or M. */
static bool take_scaled_amount(slice *text, double *amount) {
    if (!take_amount(text, amount)) {
        return false;
    }
    if (slice_skip(text, "k")) {
        *amount *= 1e3;
    } else if (text->size && text->data[0] == 'M') {
        *text = slice_after(*text, 1);
        *amount *= 1e6;
    }
    return true;
}

static slice take_word(slice *text) {
    slice word = {text->data, 0};
    while (word.size < text->size && !is_digit(text->data[word.size])) {
        word.size++;
    }
    *text = slice_after(*text, word.size);
    return slice_trimmed(word);
}

static bool take_time(slice *text, double *seconds) {
    double amount = 0;
    const unit *named = take_amount(text, &amount) ? time_unit_named(take_word(text)) : NULL;
    *seconds += named ? amount * named->size : 0;
    return named != NULL;
}

bool parse_number(slice text, double *number, problem *why) {
    slice rest = text;
    return (take_amount(&rest, number) && rest.size == 0) ||
           MISUSE(why, "'%.*s' is not a number of 0 or more", EXCERPT(text));
}

bool parse_seconds(slice text, double *seconds, problem *why) {
    if (parse_number(text, seconds, why)) {
        return *seconds == 0 || MISUSE(why, "'%.*s' needs a unit, as in %.*sms or %.*ss",
                                       EXCERPT(text), EXCERPT(text), EXCERPT(text));
    }
    *seconds = 0;
    slice rest = text;
    do {
        if (!take_time(&rest, seconds)) {
            return MISUSE(why, "'%.*s' is not a time such as 250us, 20ms, 1.5s, 5m or 1h",
                          EXCERPT(text));
        }
    } while (rest.size);
    return *seconds <= MOST_SECONDS ||
           MISUSE(why, "'%.*s' is past the limit of 10 years", EXCERPT(text));
}

/* What follows a rate's amount: "/s", "/10s" or "rps". */
static bool read_period(slice text, double *seconds) {
    *seconds = 1;
    if (slice_is_any(slice_trimmed(text), "rps qps tps hz")) {
        return true;
    }
    if (!slice_skip(&text, "/")) {
        return false;
    }
    const unit *named = time_unit_named(slice_trimmed(text));
    *seconds = named ? named->size : 0;
    return named || (take_time(&text, seconds) && text.size == 0 && *seconds > 0);
}

bool parse_rate(slice text, double *per_second, problem *why) {
    slice rest = text;
    double period = 0;
    bool has_amount = take_scaled_amount(&rest, per_second);
    if (has_amount && rest.size == 0) {
        return *per_second == 0 ||
               MISUSE(why, "'%.*s' needs a unit, as in %.*s/s", EXCERPT(text), EXCERPT(text));
    }
    if (!has_amount || !read_period(rest, &period) || !isfinite(*per_second / period)) {
        return MISUSE(why, "'%.*s' is not a rate such as 300/s or 20/min", EXCERPT(text));
    }
    *per_second /= period;
    return true;
}

bool parse_bytes(slice text, uint64_t *bytes, problem *why) {
    slice rest = text;
    double amount = 0;
    const unit *named = NULL;
    if (take_amount(&rest, &amount)) {
        named = rest.size ? byte_unit_named(rest) : &byte_units[0];
    }
    if (!named || amount * named->size > 0x1p60) {
        return MISUSE(why, "'%.*s' is not a size such as 512B, 64MiB or 2GB", EXCERPT(text));
    }
    *bytes = (uint64_t)round(amount * named->size);
    return true;
}

bool parse_share(slice text, double *share, problem *why) {
    slice rest = text;
    bool has_amount = take_amount(&rest, share);
    if (has_amount && slice_skip(&rest, "%")) {
        *share /= 100;
    }
    return (has_amount && rest.size == 0 && *share <= 1) ||
           MISUSE(why, "'%.*s' is not a share from 0%% to 100%%", EXCERPT(text));
}

/* A double would round a seed of more than 53 bits. */
static bool read_exact_count(slice text, uint64_t *count) {
    *count = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!is_digit(text.data[i]) || __builtin_mul_overflow(*count, 10U, count) ||
            __builtin_add_overflow(*count, (unsigned)(text.data[i] - '0'), count)) {
            return false;
        }
    }
    return text.size > 0;
}

bool parse_count(slice text, uint64_t *count, problem *why) {
    if (read_exact_count(text, count)) {
        return true;
    }
    slice rest = text;
    double amount = 0;
    if (!take_scaled_amount(&rest, &amount) || rest.size || amount > 0x1p53 ||
        fabs(amount - round(amount)) > 1e-6) {
        return MISUSE(why, "'%.*s' is not a whole number of 0 or more", EXCERPT(text));
    }
    *count = (uint64_t)round(amount);
    return true;
}
