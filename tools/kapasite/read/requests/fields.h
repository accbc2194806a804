/* What a field holds, going by its name, and how its value is read. One vocabulary serves nginx's
 * variables, JSON's keys, a table's headings and Prometheus's labels. */
#ifndef COMMAND_READ_REQUESTS_FIELDS_H
#define COMMAND_READ_REQUESTS_FIELDS_H

#include "read/requests/request.h"
#include "read/text/cells.h"

typedef enum role {
    ROLE_NONE,
    ROLE_DURATION,
    ROLE_UPSTREAM, /* the time in the server behind a proxy */
    ROLE_QUEUE,    /* the time in a proxy's own queue */
    ROLE_UNIT,     /* of a duration that has none of its own */
    ROLE_STAMP,
    ROLE_END,      /* with the stamp, it gives the duration where no field does */
    ROLE_DATE,     /* of a stamp that is only a time of day */
    ROLE_FRACTION, /* of a stamp in whole seconds */
    ROLE_REQUEST,  /* "GET /path HTTP/1.1" */
    ROLE_METHOD,
    ROLE_NAME,
    ROLE_STATUS,
    ROLE_GRPC_STATUS,
    ROLE_VERDICT, /* true, false, OK or KO */
    ROLE_ERROR,
    ROLE_KIND,      /* which tells requests from a tool's other rows */
    ROLE_SIDE,      /* which tells a server's requests from the calls that it makes */
    ROLE_STREAMING, /* gRPC's type of call */
    ROLE_REPLICA,
    ROLE_REQUEST_ID,
    ROLE_THREAD,
    ROLE_TRACE,
    ROLE_SPAN,
    ROLE_PARENT,
    ROLE_COUNT,
    ROLE_RATE,
    ROLES
} role;

enum {
    RANK_LOOSE = 2, /* "db_duration" */
    RANK_FAIR = 4,
    RANK_EXACT = 6 /* "duration". A nested key, as in "db.duration", is one rank lower. */
};

typedef struct meaning {
    role role;
    int rank; /* of two names for a role, the higher fits better */
    stamp_meaning stamps;
    bool is_nginx;    /* nginx's name for a time, or its usual short form */
    const unit *unit; /* that ends the name */
    double period;    /* in seconds, that a rate is for */
} meaning;

meaning meaning_of(slice name);

/* Whether the name is that of a mean or a percentile. */
bool names_a_statistic(slice name);

/* Whether the name is that of something other than traffic, such as "cpu_percent". */
bool names_another_quantity(slice name);

/* Whether a row's label is "max", "p99", "std dev" or the like. */
bool labels_a_statistic(slice label);

/* One row's values by role. A field that the row lacks has no data. */
typedef struct fields {
    slice of[ROLES];
    slice line;
} fields;

/* Empty, "-" or "-1": how logs say that nothing was timed. */
bool is_untimed(slice text);

/* A time as a program logs it, or a list of them, such as "0.010, - : 0.020", added up. */
bool read_logged_time(slice text, decimal_mark mark, amount *time);

/* The digits after the mark in a number, or in a list's first. */
size_t decimals_of(slice number);

/* How one file writes its timestamps. */
typedef struct stamp_reader {
    const unit *offset_unit;   /* of a stamp that is a count since the test began; or NULL */
    const unit *fraction_unit; /* of ROLE_FRACTION */
    date_order order;

    /* These follow stamps that have no date past midnight. */
    bool has_begun;
    bool has_leapt; /* the stamps are in no order, so a leap of nearly a day may be just that */
    double latest, days;
} stamp_reader;

/* `which` is ROLE_STAMP or ROLE_END. */
bool read_stamp(const fields *row, role which, stamp_reader *clock, instant *stamp);

/* The number in "200", "200.0", "502 Bad Gateway" or, as 500, in "5xx"; else -1. */
int status_in(slice text);

/* Whether servers and proxies really send it. */
bool is_http_status(int code);

bool is_http_method(slice word);

/* Gives a request its method, name, replica and outcome. Over HTTP, a status of 0 is no answer. */
void read_details(const fields *row, bool is_http, request *found);

typedef enum call_side {
    SIDE_UNKNOWN,
    SIDE_SERVER,
    SIDE_CLIENT /* a call that the service made, or work within it */
} call_side;

call_side side_of(slice value);

#endif
