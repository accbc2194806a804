/* Dates and times of day, as ISO 8601 and its near relatives write them. */
#ifndef COMMAND_INPUT_TIMESTAMP_H
#define COMMAND_INPUT_TIMESTAMP_H

#include "base/text.h"

#include <stdint.h>

/* Reads "2024-05-01T12:00:00.250+02:00" as milliseconds since 1970. A space may stand for the T
 * and slashes for the dashes. The date, the time, or its seconds may be missing. No zone is UTC. */
bool read_timestamp(span text, int64_t *milliseconds);

#endif
