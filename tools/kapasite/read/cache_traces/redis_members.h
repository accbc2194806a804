/* Redis's commands that change hashes, sets and sorted sets. Their members are followed by name. */
#ifndef COMMAND_READ_CACHE_TRACES_REDIS_MEMBERS_H
#define COMMAND_READ_CACHE_TRACES_REDIS_MEMBERS_H

#include "read/cache_traces/redis_call.h"

extern const redis_command redis_member_commands[];

#endif
