/* A cache's figures over time. */
#ifndef COMMAND_COMMANDS_TTL_HISTORY_H
#define COMMAND_COMMANDS_TTL_HISTORY_H

#include "report/series.h"

#include <kapasite/replay.h>

extern const series_layout cache_series;

typedef struct history {
    struct snapshot *rows;
    size_t count, capacity;
} history;

/* Ends a row at the cache's time. A row that already ends there is brought up to date. */
void history_record(history *past, const kb_replay_stats *stats);

/* Merges the rows in pairs. Their count must be even. */
void history_halve(history *past);

void history_add_track(const history *past, const char *name, series *all);

#endif
