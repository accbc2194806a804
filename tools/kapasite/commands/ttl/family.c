#include "commands/ttl/family.h"

const command *const ttl_commands[] = {
    &ttl_replay_command, &ttl_size_command, &ttl_simulate_command, &ttl_inspect_command, NULL,
};
