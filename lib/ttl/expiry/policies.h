/* The table of expiry policies. */
#ifndef KAPASITE_TTL_POLICIES_H
#define KAPASITE_TTL_POLICIES_H

#include "ttl/expiry/tracker.h"

/* NULL for a kb_expiry that this library does not know. */
const kb_policy *kb_policy_for(uint32_t expiry);

#endif
