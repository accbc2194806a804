/* The files that a model names, each read once for all its scenarios. */
#ifndef COMMAND_READ_MODEL_FILE_FILES_H
#define COMMAND_READ_MODEL_FILE_FILES_H

#include "read/model_file/document.h"
#include "read/model_file/parts.h"
#include "read/requests/arrivals.h"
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
    struct rate_file *rates;
    size_t expected; /* with more than one, an option need not apply to each */
    json_t *doubts;  /* each is a key */
} model_files;

/* Call it for each file before the first is loaded, so that a missing one is refused at once. */
bool expect_file(model_files *files, const node *at, slice path, problem *why);

/* The user's options, for one of those files. */
file_hints hints_for_file(const model_files *files);

/* Each gives NULL on failure, and its result lasts until the next load. A path in the model is
 * taken from the model's folder, and one in a setting as it stands.
 *
 * With `is_beside_log` the model also replays a log, and --log-format is about that. */
const latency_samples *load_samples(model_files *files, const node *at, slice path,
                                    bool is_beside_log, problem *why);

/* The log that `at` names, with each request's operation for its kind. */
const arrival_times *load_arrivals(model_files *files, const kk_service *model, uint32_t traffic,
                                   const node *at, problem *why);

/* The rates over time that `at` names. */
const rate_series *load_rates(model_files *files, const node *at, problem *why);

/* Gives an operation the recording that `at` names. */
bool load_recording(const model_files *files, kk_service *model, uint32_t operation, const node *at,
                    problem *why);

/* Keeps a doubt that the model's file states, unless it has it already. */
void keep_doubt(model_files *files, const node *doubt);

/* Says what was read, under "inputs" too, and warns of what may mislead. */
void describe_files(report *found, const model_files *files);

void free_files(model_files *files);

#endif
