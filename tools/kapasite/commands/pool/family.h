/* The commands of `kapasite pool`. */
#ifndef COMMAND_COMMANDS_POOL_FAMILY_H
#define COMMAND_COMMANDS_POOL_FAMILY_H

#include "cli/options.h"

/* In the order of --help; ends with NULL. */
extern const command *const pool_commands[];

#endif
