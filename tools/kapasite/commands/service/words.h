/* Sentences about a record of record_service(). Each states only what the record holds. */
#ifndef COMMAND_COMMANDS_SERVICE_WORDS_H
#define COMMAND_COMMANDS_SERVICE_WORDS_H

#include "report/report.h"

/* "a", "a and b", "a, b and c", or the first few and a count. The caller frees it. */
char *list_in_words(const json_t *texts);

/* Whether the service deadlocks, is overloaded or keeps up, and how it recovers. */
void say_how_it_fares(report *found, const json_t *record);

/* "the workers of db": the bottleneck's limit that the cause names. The caller frees it. */
char *limit_in_words(const json_t *record);

/* The pools whose workers are held up by the bottleneck, directly or through others. The caller
 * releases the list of their names. */
json_t *pools_blocked_by_bottleneck(const json_t *record);

/* Each starts with a space, and may say nothing. */
void say_bottleneck_load(report *found, const json_t *record);
void say_who_is_blocked(report *found, const json_t *record);

#endif
