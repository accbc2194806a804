/* Reads a caller's store config. */
#ifndef KAPASITE_TTL_CONFIG_PRIVATE_H
#define KAPASITE_TTL_CONFIG_PRIVATE_H

#include "core/structs.h"

#include <kapasite/ttl_config.h>

/* Copies and checks `given`, which may be NULL, and fills in the defaults. "No limit" becomes
 * UINT64_MAX. */
kapasite_fault kb_config_read(kb_ttl_config *config, const kb_ttl_config *given);

#endif
