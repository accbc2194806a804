/* Writes a fit as a model file that a person can read, with its sample files beside it. */
#ifndef COMMAND_COMMANDS_FIT_WRITER_H
#define COMMAND_COMMANDS_FIT_WRITER_H

#include "commands/fit/fitted.h"
#include "report/output.h"

typedef struct model_text {
    whole_file *files; /* the model comes last */
    size_t count, capacity;
    char **owned; /* the path and the bytes of each */
    size_t owned_capacity;
    size_t steps; /* as the model's reader will count them */
} model_text;

/* The report's facts and warnings become the file's first comment. Nothing is written yet. */
model_text compose_model(const fitted_model *model, const report *found, const char *path);
void free_model_text(model_text *text);

#endif
