/* One run of a pool, row by row. */
#ifndef COMMAND_COMMANDS_POOL_TIMELINE_H
#define COMMAND_COMMANDS_POOL_TIMELINE_H

#include "commands/study/timing.h"

#include <kapasite/pool_config.h>
#include <kapasite/status.h>

extern const series_layout pool_series;

/* Adds the first run's rows as a track. A run that ends at the backlog's cap is no failure. */
kapasite_status add_timeline(series *all, const char *name, const kk_pool_config *config,
                             const timing *chosen, double row_seconds);

#endif
