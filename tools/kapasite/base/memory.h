/* Memory for the command itself. Running out ends the process with a message: reports are written
 * last, so there is never anything to undo. */
#ifndef COMMAND_BASE_MEMORY_H
#define COMMAND_BASE_MEMORY_H

#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

_Noreturn void out_of_memory(void);

/* Returns `block`, unless it is NULL. */
void *or_exit(void *block);

/* Returns `count` zeroed elements. */
void *allocate(size_t count, size_t size);

/* Returns the array, moved if need be, with room for `needed` elements. New ones are not zeroed. */
void *reserve(void *array, size_t *capacity, size_t needed, size_t size);

#endif
