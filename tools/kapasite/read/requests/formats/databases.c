/* The logs in which databases time their statements. */
#include "read/requests/format.h"

#include <math.h>

/* A prepared statement is logged as it is parsed, bound and executed, and is one request for all
 * that. auto_explain logs a statement's time once more, with its plan. */
static omission join_steps(void *state, const fields *row, request *found) {
    double *pending = state;
    slice step = row->of[ROLE_KIND];
    if (slice_is_any(step, "parse bind")) {
        *pending += isnan(found->duration) ? 0 : found->duration;
        return OMIT_PART;
    }
    if (slice_skip(&step, "plan:")) {
        return OMIT_TRANSACTION;
    }
    found->duration += *pending;
    *pending = 0;
    return OMIT_NONE;
}

const request_format database_formats[] = {
    {{"postgres", "a PostgreSQL log"}, /* as text, or within its CSV or JSON */
     .templates = {"${_}duration: $duration ms  $step ...", "${_}LOG:  duration: $duration ms",
                   "$_\"duration: $duration ms\"$_", "duration: $duration ms"},
     .names = {[ROLE_KIND] = "step"},
     .stamps = STAMP_END,
     .failure_mark = "ERROR",
     .sift = join_steps,
     .state_size = sizeof(double)},
    {{"mysql", "MySQL's slow query log"},
     .templates = {"# Query_time: $duration $_"},
     .decimal_unit = "s"},
    {.label = {0}},
};
