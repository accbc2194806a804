/* What `service size` is to find, as in --size web,api.replicas, and what it found. */
#ifndef COMMAND_COMMANDS_SERVICE_SIZES_H
#define COMMAND_COMMANDS_SERVICE_SIZES_H

#include "commands/study/study.h"
#include "read/model_file/source.h"

/* Sets the study's sized pools from the names in `lists`, and takes changes to those settings out
 * of the model. */
bool find_sized_pools(study *running, kk_service *model, const setting *lists, size_t count,
                      problem *why);

/* Gives the model the sizes that the figures are of, and sets the study's `cost`. */
void adopt_sizes(study *running, const scenario *one, kk_service *model);

/* It does nothing unless pools were sized. */
void record_sizes(const study *running, const scenario *one);

#endif
