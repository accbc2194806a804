/* What a study found about a pool, in the pool's own keys and words. */
#ifndef COMMAND_COMMANDS_POOL_OUTCOME_H
#define COMMAND_COMMANDS_POOL_OUTCOME_H

#include "commands/study/study.h"

/* The two pools of its report. */
enum {
    CALLER = 1,
    DEPENDENCY = 2
};

extern const figure outcome_figures[];

/* The keys that the question has for a pool alone. */
void record_pool_answer(const study *running, const scenario *one);

/* The calls of `family` that have these names. */
void say_use_of_pool(report *found, const scenario *one);
void say_verdict(report *found, const scenario *one);
char *pool_limit_in_words(const scenario *one);

#endif
