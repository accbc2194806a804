/* Reads and checks a caller's config and changes. */
#ifndef KAPASITE_SIM_POOL_CONFIG_H
#define KAPASITE_SIM_POOL_CONFIG_H

#include "core/structs.h"

#include <kapasite/pool_config.h>

#define KK_MAX_BACKLOG_BYTES (UINT64_C(1) << 34)

/* What a study chooses itself, and so the config need not give. */
typedef struct kk_left_open {
    bool workers, length, warmup;
} kk_left_open;

/* Copies and checks `given`, and fills in its defaults. Samples and changes stay the caller's. */
kapasite_fault kk_config_read(kk_pool_config *config, const kk_pool_config *given,
                              kk_left_open open);

/* A set of kk_change_kind. */
#define KK_KIND_BIT(kind) (UINT32_C(1) << (kind))

/* Copies `given`, and checks it alone and against the pool that it would change. */
kapasite_fault kk_change_read(kk_change *change, const kk_change *given,
                              const kk_pool_config *config);

/* Element `index` of the changes of a config that has been read. */
kk_change kk_change_at(const kk_pool_config *config, size_t index);

#endif
