/* The lines of `redis-cli monitor`: sec.usec [db client] "command" "argument" ... */
#ifndef COMMAND_READ_CACHE_TRACES_MONITOR_H
#define COMMAND_READ_CACHE_TRACES_MONITOR_H

#include "read/cache_traces/keyspace.h"

/* The latest line's words, unescaped, and what the lines so far have done. Start with zeros. */
typedef struct monitor_reader {
    char *bytes;
    size_t byte_capacity;
    slice *words;
    size_t count, capacity;
    kb_ttl_store *commands; /* by name, in small letters */
    keyspace keys;
} monitor_reader;

bool looks_like_monitor(slice line);

/* The kb_footprint of the oldest server that has the line's command. */
uint32_t oldest_server_for(slice line);

/* The step's keys last until the next call. */
bool read_monitor_line(monitor_reader *monitor, slice line, trace_step *step, problem *why);

void monitor_close(monitor_reader *monitor);

#endif
