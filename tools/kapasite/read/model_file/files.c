#include "read/model_file/files.h"

#include "base/memory.h"
#include "read/model_file/recordings.h"
#include "read/requests/account.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_FILES_LISTED = 1
};

typedef struct log_file {
    char *path;
    char *routing; /* all that decides a request's operation, as text */
    kk_router *router;
    bool has_mix; /* which takes the requests that fit no route */
    char *first_stray;
    size_t strays; /* requests that nothing takes */
    arrival_times arrivals;
    struct log_file *next;
} log_file;

typedef struct rate_file {
    char *path;
    rate_series series;
    struct rate_file *next;
} rate_file;

static char *path_of(const node *at, slice path) {
    const char *model = at->home->path;
    const char *slash = model && path.data[0] != '/' ? strrchr(model, '/') : NULL;
    return formatted("%.*s%.*s", slash ? (int)(slash - model) + 1 : 0, slash ? model : "",
                     (int)path.size, path.data);
}

bool expect_file(model_files *files, const node *at, slice path, problem *why) {
    char *whole = path_of(at, path);
    bool is_there = check_input(whole, why) || blame_node(at, why);
    free(whole);
    files->expected++;
    return is_there;
}

file_hints hints_for_file(const model_files *files) {
    file_hints hints = *files->hints;
    hints.is_shared |= files->expected > 1;
    return hints;
}

const latency_samples *load_samples(model_files *files, const node *at, slice path,
                                    bool is_beside_log, problem *why) {
    char *whole = path_of(at, path);
    const json_t *place = json_object_get(files->places, whole);
    if (place) {
        free(whole);
        return &files->samples[json_integer_value(place)].samples;
    }
    files->places = files->places ? files->places : json_object();
    json_object_set_new_nocheck(files->places, whole,
                                json_integer((json_int_t)files->sample_count));
    files->samples = reserve(files->samples, &files->sample_capacity, files->sample_count + 1,
                             sizeof *files->samples);
    sample_file *file = &files->samples[files->sample_count++];
    *file = (sample_file){.path = whole};
    file_hints hints = hints_for_file(files);
    hints.log_format = is_beside_log ? NULL : hints.log_format;
    bool good = protect_input(files->output, whole, why) &&
                (read_latency_file(whole, &hints, &file->samples, why) || blame_node(at, why));
    return good ? &file->samples : NULL;
}

static bool find_operation(const request *logged, void *context, uint32_t *operation) {
    log_file *log = context;
    *operation = operation_for(log->router, logged->method, logged->name);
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
    file_hints hints = hints_for_file(files);
    if (!read_arrival_file(log->path, &hints, find_operation, log, &log->arrivals, why)) {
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
    free(log->routing);
    kk_router_destroy(log->router);
    free_arrivals(&log->arrivals);
    free(log);
}

/* Two scenarios with the same routes, and the same calls between operations, share a reading. */
static char *routing_of(const kk_service *model, bool has_mix) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = or_exit(open_memstream(&text, &size));
    fprintf(out, "%d", has_mix);
    for (uint32_t id = 1; id <= kk_service_count(model, KK_PART_OPERATION); id++) {
        fprintf(out, "\n%s", kk_service_name(model, KK_PART_OPERATION, id));
        for (uint64_t i = 0; kk_service_route(model, id, i); i++) {
            fprintf(out, "\t%s", kk_service_route(model, id, i));
        }
        for (uint32_t step = 0; (step = kk_service_next_step(model, id, step));) {
            fprintf(out, "\t%u", step_of(model, step).operation);
        }
    }
    fclose(out);
    return or_exit(text);
}

const arrival_times *load_arrivals(model_files *files, const kk_service *model, uint32_t traffic,
                                   const node *at, problem *why) {
    log_file *wanted = allocate(1, sizeof *wanted);
    wanted->path = path_of(at, slice_after(at->text, strlen("file:")));
    wanted->has_mix = traffic_of(model, traffic).mix_count > 0;
    wanted->routing = routing_of(model, wanted->has_mix);
    log_file **log = &files->logs;
    for (; *log; log = &(*log)->next) {
        if (strcmp((*log)->path, wanted->path) == 0 &&
            strcmp((*log)->routing, wanted->routing) == 0) {
            free_log(wanted);
            return &(*log)->arrivals;
        }
    }
    *log = wanted;
    succeeded(kk_router_create(model, wanted->has_mix ? 0 : KK_ROUTER_BY_NAME, &wanted->router));
    bool good = protect_input(files->output, wanted->path, why) &&
                (read_log(files, wanted, why) || blame_node(at, why));
    return good ? &wanted->arrivals : NULL;
}

const rate_series *load_rates(model_files *files, const node *at, problem *why) {
    char *path = path_of(at, slice_after(at->text, strlen("file:")));
    rate_file **file = &files->rates;
    for (; *file; file = &(*file)->next) {
        if (strcmp((*file)->path, path) == 0) {
            free(path);
            return &(*file)->series;
        }
    }
    *file = allocate(1, sizeof **file);
    (*file)->path = path;
    file_hints hints = hints_for_file(files);
    bool good = protect_input(files->output, path, why) &&
                (read_rate_file(path, &hints, &(*file)->series, why) || blame_node(at, why));
    return good ? &(*file)->series : NULL;
}

bool load_recording(const model_files *files, kk_service *model, uint32_t operation, const node *at,
                    problem *why) {
    char *path = path_of(at, slice_after(at->text, strlen("file:")));
    bool good = protect_input(files->output, path, why) &&
                (read_recording_file(path, model, operation, why) || blame_node(at, why));
    free(path);
    return good;
}

void keep_doubt(model_files *files, const node *doubt) {
    char *text = printable(doubt->text);
    files->doubts = files->doubts ? files->doubts : json_object();
    json_object_set_new(files->doubts, text, json_true());
    free(text);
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
    for (void *at = json_object_iter(files->doubts); at;
         at = json_object_iter_next(files->doubts, at)) {
        report_warn(found, "the model has a doubt: %s", json_object_iter_key(at));
    }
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
    for (const rate_file *file = files->rates; file; file = file->next) {
        describe_file(found, file->path, &file->series.account);
        json_array_append_new(inputs, file_record(file->path, &file->series.account));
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
    json_decref(files->doubts);
    while (files->rates) {
        rate_file *freed = files->rates;
        files->rates = freed->next;
        free(freed->path);
        free_rate_series(&freed->series);
        free(freed);
    }
    while (files->logs) {
        log_file *freed = files->logs;
        files->logs = freed->next;
        free_log(freed);
    }
}
