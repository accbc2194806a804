/* Redis's commands on strings. */
#ifndef COMMAND_READ_CACHE_TRACES_REDIS_STRINGS_H
#define COMMAND_READ_CACHE_TRACES_REDIS_STRINGS_H

#include "read/cache_traces/redis_call.h"

extern const redis_command redis_string_commands[];

#endif
