/* What a cache must achieve, as typed: 'hits>90%', 'misses<=5%' or 'misses<200/s'. */
#ifndef COMMAND_COMMANDS_TTL_GOAL_H
#define COMMAND_COMMANDS_TTL_GOAL_H

#include "base/problem.h"

#include <kapasite/replay_sizing.h>

typedef struct hit_goal {
    span text; /* empty if none was given */
    bool bounds_misses, is_rate, is_inclusive;
    double bound; /* a share, or misses a second */
} hit_goal;

/* An option reader, into a hit_goal. */
bool read_hit_goal(span value, void *field, problem *why);

/* The least hit share that meets it on a trace. That may be above 1. */
double least_hit_share(const hit_goal *goal, const kb_sizer_summary *trace);

#endif
