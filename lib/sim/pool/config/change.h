/* Reads and checks a caller's changes. */
#ifndef KAPASITE_SIM_POOL_CONFIG_CHANGE_H
#define KAPASITE_SIM_POOL_CONFIG_CHANGE_H

#include "core/structs.h"

#include <kapasite/pool_config.h>

/* A set of kk_change_kind. */
#define KK_KIND_BIT(kind) (UINT32_C(1) << (kind))

/* Copies `given`, and checks it alone and against the pool that it would change. */
kapasite_fault kk_change_read(kk_change *change, const kk_change *given,
                              const kk_pool_config *config);

/* Checks element `index` of the config's own changes. */
kapasite_fault kk_listed_change_check(const kk_pool_config *config, size_t index);

/* That element, once it has been checked. */
kk_change kk_change_at(const kk_pool_config *config, size_t index);

#endif
