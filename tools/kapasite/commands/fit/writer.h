/* Writes a fit as a model file that a person can read, with its sample files beside it. */
#ifndef COMMAND_COMMANDS_FIT_WRITER_H
#define COMMAND_COMMANDS_FIT_WRITER_H

#include "commands/fit/fitted.h"
#include "commands/fit/output.h"

/* The report's facts and warnings become the file's first comment. Nothing is written yet. Returns
 * its steps, as the model's reader will count them. */
size_t compose_model(const fitted_model *model, const report *found, model_output *output);

#endif
