/* Redis's commands that change lists and streams. Only their lengths and sizes are followed. */
#ifndef COMMAND_READ_CACHE_TRACES_REDIS_LISTS_H
#define COMMAND_READ_CACHE_TRACES_REDIS_LISTS_H

#include "read/cache_traces/redis_call.h"

extern const redis_command redis_list_commands[];

#endif
