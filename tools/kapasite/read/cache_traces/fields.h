/* The cells of one operation, which Twitter's traces and CSV traces both have. */
#ifndef COMMAND_READ_CACHE_TRACES_FIELDS_H
#define COMMAND_READ_CACHE_TRACES_FIELDS_H

#include "read/cache_traces/step.h"
#include "read/text/cells.h"
#include "read/text/timestamp.h"

typedef enum trace_field {
    FIELD_TIME,
    FIELD_OP,
    FIELD_KEY, /* a trace needs these three, or a rate in place of the first */
    FIELD_SIZE,
    FIELD_TTL,
    FIELD_KEY_SIZE,
    FIELD_COUNT,
    FIELD_HITS,
    FIELDS
} trace_field;

extern const char *const field_names[FIELDS];

enum {
    LONGEST_REMEMBERED_TIME = 40
};

/* How to read bare numbers and dates, and what the lines so far have shown. */
typedef struct field_reader {
    const unit *of[FIELDS]; /* NULL for seconds or bytes */
    decimal_mark mark;
    date_order order;
    double rate;       /* operations a second, in place of the times; or 0 */
    bool has_exptimes; /* bare TTLs mean what they do to memcached */

    bool had_date; /* on the last line, in place of a number */
    bool has_read_time;
    double first_time;          /* as a bare number */
    bool time_unit_is_inferred; /* the first time was too large to be in seconds */
    /* The last time, as written and as read. Busy traces repeat it on many lines. */
    char last_time[LONGEST_REMEMBERED_TIME];
    size_t last_time_size;
    int64_t time;

    int64_t flush_at; /* of a flush that was asked for with a delay; or 0 */
    uint64_t operations, recorded_hits;
    /* TTLs that memcached would have read another way, and whether the trace may be its. */
    uint64_t long_ttls, minus_ones;
    bool has_memcached_verbs;
    uint64_t unplaced_times; /* Unix times as TTLs, in a trace whose clock is not one */
} field_reader;

/* A field that the trace lacks is an empty cell. */
bool read_fields(field_reader *fields, const slice cells[FIELDS], trace_step *step, problem *why);

#endif
