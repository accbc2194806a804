/* Reads and checks a caller's sizing target. */
#ifndef KAPASITE_POOL_TARGET_H
#define KAPASITE_POOL_TARGET_H

#include "core/structs.h"

#include <kapasite/pool_sizing.h>

/* Copies and checks `given`, and fills in its defaults. */
kapasite_fault kk_target_read(kk_pool_target *target, const kk_pool_target *given);

#endif
