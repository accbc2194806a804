/* What the entries of a snapshot or a cache add up to: by key prefix, and by when they expire. */
#ifndef COMMAND_COMMANDS_TTL_CONTENTS_H
#define COMMAND_COMMANDS_TTL_CONTENTS_H

#include "report/report.h"

#include <kapasite/snapshot.h>

enum {
    LIFE_BANDS = 8
};

typedef struct holding {
    uint64_t entries, bytes; /* of keys and values */
} holding;

/* Start with zeros, but for the first two. */
typedef struct contents {
    const char *separators; /* NULL for the usual ones */
    uint64_t depth;         /* the parts of a key in its prefix */

    bool counts_milliseconds; /* else the ticks are a program's own */
    int64_t age;              /* milliseconds since the save, on the default clock; else 0 */
    holding all, expired;
    uint64_t key_bytes, charged_bytes;
    holding by_life[LIFE_BANDS];
    kb_ttl_store *by_prefix;
} contents;

/* `counts_milliseconds` and `age` must be set first. */
void contents_add(contents *held, const kb_snapshot_entry *entry);
void contents_free(contents *held);

/* Adds the tables, and says "It holds ..." in the conclusion. */
void describe_contents(report *found, const contents *held, const char *expiry_heading);

#endif
