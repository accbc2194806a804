/* The commands of `kapasite service` that put a question to a model. */
#ifndef COMMAND_COMMANDS_SERVICE_FAMILY_H
#define COMMAND_COMMANDS_SERVICE_FAMILY_H

#include "cli/options.h"

/* In the order of --help; ends with NULL. */
extern const command *const service_commands[];

#endif
