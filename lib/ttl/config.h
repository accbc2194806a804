/* Reads a caller's store config, and limits. */
#ifndef KAPASITE_TTL_CONFIG_PRIVATE_H
#define KAPASITE_TTL_CONFIG_PRIVATE_H

#include "core/structs.h"
#include "ttl/storage/quota.h"

#include <kapasite/ttl_config.h>

/* Copies and checks `given`, which may be NULL, and fills in the defaults. "No limit" becomes
 * KB_NO_LIMIT. */
kapasite_fault kb_config_read(kb_ttl_config *config, const kb_ttl_config *given);

kapasite_fault kb_limits_read(kb_amounts *limits, const kb_ttl_limits *given);

static inline kb_amounts kb_limits_of(const kb_ttl_config *config) {
    return (kb_amounts){{[KB_ENTRIES] = config->max_entries,
                         [KB_BYTES] = config->max_bytes,
                         [KB_CHARGED] = config->max_charged_bytes}};
}

#endif
