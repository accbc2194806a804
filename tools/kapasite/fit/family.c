#include "fit/family.h"

const command *const fit_commands[] = {
    NULL,
};
