#include "input/timestamp.h"

static bool take_field(span *text, size_t least_digits, int limit, int *value) {
    return take_digits(text, 2, value) >= least_digits && *value <= limit;
}

static bool take_any(span *text, char one, char other) {
    bool found = text->size && (text->data[0] == one || text->data[0] == other);
    *text = span_after(*text, found);
    return found;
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
    if (!take_field(text, 1, 24, &hour) || !take_any(text, ':', ':') ||
        !take_field(text, 2, 59, &minute) ||
        (take_any(text, ':', ':') && !take_field(text, 2, 60, &second))) {
        return false;
    }
    *milliseconds = ((hour * 60 + minute) * 60 + second) * INT64_C(1000);
    *milliseconds += take_any(text, '.', ',') ? take_fraction_in_milliseconds(text) : 0;
    *text = span_trimmed(*text);
    bool is_afternoon = span_skip(text, "pm");
    if (is_afternoon || span_skip(text, "am")) {
        *milliseconds += (hour % 12 + 12 * is_afternoon - hour) * INT64_C(3600000);
        return hour <= 12;
    }
    return true;
}

static bool read_zone(span text, int *minutes_ahead) {
    if (text.size == 0 || span_is_any(text, "z utc gmt")) {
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

date_result read_timestamp(span text, date_order *order, int64_t *milliseconds) {
    int64_t days = 0;
    int64_t time_of_day = 0;
    int minutes_ahead = 0;
    bool has_date = !(text.size > 2 && (text.data[1] == ':' || text.data[2] == ':'));
    date_result date = has_date ? take_date(&text, order, &days) : DATE_OK;
    if (date != DATE_OK) {
        return date;
    }
    span_skip(&text, ",");
    bool has_time = !has_date || take_any(&text, 'T', ' ') || take_any(&text, 't', '_');
    if ((has_time && !take_time_of_day(&text, &time_of_day)) ||
        !read_zone(span_trimmed(text), &minutes_ahead)) {
        return DATE_MISSING;
    }
    *milliseconds = (days * 1440 - minutes_ahead) * 60000 + time_of_day;
    return DATE_OK;
}
