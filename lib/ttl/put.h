/* The put that the workload shares with the public calls. */
#ifndef KAPASITE_TTL_PUT_H
#define KAPASITE_TTL_PUT_H

#include "ttl/store.h"

/* The store has been entered, and the arguments checked. */
kapasite_status kb_put(kb_ttl_store *store, kb_bytes key, kb_bytes value,
                       const kb_put_options *options);

#endif
