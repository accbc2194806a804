#include "read/text/timestamp.h"

#include <string.h>

#define SECOND INT64_C(1000000)
#define MINUTE (60 * SECOND)

/* In microseconds. */
typedef struct moment {
    int64_t at, step;
} moment;

static bool take_field(slice *text, size_t least_digits, int limit, int *value) {
    return take_digits(text, 2, value) >= least_digits && *value <= limit;
}

static bool take_any(slice *text, char one, char other) {
    bool found = text->size && (text->data[0] == one || text->data[0] == other);
    *text = slice_after(*text, found);
    return found;
}

static int64_t take_fraction(slice *text, int64_t *step) {
    int64_t fraction = 0;
    for (; text->size && is_digit(text->data[0]); *text = slice_after(*text, 1)) {
        if (*step > 1) {
            *step /= 10;
            fraction += *step * (text->data[0] - '0');
        }
    }
    return fraction;
}

static bool take_time_of_day(slice *text, moment *time) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_field(text, 1, 24, &hour) || !take_any(text, ':', ':') ||
        !take_field(text, 2, 59, &minute)) {
        return false;
    }
    time->step = take_any(text, ':', ':') ? SECOND : MINUTE;
    if (time->step == SECOND && !take_field(text, 2, 60, &second)) {
        return false;
    }
    time->at = ((hour * 60 + minute) * 60 + second) * SECOND;
    /* "06:40.1" is minutes and seconds, which is all that a spreadsheet saves of a fine stamp. */
    if (time->step == SECOND && take_any(text, '.', ',')) {
        time->at += take_fraction(text, &time->step);
    }
    *text = slice_trimmed(*text);
    bool is_afternoon = slice_skip(text, "pm");
    if (is_afternoon || slice_skip(text, "am")) {
        time->at += (hour % 12 + 12 * is_afternoon - hour) * (60 * MINUTE);
        return hour <= 12;
    }
    return true;
}

static bool read_zone(slice text, int *minutes_ahead) {
    if (text.size == 0 || slice_is(text, "z") || slice_is(text, "utc") || slice_is(text, "gmt")) {
        return true;
    }
    int sign = text.data[0] == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (!take_any(&text, '+', '-') || !take_field(&text, 2, 23, &hours)) {
        return false;
    }
    if ((take_any(&text, ':', ':') || text.size) && !take_field(&text, 2, 59, &minutes)) {
        return false;
    }
    *minutes_ahead = sign * (hours * 60 + minutes);
    return text.size == 0;
}

static date_result read_moment(slice text, date_order *order, moment *read) {
    int64_t days = 0;
    int minutes_ahead = 0;
    bool has_date = !(text.size > 2 && (text.data[1] == ':' || text.data[2] == ':'));
    date_result date = has_date ? take_date(&text, order, &days) : DATE_OK;
    if (date != DATE_OK) {
        return date;
    }
    *read = (moment){0, 1440 * MINUTE};
    slice_skip(&text, ",");
    bool has_time = !has_date || take_any(&text, 'T', ' ') || take_any(&text, 't', '_') ||
                    take_any(&text, ':', ':');
    if ((has_time && !take_time_of_day(&text, read)) ||
        !read_zone(slice_trimmed(text), &minutes_ahead)) {
        return DATE_MISSING;
    }
    read->at += (days * 1440 - minutes_ahead) * MINUTE;
    return DATE_OK;
}

date_result read_timestamp(slice text, date_order *order, int64_t *milliseconds) {
    moment read;
    date_result result = read_moment(text, order, &read);
    if (result == DATE_OK) {
        *milliseconds = read.at / 1000;
    }
    return result;
}

/* C's ctime(): "Wed May  1 12:00:00 2024". */
static bool read_ctime(slice text, date_order *order, moment *read) {
    if (text.size != sizeof "Wed May  1 12:00:00 2024" - 1 || text.data[3] != ' ') {
        return false;
    }
    char sorted[] = "May 01 2024 12:00:00";
    memcpy(sorted, text.data + 4, 6);
    memcpy(sorted + 7, text.data + 20, 4);
    memcpy(sorted + 12, text.data + 11, 8);
    sorted[4] = (char)(sorted[4] == ' ' ? '0' : sorted[4]);
    return read_moment(slice_of(sorted), order, read) == DATE_OK;
}

/* Seconds since 1970 have ten digits from 2001 to 2286. */
static bool read_epoch(slice text, instant *read) {
    enum {
        SECOND_DIGITS = 10,
        NANOSECOND_DIGITS = 19
    };
    size_t digits = leading_digits(text);
    if (digits < SECOND_DIGITS || digits > NANOSECOND_DIGITS || digits % 3 != 1) {
        return false;
    }
    int64_t seconds = 0;
    for (size_t i = 0; i < SECOND_DIGITS; i++) {
        seconds = seconds * 10 + (text.data[i] - '0');
    }
    int64_t step = SECOND;
    text = slice_after(text, SECOND_DIGITS);
    int64_t fraction = take_fraction(&text, &step);
    fraction += take_any(&text, '.', ',') ? take_fraction(&text, &step) : 0;
    *read = (instant){(double)seconds + (double)fraction / SECOND, (double)step / SECOND};
    return text.size == 0;
}

bool read_instant(slice text, date_order *order, instant *read) {
    moment found;
    if (read_epoch(text, read)) {
        return true;
    }
    if (read_moment(text, order, &found) != DATE_OK && !read_ctime(text, order, &found)) {
        return false;
    }
    *read = (instant){(double)found.at / SECOND, (double)found.step / SECOND};
    return true;
}
