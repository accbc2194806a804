/* What a study found about a service, in its own keys and words. Each part's record goes by its
 * name under "traffic", "operations", "pools" or "caches". */
#ifndef COMMAND_COMMANDS_SERVICE_OUTCOME_H
#define COMMAND_COMMANDS_SERVICE_OUTCOME_H

#include "commands/study/study.h"

/* The scenario's result has been read. */
void read_parts_of_service(scenario *one, const kk_service *model);

void record_service(const study *running, const scenario *one, const kk_service *model);

/* A new record of one part, without an operation's pool and time. */
json_t *part_record(const scenario *one, enum kk_part kind, const part *each);

/* "6 workers", "2 x 6 workers" or "unlimited". */
shown show_workers(const part *pool);

/* Whether a pool's workers lose much of their held time in another pool's queue. */
bool is_blocked(const part *pool);

/* The calls of `family` for these. */
void say_where_it_waits(report *found, const scenario *one);
void say_cause_in_service(report *found, const scenario *one);
char *service_limit_in_words(const scenario *one);

#endif
