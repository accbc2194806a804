/* Divides each visit's time among its calls and itself, so that the parts add up to the whole.
 *
 * Calls that overlap form a group, and the calls of a group fall into branches, within each of
 * which they follow one another. A group takes as long as its longest branch. What is left of the
 * visit is its own time. So a model that takes these parts in this order takes just as long as the
 * visit. */
#ifndef KAPASITE_FIT_SPANS_TIMING_H
#define KAPASITE_FIT_SPANS_TIMING_H

#include "fit/spans/visits.h"

#include <kapasite/service_recording.h>

/* The waits are known. Puts each list of calls in the order of a recording, and fills in `order`,
 * `own`, `transit` and `unqueued`. */
bool kk_arrange_calls(kk_visits *visits);

#endif
