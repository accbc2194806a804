/* The mean latency over time, of a log and of the first run of the model that replays it. */
#ifndef COMMAND_COMMANDS_FIT_OVER_TIME_H
#define COMMAND_COMMANDS_FIT_OVER_TIME_H

#include "commands/fit/comparison.h"

bool compare_over_time(series *rows, const comparison *both, optional_real interval, problem *why);

#endif
