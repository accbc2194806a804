/* Decides which visits are runs of the same operation.
 *
 * A name is not enough: every query may be called SELECT, and a service may call itself. So visits
 * are first told apart by the whole chain of calls that led to them. Chains that end in the same
 * name are then joined again, unless their times clearly differ, or their calls nest to different
 * depths. The last rule is why no operation of the model can come to call itself. */
#ifndef KAPASITE_FIT_SPANS_OPERATIONS_H
#define KAPASITE_FIT_SPANS_OPERATIONS_H

#include "fit/result/fitted.h"
#include "fit/spans/visits.h"

/* Adds the operations, with the requests' first, and sets the operation of each visit that is used;
 * of any other it is 0. The calls are arranged. */
bool kk_name_operations(kk_visits *visits, kk_fitted *fitted);

#endif
