/* The threads that share a study's runs. */
#ifndef COMMAND_COMMANDS_STUDY_THREADS_H
#define COMMAND_COMMANDS_STUDY_THREADS_H

#include "cli/progress.h"

#include <kapasite/pool_study.h>

typedef struct thread_pool {
    uint64_t size;
    progress meter;
    uint64_t runs_done;
} thread_pool;

/* A `size` of 0 is one thread for each core that the process may use. */
thread_pool thread_pool_of(uint64_t size);

/* A kk_spread_fn, whose context is a thread_pool. */
void spread_over_threads(void *context, kk_task_fn task, void *batch, uint64_t count);

#endif
