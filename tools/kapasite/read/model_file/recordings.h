/* The file of an operation's recorded runs. It is CSV, with a row for each step that a run took:
 *
 *     run,step,name,start,value
 *     1,1,work,first,1.204
 *     1,2,price,after,17
 *     1,2,price,branch,18
 *
 * `step` is its number in the operation, and `name` is there to notice a step that has moved.
 * `value` is milliseconds of work or waiting, or the callee's run. */
#ifndef COMMAND_READ_MODEL_FILE_RECORDINGS_H
#define COMMAND_READ_MODEL_FILE_RECORDINGS_H

#include "read/model_file/parts.h"

/* Gives the recording to the operation, which has its steps. */
bool read_recording_file(const char *path, kk_service *model, uint32_t operation, problem *why);

/* The file for an operation that has a recording. The caller frees it. */
char *recording_text(const kk_service *model, uint32_t operation);

#endif
