/* Changes to a pool while it runs, as typed: --outage 30s..40s and --at 60s:rate=600/s. */
#ifndef COMMAND_COMMANDS_POOL_SCHEDULE_H
#define COMMAND_COMMANDS_POOL_SCHEDULE_H

#include "read/requests/distribution.h"

#include <kapasite/pool_change.h>

enum {
    MOST_CHANGES = 1000
};

typedef struct change {
    slice text;
    enum kk_change_kind kind;
    double at;    /* in seconds */
    double value; /* a rate a second, a count, or an outage's seconds */
    distribution call;
} change;

typedef struct schedule {
    size_t count;
    change changes[MOST_CHANGES];
} schedule;

/* Option readers, which add to a schedule. */
bool read_outage(slice value, void *field, problem *why);
bool read_change(slice value, void *field, problem *why);

/* "unlimited" or "none", which a limit's option takes in place of a value. */
bool lifts_limit(slice value);

#endif
