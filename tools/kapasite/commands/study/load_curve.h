/* The chart of latency against load, with the targets and today's traffic marked on it. */
#ifndef COMMAND_COMMANDS_STUDY_LOAD_CURVE_H
#define COMMAND_COMMANDS_STUDY_LOAD_CURVE_H

#include "commands/study/study.h"

/* Measures the one scenario's model, which is in hand, at other loads. `options` are those of the
 * study itself. It adds no chart where there is nothing to see. */
bool chart_load_curve(study *running, kk_study_options options, problem *why);

#endif
