/** @file
 * Everything about the TTL store. Start reading at ttl_store.h.
 */
#ifndef KAPASITE_TTL_H
#define KAPASITE_TTL_H

#include <kapasite/ttl_config.h>
#include <kapasite/ttl_entry.h>
#include <kapasite/ttl_stats.h>
#include <kapasite/ttl_store.h>
#include <kapasite/ttl_workload.h>

#endif
