/* Where a report goes. A file appears whole or not at all, and never in place of an input. */
#ifndef COMMAND_REPORT_OUTPUT_H
#define COMMAND_REPORT_OUTPUT_H

#include "cli/values.h"
#include "report/report.h"

typedef enum output_format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
    FORMAT_MARKDOWN
} output_format;

typedef struct output_settings {
    output_format format;
    const char *series_path, *html_path; /* NULL for none; "-" for standard output */
    optional_real interval;
} output_settings;

extern const option_spec output_options[];
extern const option_spec page_options[]; /* for a report with no figures over time */

static inline bool wants_series(const output_settings *output) {
    return output->series_path || output->html_path;
}

/* Before the work: finds a path that cannot be written, or that is named twice. */
bool check_destinations(const output_settings *output, problem *why);

/* Refuses to go on if a report would overwrite `input`, which is a path or "-". */
bool protect_input(const output_settings *output, const char *input, problem *why);

/* The tests behind those two. A `path`, `one` or `other` may be NULL. */
bool check_writable(const char *path, problem *why);
bool are_one_place(const char *one, const char *other);
bool would_overwrite(const char *path, const char *input);

typedef struct whole_file {
    const char *path;
    slice bytes;
} whole_file;

/* For files that are no report. None is replaced until all have been written. */
bool write_whole(const whole_file *files, size_t count, problem *why);

bool deliver(const output_settings *output, const report *found, problem *why);

#endif
