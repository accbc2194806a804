/* Reads a caller's put options. */
#ifndef KAPASITE_TTL_PUT_OPTIONS_H
#define KAPASITE_TTL_PUT_OPTIONS_H

#include "core/structs.h"

#include <kapasite/ttl_store.h>

kapasite_fault kb_put_options_read(kb_put_options *options, const kb_put_options *given);

#endif
