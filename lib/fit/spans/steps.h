/* Gives each operation its steps, and if asked the recorded runs that they are the averages of.
 *
 * The steps are short: the operation's own time, its time in transit, and then one step for each
 * thing that it calls, with how often and how likely. Calls that overlap are parallel, and those
 * that never meet are alternatives. They have the right load whatever the visits looked like.
 * Whether they have the right latencies is for the self-check to say. */
#ifndef KAPASITE_FIT_SPANS_STEPS_H
#define KAPASITE_FIT_SPANS_STEPS_H

#include "fit/result/fitted.h"
#include "fit/spans/caches.h"

typedef struct kk_step_plan kk_step_plan;

/* Sums up the visits, which have their operations. Flags the operations that are irregular. NULL if
 * memory runs out. */
kk_step_plan *kk_plan_steps(kk_visits *visits, const kk_found_caches *caches, kk_fitted *fitted);

/* Makes the service afresh. Without `has_caches`, a miss is a call like any other. */
bool kk_build_service(kk_step_plan *plan, bool is_recorded, bool has_caches);

#endif
