/* The files that a model names, each read once for all its scenarios. */
#ifndef COMMAND_READ_MODEL_FILE_FILES_H
#define COMMAND_READ_MODEL_FILE_FILES_H

#include "read/model_file/model.h"
#include "read/requests/samples.h"
#include "report/output.h"

typedef struct sample_file {
    char *path;
    latency_samples samples;
} sample_file;

typedef struct model_files {
    const file_hints *hints;
    const output_settings *output; /* which must not overwrite them */
    sample_file *samples;
    size_t sample_count, sample_capacity;
    json_t *places; /* in `samples`, by path */
    struct log_file *logs;
} model_files;

/* A path in the file is taken from the file's folder, and one in a setting as it stands. */
bool load_samples(model_files *files, const service_model *model, const model_time *time,
                  problem *why);

/* NULL if they have not been loaded. They move with the next load. */
const latency_samples *loaded_samples(const model_files *files, const service_model *model,
                                      const model_time *time);

/* Fills in the traffic's `replayed` from its `arrivals`. */
bool load_arrivals(model_files *files, const service_model *model, model_traffic *traffic,
                   problem *why);

/* Says what was read, under "inputs" too, and warns of what may mislead. */
void describe_files(report *found, const model_files *files);

void free_files(model_files *files);

#endif
