#include "service/family.h"

const command *const service_commands[] = {
    NULL,
};
