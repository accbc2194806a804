/* The one chooser of columns. It surveys the first rows, in any syntax, and decides which name has
 * each role, and in what unit. Where that is in doubt, it names the option that settles it. */
#ifndef COMMAND_READ_REQUESTS_COLUMNS_H
#define COMMAND_READ_REQUESTS_COLUMNS_H

#include "read/requests/records.h"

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

    /* Of those that could be HTTP's statuses, or say which side of a call a row is: */
    size_t statuses, successes, clients;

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

/* Looks ahead, goes back, and notes its choices in the account. READ_END, with a problem, if no
 * row has what is wanted. Free the plan either way. */
read_result plan_columns(record_reader *records, request_sink *sink, column_plan *plan,
                         problem *why);
void free_column_plan(column_plan *plan);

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

/* Whether the column is one of those that `sums_rates` adds up. */
bool holds_amounts(const column_plan *plan, const column *each);

#endif
