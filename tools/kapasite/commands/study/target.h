/* What must be achieved, as typed: 'p99<250ms', 'wait-mean<=10ms' or 'item.p99<300ms'. */
#ifndef COMMAND_COMMANDS_STUDY_TARGET_H
#define COMMAND_COMMANDS_STUDY_TARGET_H

#include "commands/study/timing.h"

#include <kapasite/service_study.h>

typedef struct target {
    slice text, measured; /* "item.wait-p99<10ms" and "item.wait-p99" */
    slice subject;        /* "item"; empty for all traffic */
    enum kk_measure measure;
    double quantile; /* 0 for the mean */
    double seconds;
    bool is_inclusive;
} target;

enum {
    MOST_TARGETS = 1000,
    USUAL_WINDOW_SECONDS = 300
};

typedef struct goal_settings {
    target targets[MOST_TARGETS];
    size_t count;
    optional_real max_failed, window;
    optional_count max_workers;
    bool is_strict;
} goal_settings;

/* Option readers: the first two into a goal_settings, and the others into their own fields. */
bool read_only_target(slice value, void *field, problem *why);
bool read_another_target(slice value, void *field, problem *why);
bool read_max_failed(slice value, void *field, problem *why);
bool read_max_workers(slice value, void *field, problem *why);

/* The options that follow a family's own --target. */
#define GOAL_OPTIONS                                                                               \
    {"max-failed", "SHARE", read_max_failed, offsetof(goal_settings, max_failed),                  \
     "the requests that may fail, which then do not count as slow (default: 1%, and they do)"},    \
        {"window", "TIME", read_positive_time, offsetof(goal_settings, window),                    \
         "with changes or a rate that varies, a target must hold in every stretch this long "      \
         "(default: 5m, or all of a --duration)"},                                                 \
    {                                                                                              \
        "strict", NULL, read_switch, offsetof(goal_settings, is_strict),                           \
            "exit with status 3 unless the targets are met"                                        \
    }

bool check_goal(const goal_settings *goal, bool needs_target, const char *noun, problem *why);

/* Its part is left as the whole. */
kk_service_target target_in_turns(const goal_settings *goal, size_t index, const timing *chosen);

#endif
