/* Reads a caller's workload. */
#ifndef KAPASITE_TTL_WORKLOAD_CONFIG_H
#define KAPASITE_TTL_WORKLOAD_CONFIG_H

#include "core/structs.h"

#include <kapasite/ttl_workload.h>

enum {
    KB_MAX_PREFIX_SIZE = 200,
    KB_MAX_KEY_DIGITS = 20
};

/* Copies and checks `given`. The classes stay where the caller has them. */
kapasite_fault kb_workload_read(kb_workload_config *workload, const kb_workload_config *given);

/* Class `i` of a checked workload, with a prefix that is not NULL. */
kb_key_class kb_workload_class(const kb_workload_config *workload, size_t i);

#endif
