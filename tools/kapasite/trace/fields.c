#include "trace/fields.h"

#include "input/timestamp.h"

#include <string.h>

const char *const field_names[FIELDS] = {"time", "op",       "key",     "size",
                                         "ttl",  "key_size", "op_count"};

static double in_base_units(amount read, const unit *assumed) {
    const unit *named = read.unit ? read.unit : assumed;
    return named ? read.number * named->size : read.number;
}

/* In seconds, 10^11 is the year 5138; in milliseconds it is 1973. */
static void infer_time_unit(field_units *units, double first) {
    units->has_read_time = true;
    if (!units->of[FIELD_TIME] && first >= 1e11) {
        units->of[FIELD_TIME] = time_unit_named(span_of(first < 1e14   ? "ms"
                                                        : first < 1e17 ? "us"
                                                                       : "ns"));
        units->time_unit_is_inferred = true;
    }
}

static bool looks_like_date(span cell) {
    return cell.size > 4 && (cell.data[4] == '-' || cell.data[4] == '/' || cell.data[1] == ':' ||
                             cell.data[2] == ':');
}

static bool read_time(field_units *units, span cell, int64_t *time, problem *why) {
    if (looks_like_date(cell) && read_timestamp(cell, time)) {
        return true;
    }
    amount read;
    if (!read_amount(cell, units->mark, time_unit_named, &read, why)) {
        return looks_numeric(cell) ? false
                                   : FAIL(why,
                                          "'%.*s' is neither a number nor an ISO 8601 time such as "
                                          "2024-05-01T12:00:00Z",
                                          EXCERPT(cell));
    }
    if (!units->has_read_time && !read.unit) {
        infer_time_unit(units, read.number);
    }
    /* A double's rounding must not drop a whole millisecond to the one before it. */
    double milliseconds = in_base_units(read, units->of[FIELD_TIME]) * 1000 + 6e-4;
    if (milliseconds > (double)MOST_TRACE_MILLISECONDS) {
        return FAIL(why, "'%.*s' is too far in the future; check --time-unit", EXCERPT(cell));
    }
    *time = (int64_t)milliseconds;
    return true;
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
