#include "read/text/date.h"

#include <string.h>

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

date_result take_date(slice *text, date_order *order, int64_t *days) {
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
