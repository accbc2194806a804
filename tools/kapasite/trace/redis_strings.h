/* Redis's commands on strings. */
#ifndef COMMAND_TRACE_REDIS_STRINGS_H
#define COMMAND_TRACE_REDIS_STRINGS_H

#include "trace/redis_call.h"

extern const redis_command redis_string_commands[];

#endif
