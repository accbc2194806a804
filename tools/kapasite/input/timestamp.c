#include "input/timestamp.h"

static bool take_digits(span *text, size_t least, size_t most, int limit, int *value) {
    size_t count = 0;
    for (*value = 0; count < most && count < text->size && is_digit(text->data[count]); count++) {
        *value = *value * 10 + (text->data[count] - '0');
    }
    *text = span_after(*text, count);
    return count >= least && *value <= limit;
}

static bool take_any(span *text, char one, char other) {
    bool found = text->size && (text->data[0] == one || text->data[0] == other);
    *text = span_after(*text, found);
    return found;
}

/* Years are counted from March, which puts the leap day last. */
static int64_t days_since_1970(int year, int month, int day) {
    int64_t years = year - (month <= 2);
    int64_t months = (month + 9) % 12;
    int64_t leap_days = years / 4 - years / 100 + years / 400;
    return years * 365 + leap_days + (153 * months + 2) / 5 + day - 719469;
}

static bool take_date(span *text, int64_t *days) {
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_digits(text, 4, 4, 9999, &year) || !take_any(text, '-', '/') ||
        !take_digits(text, 1, 2, 12, &month) || !take_any(text, '-', '/') ||
        !take_digits(text, 1, 2, 31, &day) || !year || !month || !day) {
        return false;
    }
    *days = days_since_1970(year, month, day);
    return *days < days_since_1970(year + month / 12, month % 12 + 1, 1);
}

static int take_fraction_in_milliseconds(span *text) {
    int milliseconds = 0;
    for (int place = 100; text->size && is_digit(text->data[0]); place /= 10) {
        milliseconds += place * (text->data[0] - '0');
        *text = span_after(*text, 1);
    }
    return milliseconds;
}

static bool take_time_of_day(span *text, int64_t *milliseconds) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_digits(text, 1, 2, 24, &hour) || !take_any(text, ':', ':') ||
        !take_digits(text, 2, 2, 59, &minute) ||
        (take_any(text, ':', ':') && !take_digits(text, 2, 2, 60, &second))) {
        return false;
    }
    *milliseconds = ((hour * 60 + minute) * 60 + second) * INT64_C(1000);
    *milliseconds += take_any(text, '.', ',') ? take_fraction_in_milliseconds(text) : 0;
    return true;
}

static bool read_zone(span text, int *minutes_ahead) {
    if (text.size == 0 || span_is_any(text, "z utc gmt")) {
        return true;
    }
    int sign = text.data[0] == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    if (!take_any(&text, '+', '-') || !take_digits(&text, 2, 2, 23, &hours)) {
        return false;
    }
    if ((take_any(&text, ':', ':') || text.size) && !take_digits(&text, 2, 2, 59, &minutes)) {
        return false;
    }
    *minutes_ahead = sign * (hours * 60 + minutes);
    return text.size == 0;
}

bool read_timestamp(span text, int64_t *milliseconds) {
    int64_t days = 0;
    int64_t time_of_day = 0;
    int minutes_ahead = 0;
    bool has_date = !(text.size > 2 && (text.data[1] == ':' || text.data[2] == ':'));
    if (has_date && !take_date(&text, &days)) {
        return false;
    }
    bool has_time = !has_date || take_any(&text, 'T', ' ') || take_any(&text, 't', '_');
    if ((has_time && !take_time_of_day(&text, &time_of_day)) ||
        !read_zone(span_trimmed(text), &minutes_ahead)) {
        return false;
    }
    *milliseconds = (days * 1440 - minutes_ahead) * 60000 + time_of_day;
    return true;
}
