/* The series in Prometheus's scrapes or queries, with what each counted from one to the next. */
#ifndef COMMAND_READ_REQUESTS_METRICS_STORE_H
#define COMMAND_READ_REQUESTS_METRICS_STORE_H

#include "read/requests/arrivals.h"
#include "read/requests/metrics/exposition.h"

#include <jansson.h>

#define MUCH_OF_THE_SUM 0.25

typedef enum sample_kind {
    SAMPLE_SUM,
    SAMPLE_COUNT,
    SAMPLE_BUCKET,
    SAMPLE_QUANTILE,
    SAMPLE_PLAIN,
    SAMPLE_KINDS
} sample_kind;

/* One bucket, sum, count or quantile of a series, through the scrapes. */
typedef struct counter {
    sample_kind kind;
    double bound;
    double first, increase;
    double latest, time;
    double next; /* from a scrape that is still being read; else NAN */
} counter;

typedef struct metric_family {
    char *name;
    bool has[SAMPLE_KINDS]; /* a value above 0, of that kind */
    double least_bound;
} metric_family;

typedef struct metric_series {
    size_t family;
    char *route;
    char *scope; /* as --column would name it: label="value" */
    uint64_t replica;
    omission reason;    /* to leave it out, if the metric has better series */
    size_t label_count; /* of those that narrow it down */
    bool failed, has_outcome, is_chosen;
    bool is_rate; /* its values are a second's, and not totals */
    size_t first_scrape;
    double first_time, last_time;
    counter *counters; /* by kind, and then by bound */
    rate_point *rates; /* from a range query: of all its requests */
    size_t count, capacity, rate_count, rate_capacity;
    sample_kind rate_kind;
} metric_series;

typedef struct metric_store {
    file_hints hints;
    slice wanted; /* a family's name, or empty */
    pair_list wanted_labels;
    json_t *numbers; /* of families by name, and of series by the hash of their labels */
    metric_family *families;
    metric_series *series;
    size_t family_count, family_capacity, series_count, series_capacity;
    size_t samples, earlier_scrapes, scrapes;
    uint64_t other_lines;
    double start, end, step;
    double process_start, last_process_start; /* in the latest scrape, and in the one before */
    size_t processes;                         /* in the latest scrape */
    double failed_share; /* by a counter, where the chosen series do not tell outcomes */
    bool is_query;
    bool counts_from_zero; /* the first scrape's own counts are wanted too */
} metric_store;

/* NOLINTBEGIN(bugprone-macro-parentheses): `each` is declared here */
#define EACH_SERIES(each, store)                                                                   \
    for (metric_series *each = (store)->series;                                                    \
         (each) && (each) < (store)->series + (store)->series_count; (each)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Add one file or more that holds_metrics(), in the order in which they were scraped. */
metric_store *metrics_new(const file_hints *hints);
bool metrics_add(metric_store *store, line_reader *lines, problem *why);
void metrics_free(metric_store *store);

/* Adds the latest scrape to every series' increases. */
void end_scrapes(metric_store *store);

/* Numbers the replicas in the order in which they are met. `replicas` starts as an empty object. */
size_t replica_number(json_t *replicas, const metric_series *series);

#endif
