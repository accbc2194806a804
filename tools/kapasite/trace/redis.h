/* What Redis's string and expiry commands do, as operations on a cache. */
#ifndef COMMAND_TRACE_REDIS_H
#define COMMAND_TRACE_REDIS_H

#include "trace/step.h"

/* Fills in a step that has just begun. `words[0]` is the command, and the DATABASE_BYTES before
 * each word hold its database. */
void model_redis_command(const span *words, size_t count, trace_step *step);

#endif
