#include "commands/pool/inputs.h"

#include "base/memory.h"
#include "read/requests/account.h"
#include "read/requests/file_options.h"

#include <stdlib.h>

static bool read_column(slice value, void *field, problem *why) {
    slice name;
    slice column;
    bool is_qualified = slice_split(value, "=", &name, &column);
    size_t step = 0;
    while (step < STEPS && !(is_qualified && slice_is(name, step_names[step]))) {
        step++;
    }
    column = step < STEPS ? column : value;
    ((const char **)field)[step] = column.data;
    return column.size || MISUSE(why, "the column's name is empty");
}

const option_spec input_options[] = {
    {"column", "NAME", read_column, offsetof(input_settings, columns),
     "the column, key or metric to read, by name or number; repeatable, as work=NAME or call=NAME "
     "for that option's file alone"},
    COMMON_FILE_OPTIONS(offsetof(input_settings, hints)),
    {0},
};

const input_file *inputs_find(const inputs *loaded, step_name step, const distribution *wanted) {
    for (size_t i = 0; wanted->path.size && i < loaded->count; i++) {
        if (loaded->files[i].step == step &&
            slice_equals(slice_of(loaded->files[i].path), wanted->path)) {
            return &loaded->files[i];
        }
    }
    return NULL;
}

static bool load_file(inputs *loaded, step_name step, const distribution *wanted,
                      const input_settings *settings, const output_settings *output, problem *why) {
    if (!wanted->path.size || inputs_find(loaded, step, wanted)) {
        return true;
    }
    loaded->files =
        reserve(loaded->files, &loaded->capacity, loaded->count + 1, sizeof(input_file));
    input_file *file = &loaded->files[loaded->count++];
    *file = (input_file){.step = step, .path = slice_copy(wanted->path)};
    if (!protect_input(output, file->path, why)) {
        return false;
    }
    file_hints hints = settings->hints;
    hints.column = settings->columns[settings->columns[step] ? step : STEPS];
    return read_latency_file(file->path, &hints, &file->samples, why);
}

/* A file that is missing is refused before time is spent on another. */
static bool expect_file(const distribution *wanted, size_t *count, problem *why) {
    if (!wanted->path.size) {
        return true;
    }
    char *path = slice_copy(wanted->path);
    bool is_there = check_input(path, why);
    free(path);
    ++*count;
    return is_there;
}

bool inputs_load(inputs *loaded, const pool_model *model, const input_settings *settings,
                 const output_settings *output, problem *why) {
    input_settings shared = *settings;
    size_t files = loaded->count;
    bool good = true;
    for (step_name step = 0; good && step < STEPS; step++) {
        good = expect_file(&model->steps[step], &files, why);
    }
    for (size_t i = 0; good && i < model->planned.count; i++) {
        good = expect_file(&model->planned.changes[i].call, &files, why);
    }
    shared.hints.is_shared |= files > 1;
    for (step_name step = 0; good && step < STEPS; step++) {
        good = load_file(loaded, step, &model->steps[step], &shared, output, why);
    }
    for (size_t i = 0; good && i < model->planned.count; i++) {
        good = load_file(loaded, STEP_CALL, &model->planned.changes[i].call, &shared, output, why);
    }
    return good;
}

void inputs_free(inputs *loaded) {
    for (size_t i = 0; i < loaded->count; i++) {
        free(loaded->files[i].path);
        free_latencies(&loaded->files[i].samples);
    }
    free(loaded->files);
}

double mean_time(const inputs *loaded, step_name step, const distribution *of) {
    const input_file *file = inputs_find(loaded, step, of);
    return file ? file->samples.mean : of->seconds.mean + (of->seconds.low + of->seconds.high) / 2;
}

void describe_inputs(report *found, const inputs *loaded) {
    for (size_t i = 0; i < loaded->count; i++) {
        describe_file(found, loaded->files[i].path, &loaded->files[i].samples.account);
    }
}

void record_inputs(json_t *record, const inputs *loaded, const pool_model *model) {
    json_t *by_step = json_object();
    for (step_name step = 0; step < STEPS; step++) {
        const input_file *file = inputs_find(loaded, step, &model->steps[step]);
        if (file) {
            record_set(by_step, step_names[step], file_record(file->path, &file->samples.account));
        }
    }
    record_set(record, "inputs", by_step);
}
