/* How long to simulate, how often, and how finely. What the options leave open, the library
 * chooses. */
#ifndef COMMAND_COMMANDS_STUDY_TIMING_H
#define COMMAND_COMMANDS_STUDY_TIMING_H

#include "cli/values.h"
#include "commands/study/threads.h"
#include "report/report.h"

typedef struct timing_settings {
    optional_real duration, warmup, effort;
    optional_count runs, seed, jobs;
} timing_settings;

extern const option_spec timing_options[];

typedef struct timing {
    double seconds, warmup_seconds; /* 0 where the library has yet to choose */
    double turns_per_second;
    uint64_t runs, seed;
} timing;

/* What a model asks of the clock. */
typedef struct pace {
    double shortest_step; /* the least mean of a duration that takes any time, in seconds */
    double rate;          /* about how many requests a second */
    double last_change;   /* when the schedule ends, in seconds */
} pace;

bool choose_timing(const timing_settings *settings, pace model, timing *chosen, problem *why);

/* Whole turns stay whole, despite the rounding of decimal seconds. */
double turns_in(const timing *chosen, double seconds);
uint64_t whole_turns(const timing *chosen, double seconds);

/* Asks the library to choose what was not given. They borrow `threads`. */
kk_study_options study_options(const timing_settings *settings, thread_pool *threads);

bool study_succeeded(kapasite_status status, problem *why);

#endif
