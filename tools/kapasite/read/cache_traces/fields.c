#include "read/cache_traces/fields.h"

#include "read/text/timestamp.h"

#include <string.h>

enum {
    SECONDS_A_DAY = 86400,
    LONGEST_EXPTIME = 30 * SECONDS_A_DAY, /* past this, memcached reads a Unix time */
    LEAST_UNIX_TIME = 1000000000          /* 2001; as a TTL it would be 31 years */
};

const char *const field_names[FIELDS] = {"time", "op",       "key",      "size",
                                         "ttl",  "key_size", "op_count", "hits"};

/* The operations that memcached, Meta's traces and plain ones name. */
typedef struct trace_verb {
    slice name;
    uint32_t kind, conditions;
    bool then_sets_ttl;
    bool is_memcacheds; /* and no other cache's */
} trace_verb;

#define NAMED(text) .name = {text, sizeof(text) - 1}

/* The commonest come first. */
static const trace_verb verbs[] = {
    {NAMED("get"), .kind = KB_OP_READ},
    {NAMED("set"), .kind = KB_OP_WRITE},
    {NAMED("delete"), .kind = KB_OP_DELETE},
    {NAMED("gets"), .kind = KB_OP_READ, .is_memcacheds = true},
    {NAMED("get_lease"), .kind = KB_OP_READ},
    {NAMED("read"), .kind = KB_OP_READ},
    {NAMED("set_lease"), .kind = KB_OP_WRITE},
    {NAMED("put"), .kind = KB_OP_WRITE},
    {NAMED("write"), .kind = KB_OP_WRITE},
    {NAMED("add"), .kind = KB_OP_WRITE, .conditions = KB_PUT_IF_ABSENT, .is_memcacheds = true},
    {NAMED("replace"), .kind = KB_OP_WRITE, .conditions = KB_PUT_IF_PRESENT, .is_memcacheds = true},
    {NAMED("cas"), .kind = KB_OP_WRITE, .conditions = KB_PUT_IF_PRESENT, .is_memcacheds = true},
    {NAMED("append"), .kind = KB_OP_APPEND, .conditions = KB_PUT_IF_PRESENT},
    {NAMED("prepend"), .kind = KB_OP_APPEND, .conditions = KB_PUT_IF_PRESENT,
     .is_memcacheds = true},
    {NAMED("incr"), .kind = KB_OP_INCREMENT, .conditions = KB_PUT_IF_PRESENT},
    {NAMED("decr"), .kind = KB_OP_INCREMENT, .conditions = KB_PUT_IF_PRESENT},
    {NAMED("touch"), .kind = KB_OP_SET_TTL, .is_memcacheds = true},
    {NAMED("expire"), .kind = KB_OP_SET_TTL},
    {NAMED("gat"), .kind = KB_OP_READ, .then_sets_ttl = true, .is_memcacheds = true},
    {NAMED("gats"), .kind = KB_OP_READ, .then_sets_ttl = true, .is_memcacheds = true},
    {NAMED("del"), .kind = KB_OP_DELETE},
    {NAMED("remove"), .kind = KB_OP_DELETE},
    {NAMED("flush_all"), .kind = KB_OP_FLUSH_ALL, .is_memcacheds = true},
    {NAMED("flushall"), .kind = KB_OP_FLUSH_ALL},
};

/* NULL for one that is not modelled. */
static const trace_verb *verb_named(slice name) {
    for (const trace_verb *verb = verbs; verb < verbs + COUNT_OF(verbs); verb++) {
        if (verb->name.size == name.size && lower_case(name.data[0]) == verb->name.data[0] &&
            slice_is(name, verb->name.data)) {
            return verb;
        }
    }
    return NULL;
}

static double in_base_units(amount read, const unit *assumed) {
    const unit *named = read.unit ? read.unit : assumed;
    return named ? read.number * named->size : read.number;
}

/* In seconds, 10^11 is the year 5138; in milliseconds it is 1973. */
static void infer_time_unit(field_reader *fields, double first) {
    fields->has_read_time = true;
    fields->first_time = first;
    if (!fields->of[FIELD_TIME] && first >= 1e11) {
        fields->of[FIELD_TIME] = time_unit_named(slice_of(first < 1e14   ? "ms"
                                                          : first < 1e17 ? "us"
                                                                         : "ns"));
        fields->time_unit_is_inferred = true;
    }
}

/* A spreadsheet counts days from 1900, and these are its years 2000 to 2099. */
static bool may_count_days(const field_reader *fields, slice cell) {
    return !fields->of[FIELD_TIME] && fields->first_time >= 36526 && fields->first_time < 73051 &&
           cell.size >= sizeof "45000.0001" - 1;
}

static bool read_numeric_time(field_reader *fields, slice cell, amount read, int64_t *time,
                              problem *why) {
    if (!fields->has_read_time && !read.unit) {
        infer_time_unit(fields, read.number);
    }
    if (!read.unit && may_count_days(fields, cell)) {
        return FAIL(why,
                    "'%.*s' may be seconds or a spreadsheet's days; add --time-unit s or "
                    "--time-unit d",
                    EXCERPT(cell));
    }
    /* A double's rounding must not drop a whole millisecond to the one before it. A fraction of a
     * day was rounded when it was written. */
    const unit *named = read.unit ? read.unit : fields->of[FIELD_TIME];
    double slack = named && named->size >= SECONDS_A_DAY ? 0.5 : 6e-4;
    double milliseconds = in_base_units(read, named) * 1000 + slack;
    if (milliseconds > (double)MOST_TRACE_MILLISECONDS) {
        return FAIL(why, "'%.*s' is too far in the future; check --time-unit", EXCERPT(cell));
    }
    *time = (int64_t)milliseconds;
    return true;
}

static bool read_moment(field_reader *fields, slice cell, int64_t *time, problem *why) {
    amount read;
    /* A failed reading is slow, so the kind that the last line had goes first. */
    if (fields->had_date && read_timestamp(cell, &fields->order, time) == DATE_OK) {
        return true;
    }
    fields->had_date = !read_amount(cell, fields->mark, time_unit_named, &read, why);
    if (!fields->had_date) {
        return read_numeric_time(fields, cell, read, time, why);
    }
    date_result date = read_timestamp(cell, &fields->order, time);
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

static bool find_time(field_reader *fields, slice cell, problem *why) {
    if (fields->rate > 0) {
        double milliseconds = (double)fields->operations * 1000 / fields->rate + 1e-6;
        fields->time = milliseconds < (double)MOST_TRACE_MILLISECONDS ? (int64_t)milliseconds
                                                                      : MOST_TRACE_MILLISECONDS;
        return true;
    }
    if (cell.size == 0) {
        return FAIL(why, "the time is missing");
    }
    if (cell.size == fields->last_time_size &&
        memcmp(cell.data, fields->last_time, cell.size) == 0) {
        return true;
    }
    fields->last_time_size = 0;
    if (!read_moment(fields, cell, &fields->time, why)) {
        return FAIL_AT(why, "time");
    }
    fields->last_time_size = cell.size <= sizeof fields->last_time ? cell.size : 0;
    memcpy(fields->last_time, cell.data, fields->last_time_size);
    return true;
}

/* Between semicolons, and with nothing else to go by, "1.800" may be either. */
static bool point_may_group(const field_reader *fields, slice cell) {
    return fields->mark == MARK_PROBABLY_COMMA && memchr(cell.data, '.', cell.size) &&
           mark_shown_by(cell) == MARK_UNKNOWN;
}

static bool is_unix_time(field_reader *fields, amount read) {
    if (read.unit || fields->of[FIELD_TTL] || read.number <= LONGEST_EXPTIME) {
        return false;
    }
    bool is_large = read.number >= LEAST_UNIX_TIME;
    bool has_unix_clock = fields->time >= LEAST_UNIX_TIME * INT64_C(1000);
    fields->unplaced_times += is_large && !has_unix_clock;
    fields->long_ttls += !is_large && has_unix_clock && !fields->has_exptimes;
    return is_large || fields->has_exptimes;
}

/* -1 is Redis's word for no TTL, but to memcached it is past like any other. */
static int64_t negative_ttl(field_reader *fields, slice cell) {
    bool is_never = !fields->has_exptimes && slice_is(cell, "-1");
    fields->minus_ones += is_never;
    return is_never ? KB_TTL_FOREVER : 0;
}

static bool read_ttl(field_reader *fields, slice cell, int64_t *ttl, problem *why) {
    amount read = {0};
    if (cell.data[0] == '-' && looks_numeric(cell)) {
        *ttl = negative_ttl(fields, cell);
        return true;
    }
    bool is_never = !is_digit(cell.data[0]) && slice_is_any(cell, "never none");
    if (!is_never && !read_amount(cell, fields->mark, time_unit_named, &read, why)) {
        return false;
    }
    if (point_may_group(fields, cell)) {
        return FAIL(why,
                    "the point in '%.*s' may mark decimals or thousands; add --decimal point or "
                    "--decimal comma",
                    EXCERPT(cell));
    }
    double milliseconds = in_base_units(read, fields->of[FIELD_TTL]) * 1000;
    bool ends = milliseconds > 0 && milliseconds <= (double)MOST_TRACE_MILLISECONDS;
    *ttl = KB_TTL_FOREVER;
    if (ends) {
        *ttl = milliseconds < 1 ? 1 : (int64_t)(milliseconds + 0.5);
        *ttl -= is_unix_time(fields, read) ? fields->time : 0;
    }
    return true;
}

static bool read_whole(const field_reader *fields, slice cell, trace_field field, uint64_t *value,
                       problem *why) {
    amount read;
    bool is_count = field >= FIELD_COUNT;
    /* Bytes and counts are whole, so "1,024" can only be a thousand and more. */
    bool is_scaled = fields->of[field] && fields->of[field]->size > 1;
    decimal_mark mark = fields->mark == MARK_UNKNOWN && !is_scaled ? MARK_POINT : fields->mark;
    if (!read_amount(cell, mark, is_count ? NULL : byte_unit_named, &read, why)) {
        return FAIL_AT(why, "%s", field_names[field]);
    }
    double whole = in_base_units(read, fields->of[field]);
    if (whole > (is_count ? KB_MAX_REPEATS : (double)KB_MAX_ITEM_BYTES)) {
        return FAIL(why, "%s: '%.*s' is past the limit of %s", field_names[field], EXCERPT(cell),
                    is_count ? "1,000,000,000" : "64 GiB");
    }
    *value = (uint64_t)(whole + 0.5);
    return is_scaled || read.unit || (double)*value == whole ||
           FAIL(why, "%s: '%.*s' is not a whole number; check --decimal", field_names[field],
                EXCERPT(cell));
}

/* Leaves `value` alone if the cell is empty. */
static inline bool read_any_whole(const field_reader *fields, const slice *cells, trace_field field,
                                  uint64_t *value, problem *why) {
    return cells[field].size == 0 || read_whole(fields, cells[field], field, value, why);
}

/* The column may hold a count, or a yes or no. */
static bool read_recorded_hits(field_reader *fields, slice cell, trace_step *step, problem *why) {
    kb_operation *read = &step->operations[step->count - 1];
    uint64_t hits = 0;
    if (!is_digit(cell.data[0]) && slice_is_any(cell, "true yes hit false no miss")) {
        hits = slice_is_any(cell, "true yes hit") ? read->repeats : 0;
    } else if (!read_whole(fields, cell, FIELD_HITS, &hits, why)) {
        return false;
    }
    hits = hits < read->repeats ? hits : read->repeats;
    fields->recorded_hits += hits;
    if (hits && hits < read->repeats) {
        /* The misses come first. */
        kb_operation both = *read;
        read->flags |= KB_OPERATION_MISSED;
        read->repeats -= hits;
        read = step_add(step, KB_OP_READ, slice_of(""));
        *read = both;
        read->repeats = hits;
    }
    read->flags |= hits ? KB_OPERATION_HIT : KB_OPERATION_MISSED;
    return true;
}

static bool read_figures(field_reader *fields, const slice *cells, kb_operation *item,
                         problem *why) {
    item->flags = cells[FIELD_KEY_SIZE].size ? KB_OPERATION_KEY_BYTES : 0;
    return (cells[FIELD_TTL].size == 0 || read_ttl(fields, cells[FIELD_TTL], &item->ttl, why) ||
            FAIL_AT(why, "ttl")) &&
           read_any_whole(fields, cells, FIELD_SIZE, &item->value_bytes, why) &&
           read_any_whole(fields, cells, FIELD_KEY_SIZE, &item->key_bytes, why) &&
           read_any_whole(fields, cells, FIELD_COUNT, &item->repeats, why);
}

/* The step's last operation has its figures, and becomes the verb's. */
static void apply_verb(field_reader *fields, const trace_verb *verb, trace_step *step) {
    kb_operation *item = &step->operations[step->count - 1];
    item->kind = verb->kind;
    item->conditions = verb->conditions;
    fields->has_memcached_verbs |= verb->is_memcacheds;
    if (verb->kind == KB_OP_FLUSH_ALL) {
        bool waits = item->ttl > 0 && item->ttl != KB_TTL_FOREVER;
        fields->flush_at = waits ? step->time + item->ttl : 0;
        step->count -= waits;
    } else if (verb->then_sets_ttl) {
        kb_operation change = *item;
        change.kind = KB_OP_SET_TTL;
        *step_add(step, change.kind, slice_of("")) = change;
    }
}

bool read_fields(field_reader *fields, const slice cells[FIELDS], trace_step *step, problem *why) {
    if (!find_time(fields, cells[FIELD_TIME], why)) {
        return false;
    }
    step_begin(step, fields->time);
    if (fields->flush_at && fields->time >= fields->flush_at) {
        step_add(step, KB_OP_FLUSH_ALL, slice_of(""));
        fields->flush_at = 0;
    }
    kb_operation *item = step_add(step, KB_OP_READ, cells[FIELD_KEY]);
    if (!(cells[FIELD_OP].size || FAIL(why, "the op is missing")) ||
        !read_figures(fields, cells, item, why)) {
        return false;
    }
    const trace_verb *verb = verb_named(cells[FIELD_OP]);
    uint64_t repeats = item->repeats;
    fields->operations += repeats;
    if (!verb || repeats == 0) {
        step->count--;
        step->skipped = cells[FIELD_OP];
        step->skips = repeats;
        return true;
    }
    if (verb->kind == KB_OP_READ && cells[FIELD_HITS].size &&
        !read_recorded_hits(fields, cells[FIELD_HITS], step, why)) {
        return false;
    }
    apply_verb(fields, verb, step);
    return cells[FIELD_KEY].size || verb->kind == KB_OP_FLUSH_ALL ||
           FAIL(why, "the key is missing");
}
