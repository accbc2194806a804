/* Writes a fitted model as a file that a person can read, with its samples and recordings beside
 * it. All but the comments comes from the model, through the library's table of fields. */
#ifndef COMMAND_COMMANDS_FIT_WRITER_H
#define COMMAND_COMMANDS_FIT_WRITER_H

#include "commands/fit/findings.h"
#include "commands/fit/output.h"

/* The report's facts become the file's first comment, and its warnings the model's doubts. Nothing
 * is written yet. */
void compose_model(const fitted_model *fitted, const report *found, model_output *output);

#endif
