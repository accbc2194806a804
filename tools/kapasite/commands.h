/* The subcommands, which each family lists for itself. */
#ifndef COMMAND_COMMANDS_H
#define COMMAND_COMMANDS_H

#include "fit/family.h"
#include "pool/family.h"
#include "service/family.h"
#include "ttl/family.h"

/* In the order of --help; ends with NULL. */
const command *const *all_commands(void);

#endif
