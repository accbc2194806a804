/* Redis's commands on keys of any type, and those that only read. */
#ifndef COMMAND_TRACE_REDIS_KEYS_H
#define COMMAND_TRACE_REDIS_KEYS_H

#include "trace/redis_call.h"

extern const redis_command redis_key_commands[];

#endif
