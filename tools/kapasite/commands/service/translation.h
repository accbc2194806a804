/* Each part of a model, in turns, added to the library's service. */
#ifndef COMMAND_COMMANDS_SERVICE_TRANSLATION_H
#define COMMAND_COMMANDS_SERVICE_TRANSLATION_H

#include "commands/study/timing.h"
#include "read/model_file/files.h"

#include <kapasite/service_model.h>

typedef struct translation {
    const service_model *model;
    const timing *chosen;
    const model_files *files; /* which has read all that the model names */
    double traffic_factor;
    kk_service *service;
} translation;

/* The library keeps the first refusal for kk_service_check(). A model's changes have the ids that
 * they have there; the ends of settings follow. */
void translate_model(const translation *into);

#endif
