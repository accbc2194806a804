#include "commands/service/family.h"

const command *const service_commands[] = {
    &service_run_command,      &service_diagnose_command, &service_size_command,
    &service_capacity_command, &service_compare_command,  NULL,
};
