/* A question that is being answered. A **question** is a file here. A **family** is what differs
 * between a pool and a service: where its model comes from, its own JSON keys, tables and series,
 * and the names of its limits. */
#ifndef COMMAND_COMMANDS_STUDY_STUDY_H
#define COMMAND_COMMANDS_STUDY_STUDY_H

#include "commands/study/scenario.h"
#include "commands/study/target.h"
#include "commands/study/vary.h"
#include "report/output.h"

/* The first member of the settings of each such command. */
typedef struct study_settings {
    goal_settings goal;
    variations varied;
    timing_settings length;
    output_settings output;
} study_settings;

typedef struct study study;

typedef struct question {
    enum kk_study_question asked;
    bool compares;
    /* Adds its own keys to the record of a scenario, before all others. May be NULL. */
    void (*record)(study *running, scenario *one);
    /* Adds its own tables, and the conclusion. */
    void (*conclude)(study *running);
} question;

extern const question run_question, diagnose_question, size_question, capacity_question,
    compare_question;

/* A family has one scenario's model in hand at a time. The calls after `load` are about that one.
 */
typedef struct family {
    const char *noun;
    bool (*load)(study *running, size_t index, timing *chosen, problem *why);
    /* Sets the scenario's result, reads it, and gives the model in hand any answer of a search. */
    bool (*ask)(study *running, scenario *one, problem *why);
    void (*record)(study *running, scenario *one);
    /* Its facts and tables, and for a single scenario its CSV rows. */
    void (*show)(study *running);
    /* Adds one run's rows to the series. `length` has that run's. */
    bool (*chart)(study *running, size_t index, timing length, double row_seconds, problem *why);
    /* Measures it against the targets, with `factor` times its traffic. */
    kapasite_status (*measure)(study *running, double factor, const kk_study_options *options,
                               kk_service_report **out);

    /* Sentences that start with a space: where a run's time goes, and a diagnosis's cause. */
    void (*say_use)(report *found, const scenario *one);
    void (*say_cause)(report *found, const scenario *one);
    /* "the workers of db": the limit that the findings blame. The caller frees it. */
    char *(*limit_in_words)(const scenario *one);
    bool names_its_parts; /* in sentences and keys */
} family;

/* The first member of a family's own state. */
struct study {
    const study_settings *settings;
    const family *kind;
    const question *posed;
    report found;

    /* Each source of a model is run with each combination of --vary. */
    const char *const *source_names; /* if there are several */
    size_t source_count;
    scenario *scenarios;
    size_t count;

    /* For sizing: the pools, and a kk_sized_setting for each. */
    uint32_t sized_pools[KK_MAX_PARTS], sized_settings[KK_MAX_PARTS];
    size_t sized_count;
    uint64_t spare;
    double cost; /* of the answer, for a month */

    /* For capacity: the clients at it, if the model has one such number; and whether the user gave
     * no traffic to be a multiple of. */
    uint64_t clients;
    bool has_no_traffic;

    thread_pool threads;
    kk_study_options options;
};

#endif
