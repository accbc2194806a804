#include "commands/ttl/goal.h"

#include "base/units.h"

#include <math.h>

/* Above any rounding in a share, and below one read in a trace of any length. */
#define HAIR 1e-13

bool read_hit_goal(span value, void *field, problem *why) {
    hit_goal *goal = field;
    span name;
    span bound;
    *goal = (hit_goal){.text = span_trimmed(value), .bounds_misses = span_has(value, "<")};
    bool is_split = span_split(value, goal->bounds_misses ? "<" : ">", &name, &bound);
    const char *names =
        goal->bounds_misses ? "misses miss miss-ratio miss_share" : "hits hit hit-ratio hit_share";
    if (!is_split || !span_is_any(span_trimmed(name), names)) {
        return MISUSE(why,
                      "'%.*s' is not a target such as 'hits>90%%', 'misses<5%%' or "
                      "'misses<200/s'; a shell needs the quotes",
                      EXCERPT(value));
    }
    goal->is_inclusive = span_skip(&bound, "=");
    goal->is_rate = goal->bounds_misses && span_has(bound, "/");
    return (goal->is_rate ? parse_rate : parse_share)(span_trimmed(bound), &goal->bound, why);
}

double least_hit_share(const hit_goal *goal, const kb_sizer_summary *trace) {
    double seconds = (double)trace->duration / 1000;
    double share = goal->is_rate ? goal->bound * seconds / (double)trace->reads : goal->bound;
    return fmax(0, (goal->bounds_misses ? 1 - share : share) + (goal->is_inclusive ? -HAIR : HAIR));
}
