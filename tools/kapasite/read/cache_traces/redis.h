/* What Redis's commands do, as operations on a cache. */
#ifndef COMMAND_READ_CACHE_TRACES_REDIS_H
#define COMMAND_READ_CACHE_TRACES_REDIS_H

#include "read/cache_traces/step.h"

typedef struct redis_model redis_model;

redis_model *redis_model_new(void);
void redis_model_free(redis_model *model); /* takes NULL */

/* Fills in a step that has just begun. `words[0]` is the command. */
void model_redis_command(redis_model *model, uint32_t database, const span *words, size_t count,
                         trace_step *step);

#endif
