/* The lines of `redis-cli monitor`: sec.usec [db client] "command" "argument" ... */
#ifndef COMMAND_READ_CACHE_TRACES_MONITOR_H
#define COMMAND_READ_CACHE_TRACES_MONITOR_H

#include "read/cache_traces/redis.h"

enum {
    MOST_ARGUMENTS = 1 << 20
};

/* The latest line's words, unescaped, and what the lines so far have done. Start with zeros. */
typedef struct monitor_words {
    char *bytes;
    size_t byte_capacity;
    span *words;
    size_t count, capacity;
    redis_model *server;
} monitor_words;

bool looks_like_monitor(span line);

/* The step's keys last until the next call. */
bool read_monitor_line(monitor_words *parsed, span line, trace_step *step, problem *why);

void monitor_words_free(monitor_words *parsed);

#endif
