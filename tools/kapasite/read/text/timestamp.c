#include "read/text/timestamp.h"

#include <string.h>

#define SECOND INT64_C(1000000)
#define MINUTE (60 * SECOND)

enum {
    MONTHS = 12
};

/* One of a date's three parts: a number, or a month's name, which has no digits. */
typedef struct part {
    int value;
    size_t digits;
} part;

static const char *const month_names[MONTHS] = {"jan january", "feb february", "mar march",
                                                "apr april",   "may",          "jun june",
                                                "jul july",    "aug august",   "sep sept september",
                                                "oct october", "nov november", "dec december"};

static bool take_month_name(slice *text, int *month) {
    slice word = {text->data, 0};
    while (word.size < text->size && is_small_letter(lower_case(text->data[word.size]))) {
        word.size++;
    }
    *text = slice_after(*text, word.size);
    for (*month = 1; *month <= MONTHS; ++*month) {
        const char *names = month_names[*month - 1];
        if (word.size && lower_case(word.data[0]) == names[0] && slice_is_any(word, names)) {
            return true;
        }
    }
    return false;
}

static bool take_part(slice *text, part *taken) {
    taken->digits = take_digits(text, 4, &taken->value);
    return taken->digits || take_month_name(text, &taken->value);
}

static bool take_separator(slice *text) {
    bool has_mark = text->size && text->data[0] && strchr("-/.,", text->data[0]);
    *text = slice_after(*text, has_mark);
    return slice_skip(text, " ") || has_mark;
}

/* Years are counted from March, which puts the leap day last. */
static int64_t days_since_1970(int year, int month, int day) {
    int64_t years = year - (month <= 2);
    int64_t months = (month + 9) % MONTHS;
    int64_t leap_days = years / 4 - years / 100 + years / 400;
    return years * 365 + leap_days + (153 * months + 2) / 5 + day - 719469;
}

static date_result count_days(part year, part month, part day, int64_t *days) {
    int full_year = year.digits == 2 ? 2000 + year.value : year.value;
    if ((year.digits != 2 && year.digits != 4) || !full_year || month.value < 1 ||
        month.value > MONTHS || day.value < 1 || !day.digits) {
        return DATE_MISSING;
    }
    *days = days_since_1970(full_year, month.value, day.value);
    int64_t next_month =
        days_since_1970(full_year + month.value / MONTHS, month.value % MONTHS + 1, 1);
    return *days < next_month ? DATE_OK : DATE_MISSING;
}

/* Where dots part the numbers, the day comes first. */
static date_order order_shown_by(const part parts[3], bool has_dots) {
    if (parts[0].value > MONTHS || parts[1].value > MONTHS) {
        return parts[0].value > MONTHS ? ORDER_DAY_FIRST : ORDER_MONTH_FIRST;
    }
    return has_dots ? ORDER_DAY_FIRST : ORDER_UNKNOWN;
}

/* Takes "2024-05-14", "14.05.2024", "5/14/24", "14 May 2024" or "May 14, 2024", as days since 1970.
 */
static date_result take_date(slice *text, date_order *order, int64_t *days) {
    part parts[3];
    if (!take_part(text, &parts[0]) || text->size == 0) {
        return DATE_MISSING;
    }
    char mark = text->data[0];
    if (!take_separator(text) || !take_part(text, &parts[1]) || !take_separator(text) ||
        !take_part(text, &parts[2])) {
        return DATE_MISSING;
    }
    if (parts[0].digits == 4) {
        return count_days(parts[0], parts[1], parts[2], days);
    }
    bool month_is_first = !parts[0].digits;
    if (parts[0].digits && parts[1].digits) {
        if (mark == '-' && parts[2].digits != 4) {
            return DATE_MISSING; /* 24-05-14 may start with its year */
        }
        *order = *order != ORDER_UNKNOWN ? *order : order_shown_by(parts, mark == '.');
        if (*order == ORDER_UNKNOWN && parts[0].value != parts[1].value) {
            return DATE_AMBIGUOUS;
        }
        month_is_first = *order == ORDER_MONTH_FIRST;
    }
    return count_days(parts[2], parts[!month_is_first], parts[month_is_first], days);
}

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
    slice_skip(&text, " @"); /* as Kibana writes it */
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

slice find_timestamp(slice text) {
    static const char form[] = "0000-00-00 00:00:00";
    for (; text.size >= sizeof form - 1; text = slice_after(text, 1)) {
        size_t size = 0;
        while (form[size] && (form[size] == '0') == is_digit(text.data[size])) {
            size++;
        }
        if (!form[size] && text.data[sizeof "0000-00-00 00" - 1] == ':') {
            while (size + 1 < text.size && strchr(".,+-:", text.data[size]) &&
                   is_digit(text.data[size + 1])) {
                size += 1 + leading_digits(slice_after(text, size + 1));
            }
            return (slice){text.data, size};
        }
    }
    return slice_of("");
}
