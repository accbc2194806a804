/* Redis's commands on keys of any type, and those that only read. */
#ifndef COMMAND_READ_CACHE_TRACES_REDIS_KEYS_H
#define COMMAND_READ_CACHE_TRACES_REDIS_KEYS_H

#include "read/cache_traces/redis_call.h"

extern const redis_command redis_key_commands[];

#endif
