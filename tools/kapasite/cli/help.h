/* The text of --help. */
#ifndef COMMAND_CLI_HELP_H
#define COMMAND_CLI_HELP_H

#include "cli/options.h"

/* Lists the commands of `family`, or all of them if it is NULL. `commands` ends with NULL. */
void print_overview(const command *const *commands, const char *family);

void print_command_help(const command *chosen);

#endif
