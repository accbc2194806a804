/* Decides which visits are runs of the same operation.
 *
 * A name is not enough: every query may be called SELECT, and a service may call itself. So visits
 * are first told apart by the whole chain of calls that led to them. Chains that end in the same
 * name are then joined again, unless their times clearly differ, or their calls nest to different
 * depths. The last rule is why no operation of the model can come to call itself. */
#ifndef KAPASITE_FIT_OPERATIONS_H
#define KAPASITE_FIT_OPERATIONS_H

#include "fit/model.h"
#include "fit/visits.h"

/* Adds the operations to the model, without steps and with the requests' first, and sets each used
 * visit's operation. The visits' pools are ids. */
bool kk_name_operations(const kk_span_set *set, kk_visits *visits, kk_fitted *model);

#endif
