/* The files that a fit or a check reads: logs, traces, Prometheus's metrics, or folders of those.
 */
#ifndef COMMAND_COMMANDS_FIT_SOURCES_H
#define COMMAND_COMMANDS_FIT_SOURCES_H

#include "read/requests/request.h"
#include "report/output.h"

#include <kapasite/fit.h>

enum {
    MOST_EXCLUDED_ROUTES = 64
};

typedef struct route_list {
    const char *patterns[MOST_EXCLUDED_ROUTES];
    size_t count;
} route_list;

/* The reader of --exclude. */
bool read_route(slice value, void *field, problem *why);

/* Returns false, with a problem, to stop. */
typedef bool (*fit_request_taker)(const kk_fit_request *taken, void *context, problem *why);

typedef struct source_reader {
    file_hints hints;
    kk_fit *fit;            /* gets the spans */
    fit_request_taker take; /* gets the requests of all other files */
    void *context;
    bool takes_metrics;
    optional_real covered; /* the time between scrapes that do not say */
    report *found;         /* gets each file's fact and doubts */

    /* What was read. */
    json_t *inputs;          /* a record of each, which the caller releases */
    double start_resolution; /* the coarsest */
    bool has_metrics;
    size_t replicas; /* that those name */
} source_reader;

/* Before the work: refuses a source that is missing, or that a report would overwrite. */
bool check_source(const char *path, const output_settings *output, problem *why);

bool read_sources(source_reader *reader, const char *const *paths, size_t count, problem *why);

#endif
