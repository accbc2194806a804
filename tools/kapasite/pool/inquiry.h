/* What the four pool commands share: from options to plans, and from runs to a report. */
#ifndef COMMAND_POOL_INQUIRY_H
#define COMMAND_POOL_INQUIRY_H

#include "pool/outcome.h"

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
    "file:PATH "                                                                                   \
    "for measured times: one a line, a CSV column, or an export from JMeter, k6 or hey."

typedef struct inquiry {
    const pool_settings *settings;
    inputs files;
    timing chosen;
    plan *plans; /* one for each model */
    size_t count;
    crew hands;
    kk_study_options study;
    report found;
} inquiry;

typedef struct question {
    const char *title;
    effort cost;
    const pool_model *models;
    size_t model_count;
    /* Fills in the report's document, tables and conclusion. */
    bool (*answer)(inquiry *asked, const void *context, problem *why);
    const void *context;
} question;

bool inquire(const pool_settings *settings, const question *posed, problem *why);

/* Runs a plan, adds its figures to `record`, and its rows to the series if they are wanted. */
bool measure_pool(inquiry *asked, const plan *pool, const char *name, json_t *record, problem *why);

/* For a command about one pool: measure_pool() into the document, with its table and CSV row. */
bool measure_only_pool(inquiry *asked, problem *why);

bool require_workers(const pool_model *model, problem *why);

#endif
