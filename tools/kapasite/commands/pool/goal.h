/* What `size` and `capacity` share: the target, and the words for what is in its way. */
#ifndef COMMAND_COMMANDS_POOL_GOAL_H
#define COMMAND_COMMANDS_POOL_GOAL_H

#include "commands/study/target.h"

typedef struct pool_goal {
    target wanted;
    optional_real max_failed;
} pool_goal;

extern const option_spec pool_goal_options[];

bool require_target(const pool_goal *goal, problem *why);

/* For a kk_obstacle: "the cores are the limit, so raise --cores". */
const char *obstacle_in_words(uint32_t obstacle);

/* Where the service time is in the way, gives the record's without_limits_ms. */
void say_time_without_limits(report *found, uint32_t obstacle, const target *wanted);

/* Records a search's doubts, and ends the conclusion with them. `answer` is such as "the size". */
void say_if_unsettled(report *found, uint32_t doubts, const char *answer,
                      const timing_settings *length);

#endif
