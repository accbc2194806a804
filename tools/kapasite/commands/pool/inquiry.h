/* What the pool commands share: from options to a plan, and from runs to a report. */
#ifndef COMMAND_COMMANDS_POOL_INQUIRY_H
#define COMMAND_COMMANDS_POOL_INQUIRY_H

#include "commands/pool/outcome.h"
#include "report/output.h"

/* The first member of every pool command's settings. */
typedef struct pool_settings {
    pool_model model;
    timing_settings length;
    input_settings files;
    output_settings output;
} pool_settings;

/* Ends the option groups of every pool command. */
#define POOL_OPTION_GROUPS                                                                         \
    {"The pool", model_options, offsetof(pool_settings, model)},                                   \
        {"The runs", timing_options, offsetof(pool_settings, length)},                             \
        {"Latency files", input_options, offsetof(pool_settings, files)},                          \
        {"Output", output_options, offsetof(pool_settings, output)}, {                             \
        0                                                                                          \
    }

#define DURATION_HELP                                                                              \
    "\n\nA DURATION is 20ms, exp:20ms, uniform:5ms..40ms, lognormal:p50=20ms,p99=200ms, or "       \
    "file:PATH for measured times: one a line, a CSV column, an access log, or a load tester's "   \
    "export."

typedef struct inquiry {
    const pool_settings *settings;
    size_t model_count;
    inputs files;
    plan pool; /* of the model in hand: at first, the first */
    crew hands;
    kk_study_options study;
    report found;
} inquiry;

typedef struct question {
    const char *title;
    const pool_model *models;
    size_t model_count;
    /* Fills in the report's document, tables and conclusion. */
    bool (*answer)(inquiry *asked, const void *context, problem *why);
    const void *context;
} question;

bool inquire(const pool_settings *settings, const question *posed, problem *why);

/* Puts another model in hand. */
bool take_up(inquiry *asked, const pool_model *model, problem *why);

/* Runs the pool in hand. */
bool measure_pool(inquiry *asked, measurement *got, problem *why);

/* Adds a measurement of the pool in hand to `record`, and warns of its doubts. */
void record_pool(inquiry *asked, const measurement *got, const char *name, json_t *record);

/* If they are wanted, adds the rows of one run of the pool in hand to the series. `frame` is the
 * time that the charts span, in seconds, and `record` is that pool's. */
bool chart_pool(inquiry *asked, const json_t *record, const char *name, double frame, problem *why);

/* For a command about one pool: its document, tables, CSV row and series. */
bool present_pool(inquiry *asked, const measurement *got, problem *why);

/* The runs on which a search settled; zeros if it used a formula. */
typedef struct search_runs {
    uint64_t count, turns, warmup_turns;
} search_runs;

/* Measures and presents the pool in hand, as a search's answer. */
bool present_answer(inquiry *asked, search_runs runs, problem *why);

bool require_workers(const pool_model *model, problem *why);

#endif
