/* What every reader of measurements gives: requests, one by one and in the file's order, and an
 * account of what was read and what was left out.
 *
 * Readers send what they find to a sink, which holds every format to the same rules:
 *
 *   A unit comes from the file or from the user.   sink_choose_unit()
 *   Nothing is dropped quietly.                    sink_check()
 *   An option that cannot apply is an error.       sink_begin()
 *
 * The fourth rule, that a request counts once, is side_of() and its use in extraction.c. */
#ifndef COMMAND_READ_REQUESTS_REQUEST_H
#define COMMAND_READ_REQUESTS_REQUEST_H

#include "base/number.h"
#include "base/units.h"
#include "read/text/timestamp.h"

#define MOST_FILE_REQUESTS 100000000
#define MOST_WEIGHT 1e15

/* A week. A timestamp that is taken for milliseconds is more. */
#define MOST_DURATION 604800.0

/* Times are in seconds, and NAN where the file does not give them. Any text may be empty. */
typedef struct request {
    double duration;
    double queue_time;  /* the part of the duration that it waited in a proxy's own queue */
    double start;       /* since 1970, or since the test began */
    double weight;      /* how many requests this stands for: 1, except in a summary or a series */
    unsigned status;    /* HTTP's, or 0 */
    bool failed;        /* a status of 499 or more, no answer, or the tool's own verdict */
    bool is_proxys_own; /* a proxy answered it, and asked no server behind it */
    bool is_long_lived; /* a WebSocket or a tunnel, which lasts until one side closes it */
    slice method;
    slice name;    /* a path with its query, or the tool's label */
    slice replica; /* that served it: an upstream's address, or a server's or a pod's name */
} request;

typedef enum stamp_meaning {
    STAMP_UNKNOWN,
    STAMP_START,
    STAMP_END
} stamp_meaning;

typedef enum file_use {
    FOR_REQUESTS, /* each needs a duration, and has its start if the file gives one */
    FOR_TIMES,    /* the same, but starts that cannot be read are no loss */
    FOR_ARRIVALS, /* each needs a start; or the file is a series over time */
    FOR_RATE      /* the file must be a series over time */
} file_use;

/* What the user said about a file. Zeros leave everything to the file itself. */
typedef struct file_hints {
    const char *column;       /* a column, a key or a metric */
    const char *count_column; /* or "none" */
    const char *rate_column;  /* or "all" */
    const char *log_format;
    const unit *unit;
    decimal_mark mark;
    date_order order;
    stamp_meaning stamps;

    /* These are the caller's. */
    file_use use;
    bool is_shared;         /* the options are for other files too, so one may not apply here */
    bool wants_connections; /* long-lived ones are passed on, though counted as left out */
} file_hints;

static inline bool wants_durations(const file_hints *hints) {
    return hints->use == FOR_REQUESTS || hints->use == FOR_TIMES;
}

/* Why a line gave no request. */
typedef enum omission {
    OMIT_NONE,
    OMIT_NOT_REQUEST,
    OMIT_UNREAD,      /* it has a time, but not where the others do */
    OMIT_NO_DURATION, /* empty, "-" or "-1" */
    OMIT_NO_START,
    OMIT_NO_STATUS,
    OMIT_TOTAL,
    OMIT_NOT_CONNECTED,
    OMIT_CUT_SHORT,
    OMIT_OTHER_METRIC,
    OMIT_UNTIMED_START,
    OMIT_NOT_METRIC,
    OMIT_NO_SPREAD, /* a series with only a sum and a count */
    OMIT_PART,      /* of a request that has a row of its own */

    /* In a file that has nothing better, the first of these that it has are the requests. */
    OMIT_CLIENT_SIDE,
    OMIT_TRANSACTION,
    OMIT_CONNECTION,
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

/* What the weights are, in a file whose rows are moments in time. */
typedef enum series_kind {
    NO_SERIES,
    SERIES_OF_COUNTS, /* of the requests from that moment until the next */
    SERIES_OF_RATES,  /* in requests a second; those of one moment add up */
    SERIES_OF_POINTS  /* the same, but with nothing to tell rows apart, two at one moment are a jump
                       */
} series_kind;

/* It owns its strings. */
typedef struct file_account {
    file_format format;
    char *field;      /* the column, key or metric that gave the durations */
    const unit *unit; /* that they were in */
    bool is_summary;  /* of weights: no request stands alone */
    series_kind series;

    double requests, failed, instant, total_duration; /* by weight; `instant` ones took 0 */
    double turned_away;         /* those with a status from 400 that did not fail */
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

/* Returns false, with a problem, to stop. The request's text lasts only for the call. */
typedef bool (*request_taker)(const request *taken, void *context, problem *why);

/* One of weight 1, with nothing known. */
request blank_request(void);

/* Where a reader sends what it finds. */
typedef struct request_sink {
    const file_hints *hints;
    file_account *account;
    request_taker take; /* NULL for the account alone */
    void *context;
    uint64_t sent;
    uint64_t unread,
        first_unread_line; /* lines with a time that were left out, and may be requests */

    bool has_fine_times; /* one was not a whole number of seconds */

    /* Where the unit is only the format's usual one: the weights of the times that test it. */
    bool is_unit_assumed;
    double tested, too_short, too_long, sum_of_logs;
} request_sink;

enum {
    TAKES_COLUMN = 1,
    TAKES_COUNT_COLUMN = 2,
    TAKES_RATE_COLUMN = 4,
    TAKES_UNIT = 8,
    TAKES_DECIMAL = 16,
    TAKES_TIMESTAMPS = 32
};

/* Names the format, and refuses any option of the user's that the file cannot take. */
bool sink_begin(request_sink *sink, file_format format, unsigned takes, problem *why);

/* What a file shows of the unit of its bare numbers. Each unit may be NULL. */
typedef struct unit_evidence {
    const unit *stated; /* in so many words, as in "latency_ms" */
    const unit *usual;  /* for its format */
    const unit *rival;  /* that another program writes in the same form */
    double typical;     /* of the numbers; 0 if it has none but zeros */
} unit_evidence;

/* Gives the account, which must have its field, the unit of the bare numbers; or asks for it. */
bool sink_choose_unit(request_sink *sink, unit_evidence evidence, problem *why);

static inline bool sink_omit(request_sink *sink, omission reason) {
    sink->account->left_out[reason]++;
    return true;
}

/* Counts the request and passes it on. */
bool sink_send(request_sink *sink, const request *found, problem *why);

/* Refuses a reading that the figures show to be wrong. A reader may also ask this part way. */
bool sink_check(const request_sink *sink, problem *why);

/* From 0 to 1, as if at random, but the same on every run. */
double scatter(uint64_t index);

#endif
