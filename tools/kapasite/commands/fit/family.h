/* The commands of `kapasite service` that start from measurements. */
#ifndef COMMAND_COMMANDS_FIT_FAMILY_H
#define COMMAND_COMMANDS_FIT_FAMILY_H

#include "cli/options.h"

extern const command service_fit_command, service_check_command;

/* In the order of --help; ends with NULL. */
extern const command *const fit_commands[];

#endif
