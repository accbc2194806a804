/* A variant that the library tried, in words and as a record. */
#ifndef COMMAND_COMMANDS_STUDY_WHAT_IF_H
#define COMMAND_COMMANDS_STUDY_WHAT_IF_H

#include "commands/study/study.h"

/* "16 workers in web". The caller frees it. */
char *fix_in_words(const study *running, const kk_service_what_if *tried);

/* Where --set can make the fix, its setting: "web.workers=16". The caller frees it. */
char *key_of_fix(const scenario *one, const kk_service_what_if *tried);

json_t *what_if_record(const study *running, const kk_service_what_if *tried);

/* The same for one that a search tried, with how it misses. */
json_t *miss_record(const study *running, const kk_service_what_if *tried);

/* The diagnosis's what-if of that kind; or, where it would change nothing, the model as it is. */
kk_service_what_if what_if_for(const scenario *one, enum kk_service_fix fix, uint32_t id);

#endif
