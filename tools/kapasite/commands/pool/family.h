/* The commands of `kapasite pool`. */
#ifndef COMMAND_COMMANDS_POOL_FAMILY_H
#define COMMAND_COMMANDS_POOL_FAMILY_H

#include "cli/options.h"

extern const command pool_run_command;
extern const command pool_diagnose_command;
extern const command pool_size_command;
extern const command pool_capacity_command;
extern const command pool_compare_command;

/* In the order of --help; ends with NULL. */
extern const command *const pool_commands[];

#endif
