/* What a measurement concluded: as a record in real units, a table, warnings and sentences. */
#ifndef COMMAND_COMMANDS_STUDY_FINDINGS_H
#define COMMAND_COMMANDS_STUDY_FINDINGS_H

#include "commands/study/timing.h"

#include <kapasite/pool_findings.h>

/* Sets steady, keeps_up, load, over_capacity, starved, recovery, recovery_s, worst_spell,
 * resampled, doubts, runs, duration_s and warmup_s. `chosen` has adopted the length. */
void record_findings(json_t *record, const kk_findings *findings, const timing *chosen);

/* Adds the names of bits of kk_doubt to the record's "doubts". */
void record_doubts(json_t *record, uint32_t doubts);

bool is_steady(const json_t *record);
bool is_deadlocked(const json_t *record);
bool keeps_up(const json_t *record);
bool fails_too_many(const json_t *record); /* to keep up */
bool has_schedule(const json_t *record);

/* As a share, with the digits that tell 100.5% from 100%. */
shown show_load(double load);

/* A warning for each doubt, and for what a small sample leaves open. `name` is "the pool", or a
 * scenario's. */
void warn_of_findings(report *found, const char *name, const kk_findings *findings,
                      const timing *chosen);

/* With a schedule: a table of the recovery and the worst spell, and its band on the charts. */
void report_recovery(report *found, json_t *record);

/* Adds any sentences on recovery and the worst spell to a conclusion. Each starts with a space. */
void say_recovery(report *found, const json_t *record);

/* Likewise, with those on starvation and doubts. */
void say_findings(report *found, const json_t *record);

#endif
