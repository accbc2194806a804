/* The commands of `kapasite service` that start from measurements. */
#ifndef COMMAND_FIT_FAMILY_H
#define COMMAND_FIT_FAMILY_H

#include "cli/options.h"

/* In the order of --help; ends with NULL. */
extern const command *const fit_commands[];

#endif
