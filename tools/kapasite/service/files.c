#include "service/files.h"

#include "base/memory.h"
#include "latency/account.h"
#include "latency/arrivals.h"

#include <stdlib.h>
#include <string.h>

typedef struct log_file {
    char *path;
    arrival_times arrivals;
    struct log_file *next;
} log_file;

static char *path_of(const service_model *model, const model_time *time) {
    const char *source = model->source->path;
    const char *slash = strrchr(source, '/');
    span path = time->typed.path;
    bool is_beside = slash && time->line != COMMAND_LINE && path.data[0] != '/';
    return formatted("%.*s%.*s", is_beside ? (int)(slash - source) + 1 : 0, source, (int)path.size,
                     path.data);
}

static bool blame_file(const service_model *model, const model_time *time, problem *why) {
    return time->line != COMMAND_LINE && blame_line(model->source, time->line, why);
}

const latency_samples *loaded_samples(const model_files *files, const service_model *model,
                                      const model_time *time) {
    char *path = path_of(model, time);
    const json_t *place = json_object_get(files->places, path);
    free(path);
    return place ? &files->samples[json_integer_value(place)].samples : NULL;
}

bool load_samples(model_files *files, const service_model *model, const model_time *time,
                  problem *why) {
    if (loaded_samples(files, model, time)) {
        return true;
    }
    char *path = path_of(model, time);
    files->places = files->places ? files->places : json_object();
    json_object_set_new_nocheck(files->places, path, json_integer((json_int_t)files->sample_count));
    files->samples = reserve(files->samples, &files->sample_capacity, files->sample_count + 1,
                             sizeof *files->samples);
    sample_file *file = &files->samples[files->sample_count++];
    *file = (sample_file){.path = path};
    return protect_input(files->output, path, why) &&
           (read_latency_file(path, files->hints, &file->samples, why) ||
            blame_file(model, time, why));
}

bool load_arrivals(model_files *files, const service_model *model, model_traffic *traffic,
                   problem *why) {
    char *path = path_of(model, &traffic->arrivals);
    log_file **log = &files->logs;
    while (*log && strcmp((*log)->path, path) != 0) {
        log = &(*log)->next;
    }
    bool good = true;
    if (*log) {
        free(path);
    } else {
        *log = allocate(1, sizeof **log);
        (*log)->path = path;
        good = protect_input(files->output, path, why) &&
               (read_arrival_file(path, files->hints, &(*log)->arrivals, why) ||
                blame_file(model, &traffic->arrivals, why));
    }
    traffic->replayed = (replayed_requests){(*log)->arrivals.times, NULL, (*log)->arrivals.count};
    return good;
}

static void add_input(report *found, json_t *inputs, const char *path,
                      const file_account *account) {
    describe_file(found, path, account);
    json_array_append_new(inputs, file_record(path, account));
}

void describe_files(report *found, const model_files *files) {
    json_t *inputs = json_array();
    for (size_t i = 0; i < files->sample_count; i++) {
        add_input(found, inputs, files->samples[i].path, &files->samples[i].samples.account);
    }
    for (const log_file *log = files->logs; log; log = log->next) {
        add_input(found, inputs, log->path, &log->arrivals.account);
    }
    record_set(found->document, "inputs", inputs);
}

void free_files(model_files *files) {
    for (size_t i = 0; i < files->sample_count; i++) {
        free(files->samples[i].path);
        free_latencies(&files->samples[i].samples);
    }
    free(files->samples);
    json_decref(files->places);
    while (files->logs) {
        log_file *freed = files->logs;
        files->logs = freed->next;
        free(freed->path);
        free_arrivals(&freed->arrivals);
        free(freed);
    }
}
