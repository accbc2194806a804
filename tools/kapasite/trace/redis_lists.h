/* Redis's commands that change lists and streams. Only their lengths and sizes are followed. */
#ifndef COMMAND_TRACE_REDIS_LISTS_H
#define COMMAND_TRACE_REDIS_LISTS_H

#include "trace/redis_call.h"

extern const redis_command redis_list_commands[];

#endif
