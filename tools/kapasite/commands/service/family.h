/* The commands of `kapasite service` that put a question to a model. */
#ifndef COMMAND_COMMANDS_SERVICE_FAMILY_H
#define COMMAND_COMMANDS_SERVICE_FAMILY_H

#include "cli/options.h"

extern const command service_run_command;
extern const command service_diagnose_command;
extern const command service_size_command;
extern const command service_capacity_command;
extern const command service_compare_command;

/* In the order of --help; ends with NULL. */
extern const command *const service_commands[];

#endif
