#include "commands/fit/family.h"

const command *const fit_commands[] = {
    &service_fit_command,
    &service_check_command,
    NULL,
};
