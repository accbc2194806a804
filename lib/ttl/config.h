/* Reads a caller's store config, limits, put options and conditions. */
#ifndef KAPASITE_TTL_CONFIG_PRIVATE_H
#define KAPASITE_TTL_CONFIG_PRIVATE_H

#include "core/structs.h"
#include "ttl/storage/memory.h"

#include <kapasite/ttl_store.h>

/* Copies and checks `given`, which may be NULL, and fills in the defaults. "No limit" becomes
 * KB_NO_LIMIT. */
kapasite_fault kb_config_read(kb_ttl_config *config, const kb_ttl_config *given);

kapasite_fault kb_limits_read(kb_amounts *limits, const kb_ttl_limits *given);

kapasite_fault kb_put_options_read(kb_put_options *options, const kb_put_options *given);
kapasite_status kb_check_conditions(uint32_t conditions);

static inline kb_amounts kb_limits_of(const kb_ttl_config *config) {
    return (kb_amounts){{[KB_ENTRIES] = config->max_entries,
                         [KB_BYTES] = config->max_bytes,
                         [KB_CHARGED] = config->max_charged_bytes}};
}

#endif
