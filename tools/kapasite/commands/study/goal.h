/* How a scenario fared against its targets, and what is in their way. */
#ifndef COMMAND_COMMANDS_STUDY_GOAL_H
#define COMMAND_COMMANDS_STUDY_GOAL_H

#include "commands/study/study.h"

/* Each does nothing without targets. The first sets "met" and "targets". */
void record_targets(const goal_settings *goal, const scenario *one);
void report_targets(report *found, const goal_settings *goal, const scenario *one);

/* Sets "settled", and "obstacle" as the family names it. */
void record_search(const scenario *one);

/* These go on with a sentence: "p99<1s" or "the targets"; and "; p99 is then 97 ms", with its
 * window. */
void say_goal(report *found, const goal_settings *goal);
void say_achieved(report *found, const goal_settings *goal, const scenario *one);

/* "p99 is 312 ms", "it cannot keep up": how a what-if of a search does. The caller frees it. */
char *miss_in_words(const goal_settings *goal, const scenario *one,
                    const kk_service_what_if *tried);

/* A sentence on whether a measured scenario meets its targets. */
void say_if_met(report *found, const goal_settings *goal, const scenario *one);

/* Ends a sentence with why the goal cannot be met, after a colon. */
void say_obstacle(study *running);

/* Ends a search's conclusion. `answer` is such as "the size". */
void say_doubts_of_search(study *running, const char *answer);

#endif
