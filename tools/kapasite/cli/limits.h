/* Option readers for the sizes and limits of a pool, on a command line or in a model file. */
#ifndef COMMAND_CLI_LIMITS_H
#define COMMAND_CLI_LIMITS_H

#include "cli/values.h"

/* "unlimited" or "none", which a limit takes in place of a value. It is then not given. */
bool means_no_limit(slice value);

/* Into an optional_count. */
bool read_pool_count(slice value, void *field, problem *why);
bool read_count_limit(slice value, void *field, problem *why);
bool read_queue_limit(slice value, void *field, problem *why);
bool read_retries(slice value, void *field, problem *why);

/* Into an optional_real. */
bool read_rate_limit(slice value, void *field, problem *why);
bool read_time_limit(slice value, void *field, problem *why);

#endif
