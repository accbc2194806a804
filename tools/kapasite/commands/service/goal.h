/* The targets that `size` and `capacity` must meet, and how they fared. */
#ifndef COMMAND_COMMANDS_SERVICE_GOAL_H
#define COMMAND_COMMANDS_SERVICE_GOAL_H

#include "commands/service/inquiry.h"
#include "commands/study/target.h"

enum {
    MOST_TARGETS = 1000
};

typedef struct goal_settings {
    target targets[MOST_TARGETS];
    size_t count;
    optional_real max_failed;
} goal_settings;

extern const option_spec goal_options[];

typedef struct service_goal {
    kk_service_target targets[MOST_TARGETS];
    kk_service_goal wanted;
} service_goal;

bool require_targets(const goal_settings *typed, problem *why);

/* `goal` then points into itself. */
bool make_goal(service_goal *goal, const goal_settings *typed, const service_plan *plan,
               problem *why);

bool check_goal(const service_goal *goal, const service_plan *plan, problem *why);

/* Sets "targets" in the document. */
void record_targets(service_inquiry *asked, const goal_settings *typed);
void report_targets(report *found);

/* "p99<1s", or "the targets". The caller frees it. */
char *goal_in_words(const goal_settings *typed);

/* Sets "misses" in the record of a what-if: "gives 312 ms for item.p99<300ms". */
void record_miss(json_t *record, const service_inquiry *asked, const goal_settings *typed,
                 uint64_t what_if);

/* Why the goal cannot be met, after a colon; and then the times of targets that are out of reach.
 */
void say_obstacle(report *found, uint32_t cause);

void say_doubts_of_search(report *found, uint32_t doubts);

#endif
