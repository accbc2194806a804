/* The library's estimates as a record in real units, with their intervals under "ci95". */
#ifndef COMMAND_COMMANDS_STUDY_FIGURES_H
#define COMMAND_COMMANDS_STUDY_FIGURES_H

#include "commands/study/timing.h"

#include <kapasite/pool_replication.h>

/* Figures that would mislead, and are null instead. */
typedef struct blanks {
    bool times;       /* behind a growing queue, they only tell how long the run was */
    bool utilization; /* unlimited workers have no share held */
} blanks;

/* From throughput_per_s to slot_utilization, with cut_short and requests. */
void record_estimates(json_t *record, const kk_pool_estimates *estimates, blanks left_out,
                      const timing *chosen);

/* Each sets one figure with its interval, or nulls for a NULL estimate. */
void record_time(json_t *record, const char *path, const kk_interval *turns,
                 const timing *chosen); /* in milliseconds */
void record_seconds(json_t *record, const char *path, const kk_interval *turns,
                    const timing *chosen);
void record_rate(json_t *record, const char *path, const kk_interval *per_turn,
                 const timing *chosen);
void record_share(json_t *record, const char *path, const kk_interval *share, const timing *chosen);

/* After all that they are about. */
void put_intervals_last(json_t *record);

#endif
