/* One run of a service, row by row: the whole service's columns, and then a few for each part. */
#ifndef COMMAND_COMMANDS_SERVICE_TIMELINE_H
#define COMMAND_COMMANDS_SERVICE_TIMELINE_H

#include "commands/service/plan.h"
#include "commands/study/scenario.h"

enum {
    TIMELINE_CHARTS = 10
};

/* The layout of a model's series, which starts as zeros. */
typedef struct timeline {
    const scenario *parts; /* whose parts have columns; another model's are found by their names */
    series_layout layout;
    char **columns;
    chart charts[TIMELINE_CHARTS + 1];
} timeline;

/* Adds the first run's rows to the series as a track. `plan` has that run's length. A run
 * that ends early is no failure. */
bool add_track(timeline *rows, series *all, const char *name, const service_plan *plan,
               double row_seconds, problem *why);

/* After the last track: picks the lines to draw, and marks the changes. */
void choose_charts(timeline *rows, series *all, const kk_service *model);

void free_timeline(timeline *rows);

#endif
