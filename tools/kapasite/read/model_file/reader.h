/* From a model file, and the settings that amend it, to a checked kk_service. */
#ifndef COMMAND_READ_MODEL_FILE_READER_H
#define COMMAND_READ_MODEL_FILE_READER_H

#include "read/model_file/source.h"

enum {
    MODEL_VERSION = 1
};

/* The caller destroys `*model` even if this fails. A fault is placed at its line or its option.
 * `late_changes` receives how many changes were left out. */
bool read_model(const model_source *source, kk_service **model, size_t *late_changes, problem *why);

#endif
