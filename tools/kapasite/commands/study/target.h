/* What must be achieved, as typed: 'p99<250ms', 'wait-mean<=10ms' or 'item.p99<300ms'. */
#ifndef COMMAND_COMMANDS_STUDY_TARGET_H
#define COMMAND_COMMANDS_STUDY_TARGET_H

#include "commands/study/timing.h"

#include <kapasite/pool_sizing.h>

typedef struct target {
    span text, statistic; /* "item.wait-p99<10ms" and "p99" */
    span subject;         /* "item"; empty for all traffic */
    enum kk_measure measure;
    double quantile; /* 0 for the mean */
    double seconds;
    bool is_inclusive;
} target;

/* Option readers: into a target, an optional_real and an optional_count. */
bool read_target(span value, void *field, problem *why);
bool read_max_failed(span value, void *field, problem *why);
bool read_max_workers(span value, void *field, problem *why);

kk_pool_target target_in_turns(const target *goal, optional_real max_failed,
                               optional_count max_workers, const timing *chosen);

/* "p99 latency" */
shown show_measure(const target *goal);

/* Whether a pool that misses a target, by these bits of kk_miss, has a time to show. */
static inline bool has_time(uint32_t misses) {
    return misses && !(misses & (KK_MISS_OVERLOADED | KK_MISS_NO_REQUESTS));
}

/* What follows a subject such as "One fewer", by the bits of kk_miss: "gives 271 ms". */
shown show_miss(uint32_t misses, double milliseconds, double failed_share);

#endif
