/* From a document to a model. */
#ifndef COMMAND_READ_MODEL_FILE_READER_H
#define COMMAND_READ_MODEL_FILE_READER_H

#include "read/model_file/model.h"

/* The model must be freed even if this fails. Settings may then be applied to it. */
bool read_model(const document *source, service_model *model, problem *why);

#endif
