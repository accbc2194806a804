/* What can be wrong with a model only once its settings have been applied. */
#ifndef COMMAND_READ_MODEL_FILE_CHECK_H
#define COMMAND_READ_MODEL_FILE_CHECK_H

#include "read/model_file/model.h"

/* Refuses what is still missing, and operations that call each other in a circle. */
bool check_whole_model(const service_model *model, problem *why);

/* Returns false, having put the part's name, and `line` or else its own, before the problem. */
bool blame_part(const service_model *model, enum kk_part kind, uint32_t id, size_t line,
                problem *why);

#endif
