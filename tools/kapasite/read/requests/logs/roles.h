/* What a field holds, going by its name. One vocabulary serves nginx's variables, the keys of JSON
 * and key=value lines, W3C fields and a table's headings. */
#ifndef COMMAND_READ_REQUESTS_LOGS_ROLES_H
#define COMMAND_READ_REQUESTS_LOGS_ROLES_H

#include "read/requests/logs/request.h"

typedef enum role {
    ROLE_NONE,
    ROLE_DURATION,
    ROLE_UPSTREAM,
    ROLE_STAMP,
    ROLE_END,      /* with the stamp, it gives the duration where no field does */
    ROLE_DATE,     /* of a stamp that is only a time of day */
    ROLE_FRACTION, /* of a stamp in whole seconds */
    ROLE_REQUEST,  /* "GET /path HTTP/1.1" */
    ROLE_METHOD,
    ROLE_NAME,
    ROLE_STATUS,
    ROLE_VERDICT, /* true, false, OK or KO */
    ROLE_ERROR,
    ROLE_KIND, /* which tells requests from a tool's other rows */
    ROLE_THREAD,
    ROLE_COUNT,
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
    const unit *unit; /* that ends the name */
    bool is_nginx;    /* nginx's name for a time, or its usual short form */
} meaning;

meaning meaning_of(slice name);

/* Whether a name, as a heading holds it, has a word such as "latency" in it. */
bool speaks_of_duration(const char *name);

#endif
