#include "commands/pool/family.h"

const command *const pool_commands[] = {
    &pool_run_command,      &pool_diagnose_command, &pool_size_command,
    &pool_capacity_command, &pool_compare_command,  NULL,
};
