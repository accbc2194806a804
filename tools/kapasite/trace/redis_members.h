/* Redis's commands that change hashes, sets and sorted sets. Their members are followed by name. */
#ifndef COMMAND_TRACE_REDIS_MEMBERS_H
#define COMMAND_TRACE_REDIS_MEMBERS_H

#include "trace/redis_call.h"

extern const redis_command redis_member_commands[];

#endif
