/* What a measurement concluded: as keys of the scenario's record, a table, warnings and sentences.
 */
#ifndef COMMAND_COMMANDS_STUDY_FINDINGS_H
#define COMMAND_COMMANDS_STUDY_FINDINGS_H

#include "commands/study/figures.h"
#include "commands/study/scenario.h"

void record_findings(scenario *one);

/* As a share, with the digits that tell 100.5% from 100%. */
shown show_load(double load);

/* A warning for each doubt. With a goal, the runs were only meant to settle that. */
void warn_of_findings(report *found, const scenario *one, bool has_goal);

/* The fact that says how long the runs were. */
void describe_runs(report *found, const scenario *scenarios, size_t count);

/* With a schedule: a table of the recovery and the worst spell, and its band on the charts. */
void report_recovery(report *found, const scenario *one);

/* Starts a conclusion: whether the `noun` deadlocks, is overloaded, falls behind or keeps up. */
void say_how_it_fares(report *found, const scenario *one, const char *noun);

/* These go on with one, and may say nothing. The second adds starvation and doubts to the first. */
void say_recovery(report *found, const scenario *one);
void say_findings(report *found, const scenario *one);

/* Ends a sentence about a monthly cost, which under an autoscaler is that of the span simulated. */
void say_span_of_cost(report *found, const scenario *one);

#endif
