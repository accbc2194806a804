/* A study of model files: from the files and --set to the model in hand, and from that to a result.
 */
#ifndef COMMAND_COMMANDS_SERVICE_SOURCE_H
#define COMMAND_COMMANDS_SERVICE_SOURCE_H

#include "commands/service/timeline.h"
#include "commands/study/flow.h"
#include "read/requests/file_options.h"

enum {
    MOST_SETTINGS = 1000
};

typedef struct setting_list {
    setting items[MOST_SETTINGS];
    size_t count;
} setting_list;

extern const option_spec set_options[];

/* The first member of the settings of every command about a model. */
typedef struct service_settings {
    study_settings study;
    setting_list sets;
    file_hints files;
    operand_list paths; /* compare's */
    setting_list sized; /* size's, as is the next. Each is a list of names. */
    optional_count spare;
} service_settings;

/* Ends the option groups of such a command. */
#define SERVICE_OPTION_GROUPS                                                                      \
    {"The model", set_options, offsetof(service_settings, sets)},                                  \
        {"The runs", timing_options, offsetof(service_settings, study.length)},                    \
        {"Measurement files", file_options, offsetof(service_settings, files)},                    \
        {"Output", output_options, offsetof(service_settings, study.output)}, {                    \
        0                                                                                          \
    }

#define MODEL_HELP                                                                                 \
    "\n\nA MODEL is a YAML file of pools, caches, operations, traffic and changes. An operation "  \
    "holds a worker of its pool through its steps: work, wait, call, parallel, one-of and cache. " \
    "The manual's page model-file.md lists every field."

typedef struct service_study {
    study base;
    const service_settings *settings;
    document *sources;
    model_files files;
    service_plan plan; /* of the model in hand */
    timeline rows;
    bool has_dropped_changes;
    bool is_traffic_unused;
} service_study;

/* Puts a scenario's model in hand: its file, with --set and then --vary. */
bool load_service(service_study *own, size_t index, problem *why);

/* Reads the model files, and delivers the report that `answer` fills in. Where `posed` is not NULL,
 * that is answer_question(). */
typedef bool (*service_answer)(service_study *own, problem *why);
bool study_models(const service_settings *settings, const char *path, const char *title,
                  const question *posed, service_answer answer, problem *why);

#endif
