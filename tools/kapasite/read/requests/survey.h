/* What a file's first rows hold under each name, and the plan for reading it that is made from
 * that. */
#ifndef COMMAND_READ_REQUESTS_SURVEY_H
#define COMMAND_READ_REQUESTS_SURVEY_H

#include "read/requests/records.h"

#include <math.h>

enum {
    MOST_KEYS = 512 /* in a log */
};

/* What the first rows hold under one name. */
typedef struct column {
    slice key;
    char *name;    /* the same */
    char *example; /* its first value that is not "-" */
    meaning means;
    size_t place; /* among a row's pairs */
    size_t last_row, filled;

    /* Of the values that could be times: */
    size_t times, with_unit, positives, under_one;
    size_t least_decimals, most_decimals, most_whole_digits;
    double total, sum_of_logs;
    const unit *first_unit;
    decimal_mark mark;
    bool has_lists, has_fractions;

    /* Of those that could be timestamps: */
    size_t stamps;
    double resolution;
    date_order order;

    /* Of those that could be HTTP's statuses, mark a call as a client's, or be a label like "p99":
     */
    size_t statuses, successes, clients, statistics;
    size_t units; /* that name a unit of time */

    /* How each value follows the one before. A step is even if it is the same as the last. */
    size_t repeats, rises, even_steps;
    double first, latest, step;
    uint64_t latest_hash;
} column;

typedef struct column_plan {
    const request_format *format;
    column *columns;
    size_t count, capacity, rows;

    const column *of[ROLES]; /* NULL for a role that none has */
    const unit *bare;        /* of durations that have no unit of their own */
    slice nanos_prefix;      /* "latency." where the duration is "latency.nanos"; else empty */
    decimal_mark mark;
    stamp_reader clock;
    stamp_meaning stamps;
    slice kind;      /* the value of ROLE_KIND that marks a request */
    size_t decimals; /* that a duration with no name must have, to be the field that was seen */
    bool is_table, is_http;
    bool is_keyed;     /* as JSON or key=value is */
    bool needs_stamps; /* rather than durations */
    bool is_interval;  /* the duration is the end less the start */
    bool sums_rates;   /* over every column of numbers */
} column_plan;

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here */
#define EACH_COLUMN(each, plan)                                                                    \
    for (const column *each = (plan)->columns; (each) && (each) < (plan)->columns + (plan)->count; \
         (each)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Looks ahead, and goes back. Only rows that have the `needed` key, and the plan's kind under
 * `kind_key`, count. Either may be NULL. A last line with no end may be cut anywhere, and does not
 * count. */
void survey_rows(record_reader *records, column_plan *plan, const char *needed,
                 const char *kind_key);
void free_column_plan(column_plan *plan);

/* A table's columns are known by their places, and a log's by their keys. NULL past the limit. */
column *column_for(column_plan *plan, slice key, size_t place);

/* A row's value in that column. Its data is NULL if the row lacks it. */
static inline slice value_in(const column_plan *plan, const pair_list *pairs,
                             const column *wanted) {
    const pair *usual = &pairs->items[wanted->place];
    bool is_there =
        wanted->place < pairs->count && (plan->is_table || slice_equals(usual->key, wanted->key));
    return is_there ? usual->value : pairs_find(pairs, wanted->key);
}

/* Whether a value of ROLE_KIND is that kind, or one below it, as "a.b" is below "a". */
bool is_of_kind(slice value, slice kind);

static inline bool holds_stamps(const column *seen) {
    return seen->stamps * 2 > seen->filled;
}

/* A long request in nanoseconds can pass for a timestamp, but not every one. */
static inline bool holds_numbers(const column *seen) {
    return seen->times * 2 > seen->filled && seen->stamps < seen->times;
}

static inline bool holds_statuses(const column *seen) {
    return seen->successes && seen->statuses * 10 >= seen->filled * 9;
}

/* As a serial number does. */
static inline bool counts_up(const column *seen) {
    return seen->filled >= 2 && seen->rises + 1 == seen->filled &&
           seen->latest - seen->first == (double)seen->rises;
}

static inline bool has_even_steps(const column *stamps) {
    size_t steps = stamps->filled - stamps->repeats - 1;
    return steps >= 2 && (stamps->even_steps + 1) * 10 >= steps * 8 && fabs(stamps->step) >= 1;
}

#endif
