/* What a sizer found, as a report: the hit ratio against memory, and the size for a target. */
#ifndef COMMAND_COMMANDS_TTL_CURVE_H
#define COMMAND_COMMANDS_TTL_CURVE_H

#include "commands/ttl/goal.h"
#include "report/report.h"

enum {
    CURVE_POINTS = 13
};

typedef struct size_curve {
    const char *trace_name;
    const hit_goal *goal;
    int64_t warmup;
    uint64_t fixed_bytes;
    bool has_value_size; /* for the keys that the trace tells none for */
    kb_sizer_summary summary;
    kb_size_point points[CURVE_POINTS]; /* the last evicts nothing */
    size_t count;
    bool is_met;
    kb_size_point answer; /* unless the goal is met, the last point */
} size_curve;

void add_curve(report *found, const size_curve *curve);

#endif
