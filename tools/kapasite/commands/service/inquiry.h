/* What the commands about a model share: from a file to a plan, and from a study to a report. */
#ifndef COMMAND_COMMANDS_SERVICE_INQUIRY_H
#define COMMAND_COMMANDS_SERVICE_INQUIRY_H

#include "commands/service/timeline.h"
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
    setting_list sets;
    timing_settings length;
    file_hints files;
    output_settings output;
} service_settings;

/* Ends the option groups of such a command. */
#define SERVICE_OPTION_GROUPS                                                                      \
    {"The model", set_options, offsetof(service_settings, sets)},                                  \
        {"The runs", timing_options, offsetof(service_settings, length)},                          \
        {"Measurement files", file_options, offsetof(service_settings, files)},                    \
        {"Output", output_options, offsetof(service_settings, output)}, {                          \
        0                                                                                          \
    }

#define MODEL_HELP                                                                                 \
    "\n\nA MODEL is a YAML file of pools, caches, operations, traffic and changes. An operation "  \
    "holds a worker of its pool through its steps: work, wait, call, parallel, one-of and cache. " \
    "The manual's page model-file.md lists every field."

typedef struct service_inquiry {
    const service_settings *settings;
    document source;
    model_files files;
    service_plan plan;
    crew hands;
    kk_study_options study;
    kk_service_report *result; /* for the answer's study; destroyed with the inquiry */
    report found;
    timeline rows;
    bool has_dropped_changes;
    bool is_traffic_unused;
} service_inquiry;

/* Fills in the report's document, tables and conclusion. */
typedef bool (*service_answer)(service_inquiry *asked, problem *why);

/* Reads the model at `path`, calls `answer` and delivers the report. */
bool inquire_of_model(const service_settings *settings, const char *path, const char *title,
                      service_answer answer, problem *why);

/* The file, with --set and then `more` settings. */
bool prepare_scenario(service_inquiry *asked, const setting *more, size_t count, service_plan *plan,
                      problem *why);

static inline bool prepare_plan(service_inquiry *asked, service_plan *plan, problem *why) {
    return prepare_scenario(asked, NULL, 0, plan, why);
}

#endif
