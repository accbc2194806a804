/* The commands of `kapasite ttl`. */
#ifndef COMMAND_COMMANDS_TTL_FAMILY_H
#define COMMAND_COMMANDS_TTL_FAMILY_H

#include "cli/options.h"

extern const command ttl_replay_command;
extern const command ttl_size_command;
extern const command ttl_simulate_command;
extern const command ttl_inspect_command;

/* In the order of --help; ends with NULL. */
extern const command *const ttl_commands[];

#endif
