/* The subcommands, which each family lists for itself. */
#ifndef COMMAND_COMMANDS_H
#define COMMAND_COMMANDS_H

#include "commands/fit/family.h"
#include "commands/pool/family.h"
#include "commands/service/family.h"
#include "commands/ttl/family.h"

/* In the order of --help; ends with NULL. */
const command *const *all_commands(void);

#endif
