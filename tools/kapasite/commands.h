/* The subcommands. */
#ifndef COMMAND_COMMANDS_H
#define COMMAND_COMMANDS_H

#include "cli/options.h"

extern const command pool_run_command, pool_diagnose_command, pool_size_command,
    pool_compare_command;
extern const command ttl_replay_command, ttl_simulate_command;

/* In the order of --help; ends with NULL. */
extern const command *const all_commands[];

#endif
