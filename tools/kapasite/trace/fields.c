#include "trace/fields.h"

#include "input/timestamp.h"

#include <string.h>

enum {
    SECONDS_A_DAY = 86400
};

const char *const field_names[FIELDS] = {"time", "op",       "key",     "size",
                                         "ttl",  "key_size", "op_count"};

static double in_base_units(amount read, const unit *assumed) {
    const unit *named = read.unit ? read.unit : assumed;
    return named ? read.number * named->size : read.number;
}

/* In seconds, 10^11 is the year 5138; in milliseconds it is 1973. */
static void infer_time_unit(field_units *units, double first) {
    units->has_read_time = true;
    units->first_time = first;
    if (!units->of[FIELD_TIME] && first >= 1e11) {
        units->of[FIELD_TIME] = time_unit_named(span_of(first < 1e14   ? "ms"
                                                        : first < 1e17 ? "us"
                                                                       : "ns"));
        units->time_unit_is_inferred = true;
    }
}

/* A spreadsheet counts days from 1900, and these are its years 2000 to 2099. */
static bool may_count_days(const field_units *units, span cell) {
    return !units->of[FIELD_TIME] && units->first_time >= 36526 && units->first_time < 73051 &&
           cell.size >= sizeof "45000.0001" - 1;
}

static bool read_numeric_time(field_units *units, span cell, amount read, int64_t *time,
                              problem *why) {
    if (!units->has_read_time && !read.unit) {
        infer_time_unit(units, read.number);
    }
    if (!read.unit && may_count_days(units, cell)) {
        return FAIL(why,
                    "'%.*s' may be seconds or a spreadsheet's days; add --time-unit s or "
                    "--time-unit d",
                    EXCERPT(cell));
    }
    /* A double's rounding must not drop a whole millisecond to the one before it. A fraction of a
     * day was rounded when it was written. */
    const unit *named = read.unit ? read.unit : units->of[FIELD_TIME];
    double slack = named && named->size >= SECONDS_A_DAY ? 0.5 : 6e-4;
    double milliseconds = in_base_units(read, named) * 1000 + slack;
    if (milliseconds > (double)MOST_TRACE_MILLISECONDS) {
        return FAIL(why, "'%.*s' is too far in the future; check --time-unit", EXCERPT(cell));
    }
    *time = (int64_t)milliseconds;
    return true;
}

static bool read_time(field_units *units, span cell, int64_t *time, problem *why) {
    amount read;
    /* A failed reading is slow, so the kind that the last line had goes first. */
    if (units->had_date && read_timestamp(cell, &units->order, time) == DATE_OK) {
        return true;
    }
    units->had_date = !read_amount(cell, units->mark, time_unit_named, &read, why);
    if (!units->had_date) {
        return read_numeric_time(units, cell, read, time, why);
    }
    date_result date = read_timestamp(cell, &units->order, time);
    if (date == DATE_AMBIGUOUS) {
        return FAIL(why,
                    "'%.*s' may start with its day or its month; add --date-order dmy or "
                    "--date-order mdy",
                    EXCERPT(cell));
    }
    return date == DATE_OK ||
           (!looks_numeric(cell) &&
            FAIL(why, "'%.*s' is neither a number nor a time such as 2024-05-01T12:00:00Z",
                 EXCERPT(cell)));
}

/* Between semicolons, and with nothing else to go by, "1.800" may be either. */
static bool point_may_group(const field_units *units, span cell) {
    return units->mark == MARK_PROBABLY_COMMA && memchr(cell.data, '.', cell.size) &&
           mark_shown_by(cell) == MARK_UNKNOWN;
}

static bool read_ttl(const field_units *units, span cell, int64_t *ttl, problem *why) {
    amount read = {0};
    bool is_never =
        cell.size == 0 || (!is_digit(cell.data[0]) && span_is_any(cell, "-1 never none"));
    if (!is_never && !read_amount(cell, units->mark, time_unit_named, &read, why)) {
        return false;
    }
    if (point_may_group(units, cell)) {
        return FAIL(why,
                    "the point in '%.*s' may mark decimals or thousands; add --decimal point or "
                    "--decimal comma",
                    EXCERPT(cell));
    }
    double milliseconds = in_base_units(read, units->of[FIELD_TTL]) * 1000;
    bool ends = milliseconds > 0 && milliseconds <= (double)MOST_TRACE_MILLISECONDS;
    *ttl = !ends ? KB_TTL_FOREVER : milliseconds < 1 ? 1 : (int64_t)(milliseconds + 0.5);
    return true;
}

/* Leaves `value` alone if the cell is empty. */
static bool read_whole(const field_units *units, const span *cells, trace_field field,
                       uint64_t *value, problem *why) {
    amount read;
    if (cells[field].size == 0) {
        return true;
    }
    /* Bytes and counts are whole, so "1,024" can only be a thousand and more. */
    bool is_scaled = units->of[field] && units->of[field]->size > 1;
    decimal_mark mark = units->mark == MARK_UNKNOWN && !is_scaled ? MARK_POINT : units->mark;
    if (!read_amount(cells[field], mark, field == FIELD_COUNT ? NULL : byte_unit_named, &read,
                     why)) {
        return FAIL_AT(why, "%s", field_names[field]);
    }
    double whole = in_base_units(read, units->of[field]);
    if (whole > (field == FIELD_COUNT ? MOST_REPEATS : (double)MOST_ITEM_BYTES)) {
        return FAIL(why, "%s: '%.*s' is past the limit of %s", field_names[field],
                    EXCERPT(cells[field]), field == FIELD_COUNT ? "1,000,000,000" : "64 GiB");
    }
    *value = (uint64_t)(whole + 0.5);
    return is_scaled || read.unit || (double)*value == whole ||
           FAIL(why, "%s: '%.*s' is not a whole number; check --decimal", field_names[field],
                EXCERPT(cells[field]));
}

bool read_fields(field_units *units, const span cells[FIELDS], trace_step *step, problem *why) {
    for (trace_field field = FIELD_TIME; field <= FIELD_OP; field++) {
        if (cells[field].size == 0) {
            return FAIL(why, "the %s is missing", field_names[field]);
        }
    }
    int64_t time = 0;
    if (!read_time(units, cells[FIELD_TIME], &time, why)) {
        return FAIL_AT(why, "time");
    }
    step_begin(step, time);
    operation item = {.key = cells[FIELD_KEY], .key_bytes = cells[FIELD_KEY].size};
    if (!(read_ttl(units, cells[FIELD_TTL], &item.ttl, why) || FAIL_AT(why, "ttl")) ||
        !read_whole(units, cells, FIELD_SIZE, &item.value_bytes, why) ||
        !read_whole(units, cells, FIELD_KEY_SIZE, &item.key_bytes, why) ||
        !read_whole(units, cells, FIELD_COUNT, &step->repeats, why)) {
        return false;
    }
    step_add_named(step, cells[FIELD_OP], item);
    return item.key.size || step->is_skipped || FAIL(why, "the key is missing");
}
