/* The latency files that a command's distributions name, each read once. */
#ifndef COMMAND_COMMANDS_POOL_INPUTS_H
#define COMMAND_COMMANDS_POOL_INPUTS_H

#include "commands/pool/model.h"
#include "read/requests/samples.h"
#include "report/output.h"

typedef struct input_settings {
    const char *columns[STEPS + 1]; /* for each step's files, then for all of them */
    file_hints hints;
} input_settings;

extern const option_spec input_options[];

typedef struct input_file {
    step_name step;
    char *path;
    latency_samples samples;
} input_file;

typedef struct inputs {
    input_file *files;
    size_t count, capacity;
} inputs;

/* Reads the files of `model` that are not yet read. */
bool inputs_load(inputs *loaded, const pool_model *model, const input_settings *settings,
                 const output_settings *output, problem *why);
void inputs_free(inputs *loaded);

/* NULL unless the distribution is a file that has been read. */
const input_file *inputs_find(const inputs *loaded, step_name step, const distribution *wanted);

/* In seconds. */
double mean_time(const inputs *loaded, step_name step, const distribution *of);

/* Says what was read from each file, and warns of what may mislead. */
void describe_inputs(report *found, const inputs *loaded);
void record_inputs(json_t *record, const inputs *loaded, const pool_model *model);

#endif
