/* What a shared cache holds and has counted, as a report or for Prometheus. Neither counts as a
 * get, or makes an entry less likely to be evicted. */
#ifndef COMMAND_COMMANDS_TTL_LIVE_CACHE_H
#define COMMAND_COMMANDS_TTL_LIVE_CACHE_H

#include "commands/ttl/contents.h"

#include <kapasite/cache.h>

#include <stdio.h>

/* Scans the entries into `held`, which is empty. */
void describe_cache(report *found, const char *path, kb_cache *cache, contents *held);

void write_prometheus(FILE *out, const char *path, const kb_cache *cache);

#endif
