/* What every reader of measurements gives: requests, one by one and in the file's order, and an
 * account of what was read and what was left out. */
#ifndef COMMAND_READ_REQUESTS_LOGS_REQUEST_H
#define COMMAND_READ_REQUESTS_LOGS_REQUEST_H

#include "base/number.h"
#include "base/units.h"

#define MOST_FILE_REQUESTS 100000000
#define MOST_WEIGHT 1e15

/* A week. A timestamp that is taken for milliseconds is more. */
#define MOST_DURATION 604800.0

/* Times are in seconds, and NAN where the file does not give them. */
typedef struct request {
    double duration;
    double start;       /* since 1970, or since the test began */
    double weight;      /* how many requests this stands for: 1, except in a summary */
    unsigned status;    /* HTTP's, or 0 */
    bool failed;        /* a status of 500 or more, no answer, or the tool's own verdict */
    bool is_proxys_own; /* a proxy answered it, and asked no server behind it */
    slice method;       /* may be empty */
    slice name;         /* a path with its query, or the tool's label; may be empty */
} request;

typedef enum stamp_meaning {
    STAMP_UNKNOWN,
    STAMP_START,
    STAMP_END
} stamp_meaning;

/* What the user said about a file. Zeros leave everything to the file itself. */
typedef struct file_hints {
    const char *column;       /* a column, a key or a metric */
    const char *count_column; /* of a table, or "none" */
    const char *log_format;
    const unit *unit;
    decimal_mark mark;
    stamp_meaning stamps;
    bool only_arrivals; /* a request needs a start, and may lack a duration */
} file_hints;

/* Why a line gave no request. */
typedef enum omission {
    OMIT_NOT_REQUEST,
    OMIT_NO_DURATION, /* empty, "-" or "-1" */
    OMIT_NO_START,
    OMIT_TOTAL,
    OMIT_TRANSACTION,
    OMIT_SUB_RESULT,
    OMIT_NOT_CONNECTED,
    OMIT_CUT_SHORT,
    OMIT_OTHER_METRIC,
    OMIT_UNTIMED_START,
    OMIT_NOT_METRIC,
    OMIT_NO_SPREAD, /* a series with only a sum and a count */
    OMISSION_KINDS
} omission;

typedef struct file_format {
    const char *key;  /* for JSON: "nginx" */
    const char *name; /* for people: "an nginx log" */
} file_format;

enum {
    MOST_DOUBTS = 8,
    BRACKETS = 5
};

/* All that a histogram can tell of a quantile. `high` is infinite past its last bucket. */
typedef struct bracket {
    double quantile, low, high;
} bracket;

/* It owns its strings. */
typedef struct file_account {
    file_format format;
    char *field;       /* the column, key or metric that gave the durations */
    const unit *unit;  /* that they were in */
    bool is_summary;   /* of weights: no request stands alone */
    bool has_upstream; /* a request so far was timed in a server behind a proxy */

    double requests, failed, instant, total_duration; /* by weight; `instant` ones took 0 */
    double turned_away;         /* those with a status from 400 that did not fail */
    double upgraded_time;       /* the part of the total that connections with status 101 lasted */
    bool is_uncounted;          /* the weights are shares: the file does not say of how many */
    bracket brackets[BRACKETS]; /* from the median up; zeros unless the file is a histogram */
    uint64_t left_out[OMISSION_KINDS];

    /* The step of the clock that gave the starts; 0 if there are none. Where it is over a
     * millisecond, each start has been moved to a random place within its step. */
    double start_resolution;

    char *doubts[MOST_DOUBTS]; /* whole warnings, without the file's name */
    size_t doubt_count;
} file_account;

void account_free(file_account *account);
void account_doubt(file_account *account, const char *format, ...) PRINTF_LIKE(2, 3);

/* The unit of the file's bare numbers, or NULL: the user's, with a doubt if the file has another.
 */
const unit *account_choose_unit(file_account *account, const file_hints *hints, const unit *own);

/* Returns false, with a problem, to stop. The request's text lasts only for the call. */
typedef bool (*request_taker)(const request *taken, void *context, problem *why);

/* Where a reader sends what it finds. */
typedef struct request_sink {
    const file_hints *hints;
    file_account *account;
    request_taker take;
    void *context;
    uint64_t sent;
} request_sink;

/* One of weight 1, with nothing known. */
request blank_request(void);

static inline bool sink_omit(request_sink *sink, omission reason) {
    sink->account->left_out[reason]++;
    return true;
}

/* Counts the request and passes it on, or counts it as left out. */
bool sink_send(request_sink *sink, const request *found, problem *why);

/* Gives `found`, which has its duration, the start that a timestamp implies. `usual` is what the
 * format's stamps mean, and `resolution` is the step of the last digit that this one has. */
void sink_stamp(request_sink *sink, request *found, double stamp, double resolution,
                stamp_meaning usual);

#endif
