#include "commands.h"

const command *const all_commands[] = {
    &pool_run_command,
    &pool_diagnose_command,
    &pool_size_command,
    &pool_compare_command,
    &ttl_replay_command,
    &ttl_simulate_command,
    NULL,
};
