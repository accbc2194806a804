#include "read/model_file/files.h"

#include "base/memory.h"
#include "read/model_file/routes.h"
#include "read/requests/account.h"
#include "read/requests/arrivals.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_FILES_LISTED = 3
};

typedef struct log_file {
    char *path;
    router routes;
    bool has_mix; /* which takes the requests that fit no route */
    char *first_stray;
    size_t strays; /* requests that nothing takes */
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

/* Where a model replays a log, --log-format is about that. */
static file_hints hints_for_samples(file_hints hints, const service_model *model) {
    for (uint32_t id = 1; id <= model->parts[KK_PART_TRAFFIC].count; id++) {
        if (is_given(&part_of(model, KK_PART_TRAFFIC, id)->traffic.arrivals)) {
            hints.log_format = NULL;
        }
    }
    return hints;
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
    file_hints hints = hints_for_samples(*files->hints, model);
    return protect_input(files->output, path, why) &&
           (read_latency_file(path, &hints, &file->samples, why) || blame_file(model, time, why));
}

static bool find_operation(const request *logged, void *context, uint32_t *operation) {
    log_file *log = context;
    *operation = operation_for(&log->routes, logged);
    if (*operation || log->has_mix) {
        return true;
    }
    if (log->strays++ == 0) {
        log->first_stray = logged->name.size ? formatted("'%.*s'", EXCERPT(logged->name))
                                             : formatted("one with no name");
    }
    return false;
}

static bool read_log(const model_files *files, log_file *log, problem *why) {
    if (!read_arrival_file(log->path, files->hints, find_operation, log, &log->arrivals, why)) {
        return false;
    }
    if (log->strays) {
        account_doubt(&log->arrivals.account,
                      "left out %s that no operation's name or 'routes' fits, such as %s",
                      show_counted((double)log->strays, "request").text, log->first_stray);
    }
    return log->arrivals.count ||
           FAIL(why,
                "%s: no operation's name fits its requests, such as %s; give the operations "
                "'routes', or the traffic a 'call' or a 'mix'",
                log->path, log->first_stray);
}

static void free_log(log_file *log) {
    free(log->path);
    free(log->first_stray);
    free_router(&log->routes);
    free_arrivals(&log->arrivals);
    free(log);
}

static bool is_same_log(const log_file *one, const log_file *other) {
    return strcmp(one->path, other->path) == 0 && one->has_mix == other->has_mix &&
           json_equal(one->routes.patterns, other->routes.patterns);
}

bool load_arrivals(model_files *files, const service_model *model, model_traffic *traffic,
                   problem *why) {
    log_file *wanted = allocate(1, sizeof *wanted);
    *wanted = (log_file){.path = path_of(model, &traffic->arrivals),
                         .routes = router_for(model, traffic->mix.count == 0),
                         .has_mix = traffic->mix.count > 0};
    log_file **log = &files->logs;
    while (*log && !is_same_log(*log, wanted)) {
        log = &(*log)->next;
    }
    bool good = true;
    if (*log) {
        free_log(wanted);
    } else {
        *log = wanted;
        good = protect_input(files->output, wanted->path, why) &&
               (read_log(files, wanted, why) || blame_file(model, &traffic->arrivals, why));
    }
    const arrival_times *read = &(*log)->arrivals;
    traffic->replayed = (replayed_requests){read->times, read->kinds, read->count};
    return good;
}

/* A fitted model has a file for each step, too many to list. */
static void describe_samples(report *found, const model_files *files) {
    const sample_file *smallest = files->samples;
    size_t too_small = 0;
    double total = 0;
    for (const sample_file *file = files->samples; file < files->samples + files->sample_count;
         file++) {
        const file_account *account = &file->samples.account;
        if (files->sample_count <= MOST_FILES_LISTED) {
            state_file(found, file->path, account);
        }
        warn_of_figures(found, file->path, account);
        warn_of_reading(found, file->path, account);
        if (has_few_samples(account) &&
            (!too_small++ || account->requests < smallest->samples.account.requests)) {
            smallest = file;
        }
        total += account->requests;
    }
    if (files->sample_count > MOST_FILES_LISTED) {
        report_fact(found, "Files", "%s in %zu files", show_counted(total, "sample").text,
                    files->sample_count);
    }
    warn_of_few_samples(found, smallest->path, &smallest->samples.account, too_small - 1);
}

void describe_files(report *found, const model_files *files) {
    json_t *inputs = json_array();
    if (files->sample_count) {
        describe_samples(found, files);
    }
    for (size_t i = 0; i < files->sample_count; i++) {
        json_array_append_new(
            inputs, file_record(files->samples[i].path, &files->samples[i].samples.account));
    }
    for (const log_file *log = files->logs; log; log = log->next) {
        describe_file(found, log->path, &log->arrivals.account);
        json_array_append_new(inputs, file_record(log->path, &log->arrivals.account));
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
        free_log(freed);
    }
}
