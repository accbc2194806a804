/* The threads that share a study's runs. */
#ifndef COMMAND_COMMANDS_STUDY_CREW_H
#define COMMAND_COMMANDS_STUDY_CREW_H

#include "cli/progress.h"

#include <kapasite/pool_study.h>

typedef struct crew {
    uint64_t size;
    progress meter;
    uint64_t runs_done;
} crew;

/* A `size` of 0 is one thread for each core that the process may use. */
crew crew_of(uint64_t size);

/* A kk_spread_fn, whose context is a crew. */
void crew_spread(void *context, kk_task_fn task, void *batch, uint64_t count);

#endif
