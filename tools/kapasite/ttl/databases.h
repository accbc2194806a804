/* The keys that a cache holds in each Redis database, live or dead, so that FLUSHDB costs what it
 * removes and leaves no dead entry behind. */
#ifndef COMMAND_TTL_DATABASES_H
#define COMMAND_TTL_DATABASES_H

#include "trace/step.h"

#include <kapasite/ttl_store.h>

typedef struct databases {
    kb_ttl_store *keys[MOST_DATABASES]; /* NULL until a key is added */
} databases;

void databases_add(databases *all, span key);
void databases_remove(databases *all, span key);

/* Removes from `store` every key in the database that `key` starts with. */
void databases_flush(databases *all, span key, kb_ttl_store *store);

/* Takes NULL. */
void databases_free(databases *all);

#endif
