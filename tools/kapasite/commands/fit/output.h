/* The files of a fitted model, which never take the place of anything that a person wrote.
 *
 * The model's first line holds a checksum of the rest, by which a later fit knows that nobody has
 * changed it. Each file beside it is named after its own contents, so that it is never rewritten:
 * a copy of the model may still be using it. */
#ifndef COMMAND_COMMANDS_FIT_OUTPUT_H
#define COMMAND_COMMANDS_FIT_OUTPUT_H

#include "report/output.h"

/* All zeros, with the path, has no files yet. */
typedef struct model_output {
    const char *path;
    struct owned_file {
        char *path, *bytes;
    } * files; /* the model comes last */
    size_t count, capacity;
} model_output;

/* Before the work: refuses a path that cannot be written or, unless `is_forced`, that holds
 * anything but a fitted model as it was written. */
bool check_model_path(const char *path, bool is_forced, problem *why);

/* Likewise for --html, which is easily given in place of --output. */
bool check_page_path(const char *path, bool is_forced, problem *why);

/* Each takes over `bytes`. The first returns the file's name, as the model should give it. */
const char *add_data_file(model_output *output, const char *label, char *bytes);
void add_model_file(model_output *output, char *bytes);

bool write_model_output(const model_output *output, problem *why);
void free_model_output(model_output *output);

#endif
