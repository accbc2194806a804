/* Reads and checks a caller's config and changes. */
#ifndef KAPASITE_POOL_CONFIG_PRIVATE_H
#define KAPASITE_POOL_CONFIG_PRIVATE_H

#include "core/structs.h"

#include <kapasite/pool_config.h>

#define KK_MAX_BACKLOG_BYTES (UINT64_C(1) << 34)

/* Copies and checks `given`, and fills in its defaults. Samples and changes stay the caller's. */
kapasite_fault kk_config_read(kk_pool_config *config, const kk_pool_config *given);

/* The same, for a study that chooses the workers itself: 0 of them reads as 1. */
kapasite_fault kk_config_read_unsized(kk_pool_config *config, const kk_pool_config *given);

/* Copies `given`, and checks it alone and against the pool that it would change. */
kapasite_fault kk_change_read(kk_change *change, const kk_change *given,
                              const kk_pool_config *config);

/* The same for element `index` of the config's own changes. */
kapasite_fault kk_listed_change_read(kk_change *change, const kk_pool_config *config, size_t index);

#endif
