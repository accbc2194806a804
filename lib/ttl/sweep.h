/* The sweep that the workload shares with the public call. */
#ifndef KAPASITE_TTL_SWEEP_H
#define KAPASITE_TTL_SWEEP_H

#include "ttl/store.h"

/* The store has been entered, and `budget` is not 0. */
kapasite_status kb_sweep(kb_ttl_store *store, uint64_t budget);

#endif
